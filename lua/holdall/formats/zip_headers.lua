-- The headers of a zip archive whose members are stored and aligned, which minizip cannot write.

local destination = require "holdall.formats.destination"

local zip_headers = {}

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
function zip_headers.of_member(name, offset, size, crc)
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
function zip_headers.ending(count, offset, size)
  local short_count = math.min(count, 0xffff)
  local ending = "PK\5\6" .. pack("2222442", 0, 0, short_count, short_count, math.min(size, IN_ZIP64),
    math.min(offset, IN_ZIP64), 0)
  if count == 0 then return ending end
  return "PK\6\6" .. pack("822448888", 44, ZIP64_VERSION, ZIP64_VERSION, 0, 0, count, count, size, offset)
    .. "PK\6\7" .. pack("484", 0, offset + size, 1) .. ending
end

return zip_headers
