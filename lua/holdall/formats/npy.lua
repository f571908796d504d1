-- NumPy's .npy: a header that is a Python dictionary, then the elements of one array.

local destination = require "holdall.formats.destination"
local npy_text = require "holdall.formats.npy_text"
local source = require "holdall.formats.source"
local tensors = require "holdall.formats.tensors"
local wording = require "holdall.wording"

local npy = { name = "NumPy", holds_only_tensors = true, save_options = { max_bytes = true, progress = true } }

local MAGIC = "\147NUMPY"
local MAX_HEADER = 2 ^ 20

local CODES = {
  bool = "b1", int8 = "i1", int16 = "i2", int32 = "i4", int64 = "i8", uint8 = "u1", uint16 = "u2", uint32 = "u4",
  uint64 = "u8", float16 = "f2", float32 = "f4", float64 = "f8", complex64 = "c8", complex128 = "c16",
}

-- NumPy writes the codes above. Other writers also use the letters and names that numpy.dtype accepts.
local DTYPES = {
  ["?"] = "bool", b = "int8", h = "int16", i = "int32", q = "int64", B = "uint8", H = "uint16", I = "uint32",
  Q = "uint64", e = "float16", f = "float32", d = "float64", F = "complex64", D = "complex128",
  l = "int64", L = "uint64", p = "int64", P = "uint64", n = "int64", N = "uint64", -- as on 64-bit Linux
  bool_ = "bool", byte = "int8", short = "int16", intc = "int32", int = "int64", int_ = "int64", intp = "int64",
  long = "int64", longlong = "int64", ubyte = "uint8", ushort = "uint16", uintc = "uint32", uint = "uint64",
  uintp = "uint64", ulong = "uint64", ulonglong = "uint64", half = "float16", single = "float32", float = "float64",
  double = "float64", csingle = "complex64", cdouble = "complex128", complex = "complex128",
}
npy.DTYPES = DTYPES
for dtype, code in pairs(CODES) do DTYPES[code], DTYPES[dtype] = dtype, dtype end

local KINDS_WE_LACK = {
  O = "pickled Python objects", V = "raw records",
  M = "datetime64", m = "timedelta64", f = "long double", c = "complex long double",
}

---@param start string the first bytes of a file
---@return boolean
function npy.recognises(start) return start:sub(1, #MAGIC) == MAGIC:sub(1, #start) end

---@class holdall.NpyHeader
---@field file holdall.Source
---@field text string
---@field offset integer of the text in the file
---@field at integer the next position in the text
local Header = {}
Header.__index = Header

---Consumes `pattern`, which has one capture, if it comes next.
---@param pattern string
---@return string?
function Header:accept(pattern)
  self.at = self.text:match("^%s*()", self.at)
  local _, last, capture = self.text:find("^" .. pattern, self.at)
  if last then self.at = last + 1 end
  return capture
end

---@param code holdall.ErrorCode
---@param format string
---@param ... any
function Header:fail(code, format, ...) self.file:fail(code, self.offset + self.at - 1, format, ...) end

---@param pattern string
---@param what string
---@return string
function Header:expect(pattern, what)
  return self:accept(pattern) or self:fail("corrupt", "the header should have %s here", what) --[[@as string]]
end

---@param what string
---@return string
function Header:string(what) return self:accept "u?'([^']*)'" or self:expect('u?"([^"]*)"', what) end

local FIELDS = {}

function FIELDS.descr(header)
  if header:accept "([%[(])" then
    header:fail("incompatible", "the array has a structured type, which holdall lacks; save each field by itself")
  end
  local descr = header:string "a type"
  local order, code = descr:match "^([<>|=]?)(.*)$"
  local text_kind, length = code:match "^([USa])(%d%d?%d?%d?%d?%d?%d?%d?%d?)$"
  if length then return { is_unicode = text_kind == "U", length = tonumber(length), is_big_endian = order == ">" } end
  if not DTYPES[code] then
    local kind = KINDS_WE_LACK[code:match "^(%a)%d*%f[%W]"]
    header:fail("incompatible", "the array has the type '%s'%s, which holdall lacks; convert it with astype",
      wording.printable(descr, 40), kind and " (" .. kind .. ")" or "")
  end
  return { dtype = DTYPES[code], is_big_endian = order == ">" }
end

function FIELDS.fortran_order(header)
  return (header:accept "(True)" or header:expect("(False)", "True or False")) == "True"
end

function FIELDS.shape(header)
  local shape = {}
  header:expect("(%()", "a tuple")
  while not header:accept "(%))" do
    shape[#shape + 1] = tonumber(header:expect("(%d+)L?", "a size")) -- Python 2 wrote 3L
    header.file:check_rank(header.offset + header.at - 1, #shape)
    if shape[#shape] >= 2 ^ 53 then header:fail("corrupt", "a size is beyond any array's") end
    if not header:accept "(,)" then header:expect("()%f[)]", "a comma") end
  end
  return shape
end

---@return table fields
function Header:parse()
  local fields = {}
  self:expect("({)", "a dictionary")
  while not self:accept "(})" do
    local key = self:string "a key"
    if not FIELDS[key] or fields[key] ~= nil then
      self:fail("corrupt", "the key '%s' is unknown or repeated", wording.printable(key, 40))
    end
    self:expect("(:)", "a colon")
    fields[key] = FIELDS[key](self)
    if not self:accept "(,)" then self:expect("()%f[}]", "a comma") end
  end
  self:expect("()$", "only padding")
  for _, key in ipairs { "descr", "fortran_order", "shape" } do
    if fields[key] == nil then self:fail("corrupt", "the header lacks '%s'", key) end
  end
  return fields
end

---@param file holdall.Source
---@return table fields, integer data_offset
local function read_header(file)
  local major, minor = file:read(0, #MAGIC + 2, "the header"):byte(-2, -1)
  if major < 1 or major > 3 or minor ~= 0 then
    file:fail("incompatible", #MAGIC, "its version is %d.%d, and holdall reads 1.0, 2.0 and 3.0", major, minor)
  end
  local width = major == 1 and 2 or 4
  local offset, length = 8 + width, file:unsigned(8, width, "the header")
  file:require_bytes(offset, length, "the header")
  local text = file:read(offset, math.min(length, MAX_HEADER), "the header")
  local fields = setmetatable({ file = file, text = text, offset = offset, at = 1 }, Header):parse()
  if length > MAX_HEADER then file:fail("too_large", 8, "its header is longer than %s", wording.size(MAX_HEADER)) end
  return fields, offset + length
end

---@param file holdall.Source
---@param offset integer
---@param dtype string
---@param count number
---@return holdall.Tensor
local function read_big_endian(file, offset, dtype, count)
  local width, word = tensors.SIZE[dtype], tensors.word_size(dtype)
  return file:converted_storage(offset, dtype, count, width, function(bytes, elements)
    for i = 0, word / 2 - 1 do
      local mirror = word - 1 - 2 * i
      for at = i, elements * width - 1, word do bytes[at], bytes[at + mirror] = bytes[at + mirror], bytes[at] end
    end
  end)
end

---@param file holdall.Source
---@return any array a tensor, or the strings of a text array
function npy.read_source(file)
  local fields, offset = read_header(file)
  if fields.descr.length then return npy_text.read(file, offset, fields) end
  local dtype, shape = fields.descr.dtype, fields.shape
  local count = tensors.count(shape)
  file:require_bytes(offset, count * tensors.SIZE[dtype], "the array")
  file:require_end(offset + count * tensors.SIZE[dtype], "several arrays may have been saved to it in a row")
  local is_swapped = fields.descr.is_big_endian and tensors.SIZE[dtype] > 1
  local storage = is_swapped and read_big_endian(file, offset, dtype, count) or file:storage(offset, dtype, count)
  local strides = fields.fortran_order and count > 0 and #shape > 1 and tensors.column_major_strides(shape) or nil
  return file:deliver(file:view(offset, storage, 0, shape, strides))
end

---@param input holdall.Input
---@param options? table
---@return any
function npy.read(input, options) return npy.read_source(source.new(input, npy.name, options)) end

---Refuses a type that NumPy lacks.
---@param tensor holdall.Tensor
---@param where string its path
---@return string header whose length is a multiple of 64
function npy.header_of(tensor, where)
  local dtype, shape = tensor:dtype(), tensor:shape()
  if not CODES[dtype] then
    destination.refuse("a tensor of " .. dtype, where, "NumPy lacks that type; use .safetensors")
  end
  local text = ("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s%s), }"):format(
    tensors.SIZE[dtype] == 1 and "|" or "<", CODES[dtype], tensors.join(shape, ", "), #shape == 1 and "," or "")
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
