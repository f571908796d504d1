-- NumPy's .npy: a header that is a Python dictionary, then the elements of one array.

local destination = require "holdall.formats.destination"
local dtypes = require "holdall.dtypes"
local npy_header = require "holdall.formats.npy_header"
local npy_text = require "holdall.formats.npy_text"
local source = require "holdall.formats.source"
local tensors = require "holdall.formats.tensors"
local wording = require "holdall.wording"

local npy = { name = "NumPy", holds_only_tensors = true, save_options = { max_bytes = true, progress = true } }

local MAGIC = npy_header.MAGIC

local KINDS_WE_LACK = {
  O = "pickled Python objects", V = "raw records",
  M = "datetime64", m = "timedelta64", f = "long double", c = "complex long double",
}

---@param start string the first bytes of a file
---@return boolean
function npy.recognises(start) return start:sub(1, #MAGIC) == MAGIC:sub(1, #start) end

---@param file holdall.Source
---@param offset integer
---@param dtype string
---@param count number
---@return holdall.Tensor
local function read_big_endian(file, offset, dtype, count)
  local width, word = dtypes.SIZE[dtype], dtypes.word_size(dtype)
  return file:converted_storage(offset, dtype, count, width, function(bytes, elements)
    for i = 0, word / 2 - 1 do
      local mirror = word - 1 - 2 * i
      for at = i, elements * width - 1, word do bytes[at], bytes[at + mirror] = bytes[at + mirror], bytes[at] end
    end
  end)
end

---@param file holdall.Source
---@param fields table of the header, with a type of numbers or of text
---@param offset integer of the elements
---@return any array a tensor, or the strings of a text array
function npy.read_array(file, fields, offset)
  if fields.descr.length then return npy_text.read(file, offset, fields) end
  local dtype, shape = fields.descr.dtype, fields.shape
  local count = tensors.count(shape)
  file:require_bytes(offset, count * dtypes.SIZE[dtype], "the array")
  file:require_end(offset + count * dtypes.SIZE[dtype], "several arrays may have been saved to it in a row")
  local is_swapped = fields.descr.is_big_endian and dtypes.SIZE[dtype] > 1
  local storage = is_swapped and read_big_endian(file, offset, dtype, count) or file:storage(offset, dtype, count)
  local strides = fields.fortran_order and count > 0 and #shape > 1 and tensors.column_major_strides(shape) or nil
  return file:deliver(file:view(offset, storage, 0, shape, strides))
end

---@param input holdall.Input
---@param options? table
---@return any
function npy.read(input, options)
  local file = source.new(input, npy.name, options)
  local fields, offset = npy_header.read(file)
  local descr = fields.descr
  if descr.is_structured then
    file:fail("incompatible", offset, "the array has a structured type, which holdall lacks; save each field by itself")
  elseif not (descr.dtype or descr.length) then
    local kind = KINDS_WE_LACK[descr.kind]
    file:fail("incompatible", offset, "the array has the type '%s'%s, which holdall lacks; convert it with astype",
      wording.printable(descr.name, 40), kind and " (" .. kind .. ")" or "")
  end
  return npy.read_array(file, fields, offset)
end

---Refuses a type that NumPy lacks.
---@param tensor holdall.Tensor
---@param where string its path
---@return string header whose length is a multiple of 64
function npy.header_of(tensor, where)
  local dtype, shape = tensor:dtype(), tensor:shape()
  if not npy_header.CODES[dtype] then
    destination.refuse("a tensor of " .. dtype, where, "NumPy lacks that type; use .safetensors")
  end
  local text = ("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s%s), }"):format(
    dtypes.SIZE[dtype] == 1 and "|" or "<", npy_header.CODES[dtype], tensors.join(shape, ", "),
    #shape == 1 and "," or "")
  text = text .. (" "):rep(-(#MAGIC + 4 + #text + 1) % 64) .. "\n"
  return MAGIC .. "\1\0" .. destination.little_endian(#text, 2) .. text
end

---@param path string
---@param value any
---@param options? table
function npy.write(path, value, options)
  local tensor = tensors.accept(value)
  if not tensor then
    return destination.refuse("a " .. type(value), "value", "a .npy file holds one tensor, .safetensors several")
  end
  destination.write(path, { npy.header_of(tensor, "value"), tensor }, options)
end

return npy
