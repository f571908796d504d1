-- NumPy's text arrays, as nested lists of strings. Each element has the same width, and is padded with zeros.

local source = require "holdall.formats.source"
local tensors = require "holdall.formats.tensors"

local npy_text = {}

---@param descr table
---@return integer bytes of one element
local function width_of(descr) return descr.length * (descr.is_unicode and 4 or 1) end

---@param point integer
---@return string
local function utf8_of(point)
  if point < 0x80 then return string.char(point) end
  local tail, room = "", 0x40
  while point >= room do
    tail, point, room = string.char(0x80 + point % 0x40) .. tail, math.floor(point / 0x40), room / 2
  end
  return string.char(0x100 - 2 * room + point) .. tail
end

---@param file holdall.Source
---@param offset integer
---@param descr table
---@return string
local function read_string(file, offset, descr)
  local bytes = file:read(offset, width_of(descr), "the array")
  local size = #bytes
  while size > 0 and bytes:byte(size) == 0 do size = size - 1 end
  file:charge(offset, source.COST.string + size)
  if not descr.is_unicode then return bytes:sub(1, size) end
  return (bytes:sub(1, size + -size % 4):gsub("....", function(character)
    local a, b, c, d = (descr.is_big_endian and character or character:reverse()):byte(1, 4)
    local point = ((a * 256 + b) * 256 + c) * 256 + d
    if point > 0x10ffff then file:fail("corrupt", offset, "a string holds a character beyond Unicode") end
    return utf8_of(point)
  end))
end

---@param fields table of the header
---@return number bytes
function npy_text.size_of(fields)
  return fields.descr.length > 0 and tensors.count(fields.shape) * width_of(fields.descr) or 0
end

---@param file holdall.Source
---@param offset integer of the elements
---@param fields table of the header
---@return any strings one string at rank 0
function npy_text.read(file, offset, fields)
  local shape, size = fields.shape, npy_text.size_of(fields)
  file:require_bytes(offset, size, "the array")
  file:require_end(offset + size, "several arrays may have been saved to it in a row")
  local steps, step = {}, width_of(fields.descr)
  for i = 1, #shape do
    local dimension = fields.fortran_order and i or #shape + 1 - i
    steps[dimension], step = step, size > 0 and step * shape[dimension] or 0
  end
  local function read(dimension, at)
    if dimension > #shape then return read_string(file, at, fields.descr) end
    file:charge(offset, source.COST.table + 16 * shape[dimension])
    local list = {}
    for i = 1, shape[dimension] do list[i] = read(dimension + 1, at + (i - 1) * steps[dimension]) end
    return list
  end
  return read(1, offset)
end

return npy_text
