-- NumPy's .npz: a zip archive of .npy files. holdall writes them stored and aligned, so that they can be mapped.

local core = require "holdall.core"
local destination = require "holdall.formats.destination"
local npy = require "holdall.formats.npy"
local path = require "holdall.formats.path"
local source = require "holdall.formats.source"
local tensors = require "holdall.formats.tensors"
local zip = require "holdall.formats.zip"

local npz = {
  name = "NumPy .npz", has_checksums = true, holds_only_tensors = true,
  save_options = { max_bytes = true, progress = true },
}

---@param members holdall.ZipMember[]
---@return boolean
function npz.recognises(members)
  for _, member in ipairs(members) do
    if member.name:find "%.npy$" then return true end
  end
  return #members == 0
end

---As in NumPy, a member that is no array is its bytes.
---@param part holdall.Source
---@return string
local function read_bytes(part)
  part:charge(0, source.COST.string + part.size)
  return part:read(0, part.size, "the member")
end

---@param input holdall.Input
---@param options? table
---@return table<string, any>
function npz.read(input, options)
  local file, members = zip.open(input, npz.name, options)
  local arrays = {}
  for name, member in pairs(members) do
    local stem = name:match "^(.*)%.npy$"
    local key = stem and not members[stem] and stem or name
    arrays[key] = zip.read(file, member, function(part)
      if not stem then return read_bytes(part) end
      if not npy.recognises(part:read(0, 6, "the header")) then part:fail("corrupt", 0, "it is no .npy file") end
      part.subject = key
      return npy.read_source(part)
    end)
  end
  return arrays
end

local WHAT_IT_HOLDS = "a .npz file holds one plain table from names to tensors"

---@param value any
---@return string[]
local function list_names(value)
  if type(value) ~= "table" or debug.getmetatable(value) then
    destination.refuse(destination.instead_of_names(value), "value", WHAT_IT_HOLDS)
  end
  local names = {}
  for name, item in next, value do
    local function refuse(what, advice) destination.refuse(what, path.word { name }, advice) end
    if type(name) ~= "string" then refuse("a key that is a " .. type(name), WHAT_IT_HOLDS) end
    if not core.is_utf8(name) or name:find "%z" or name:find "^__MACOSX/" or #name > 65000 then
      refuse("a name that a zip archive cannot have", "rename it")
    end
    if not tensors.accept(item) then refuse("a " .. type(item), WHAT_IT_HOLDS) end
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

---@param widths string a digit for each number: its bytes
---@param ... integer
---@return string
local function pack(widths, ...)
  local fields = {}
  for i, number in ipairs { ... } do fields[i] = destination.little_endian(number, tonumber(widths:sub(i, i), 10)) end
  return table.concat(fields)
end

-- Sizes and offsets always stand in Zip64's fields, and these values in the old ones say so.
local ZIP64_VERSION, IN_ZIP64, ZIP64_FIELD = 45, 0xffffffff, 1
local UTF8_NAMES, FIRST_OF_1980, PADDING_FIELD, READABLE_FILE = 0x800, 0x21, 0xd935, 0x81a40000

---@param name string
---@param offset integer
---@param size integer
---@param crc integer
---@return string local_header which ends at a multiple of 64
---@return string central_header
local function headers_of(name, offset, size, crc)
  local shared = pack("222224442", ZIP64_VERSION, UTF8_NAMES, 0, 0, FIRST_OF_1980, crc, IN_ZIP64, IN_ZIP64, #name)
  local sizes = pack("2288", ZIP64_FIELD, 16, size, size)
  local padding = -(offset + 30 + #name + #sizes + 6) % 64
  local extra = sizes .. pack("222", PADDING_FIELD, 2 + padding, 64) .. ("\0"):rep(padding)
  return "PK\3\4" .. shared .. pack("2", #extra) .. name .. extra,
    "PK\1\2" .. pack("11", ZIP64_VERSION, 3) .. shared .. pack("222244", 28, 0, 0, 0, READABLE_FILE, IN_ZIP64) .. name
      .. pack("22888", ZIP64_FIELD, 24, size, size, offset)
end

---@param count integer
---@param offset integer of the directory
---@param size integer likewise
---@return string
local function end_of_archive(count, offset, size)
  local short_count = math.min(count, 0xffff)
  local ending = "PK\5\6" .. pack("2222442", 0, 0, short_count, short_count, math.min(size, IN_ZIP64),
    math.min(offset, IN_ZIP64), 0)
  if count == 0 then return ending end
  return "PK\6\6" .. pack("822448888", 44, ZIP64_VERSION, ZIP64_VERSION, 0, 0, count, count, size, offset)
    .. "PK\6\7" .. pack("484", 0, offset + size, 1) .. ending
end

---@param file_path string
---@param value any
---@param options? table
function npz.write(file_path, value, options)
  local pieces, directory, offset = {}, {}, 0
  for i, name in ipairs(list_names(value)) do
    local tensor = tensors.accept(value[name]) --[[@as holdall.Tensor]]
    local header = npy.header_of(tensor, path.word { name })
    local size = #header + tensors.bytes(tensor)
    -- Past max_bytes nothing will be written, so nothing need be read.
    local crc = offset + size <= (options and options.max_bytes or math.huge) and core.zip_crc(header, tensor) or 0
    local local_header, central_header = headers_of(name .. ".npy", offset, size, crc)
    pieces[2 * i - 1], pieces[2 * i], directory[i] = local_header .. header, tensor, central_header
    offset = offset + #local_header + size
  end
  local listing = table.concat(directory)
  pieces[#pieces + 1] = listing .. end_of_archive(#directory, offset, #listing)
  destination.write(file_path, pieces, options)
end

return npz
