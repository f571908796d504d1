-- NumPy's .npy files.

local holdall = require "holdall"
local loading = require "fuzz.loading"
local scratch = require "fuzz.scratch"
local values = require "fuzz.values"

local target = {}

target.words = {
  "\x93NUMPY\1\0", "\x93NUMPY\2\0", "\x93NUMPY\3\0", "'descr': ", "'fortran_order': ", "'shape': ", "True", "False",
  "()", "0, ", "1, ", "1L", "-1", "4294967296", "9007199254740993", "[('a', '<i4')]", "'|b1'", "'|u1'", "'>i2'",
  "'=u4'", "'>f2'", "'>f8'", "'<f16'", "'>c8'", "'>c16'", "'<U3'", "'|O'", "'<M8[s]'",
}

function target.seeds()
  local function saved(tensor) return scratch.saved(".npy", tensor) end
  local seeds = { saved(holdall.tensor("complex64", {})), saved(holdall.tensor("bool", { 0 })) }
  for _, dtype in ipairs { "uint8", "int16", "float16", "float64" } do
    local bytes = saved(values.matrix(dtype))
    seeds[#seeds + 1] = bytes
    seeds[#seeds + 1] = bytes:gsub("False", "True "):gsub("'<", "'>")
  end
  return seeds
end

-- Gives a header of version 1 the length that its line has, so that a mutation can change that.
local function repair(bytes)
  local line_end = bytes:find "^\x93NUMPY\1" and bytes:find("\n", 11, true)
  if not line_end then return bytes end
  local length = line_end - 10
  return bytes:sub(1, 8) .. string.char(length % 256, math.floor(length / 256) % 256) .. bytes:sub(11)
end

function target.test(bytes)
  if not bytes:find "^\x93" then return end
  local ok, tensor = loading.test(repair(bytes))
  if ok and holdall.is_tensor(tensor) then loading.check_round_trip(".npy", tensor) end
end

return target
