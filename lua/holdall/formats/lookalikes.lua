-- Says what a file looks like, when it is in none of the formats that holdall reads.

local lookalikes = {}

local FROM_PYTORCH = "export its tensors from Python as .safetensors"

---@param name string
---@param command string
---@return string
local function compressed(name, command) return ("%s data; unpack it with %s"):format(name, command) end

-- The first row whose patterns all match counts.
local SIGNATURES = {
  { "^version https?://git%-lfs", is = "a Git LFS pointer, not the file that it stands for; run `git lfs pull`" },
  { "^PK[\3\5\7][\4\6\8]", is = "a zip archive, but neither NumPy's nor PyTorch's; unzip it" },
  { "^\137HDF\r\n", is = "an HDF5 file; export its arrays as .npy or .safetensors" },
  { "^GGUF", is = "a GGUF model; look for its .safetensors edition" },
  { "^MATLAB %d", is = "a MATLAB file; export its arrays as .npy" },
  { "^\2537zXZ%z", is = compressed("xz", "unxz") },
  { "^" .. ("."):rep(257) .. "ustar", "sys_info", is = "a tar archive saved by an early PyTorch; " .. FROM_PYTORCH },
  { "^" .. ("."):rep(257) .. "ustar", is = "a tar archive; unpack it or, if PyTorch saved it, " .. FROM_PYTORCH },
  { "^\128[\2-\5]", is = "a Python pickle; save its value from Python with torch.save or numpy.savez" },
  { "^\31\139", is = compressed("gzip", "gunzip") },
  { "^BZh%d", is = compressed("bzip2", "bunzip2") },
  { "^%(\181/\253", is = compressed("zstd", "unzstd") },
  { "^\27L[Ju]", is = "Lua bytecode" },
  { "^%z+$", is = "zero bytes, as an unfinished download or a crash leaves; copy or download it again" },
  { "^%z%z%z[\1-\8]", is = "a big-endian Torch7 file; save it again from Torch7 with torch.save" },
  { "^%s*<[!hH][DdtT][OomM]", is = "an HTML page, which is text; the download probably failed" },
  { "^\255\254", is = "UTF-16 text" },
  { "^\254\255", is = "UTF-16 text" },
  { "^[^%z\1-\8\14-\26\28-\31]+$", is = "text" },
}

---@param start string the first bytes of a file
---@return string? description with advice, where there is some
function lookalikes.describe(start)
  for _, row in ipairs(SIGNATURES) do
    if start:find(row[1]) and start:find(row[2] or "") then return row.is end
  end
end

return lookalikes
