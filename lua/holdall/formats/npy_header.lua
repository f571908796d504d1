-- The header of a .npy file: a Python dictionary of the array's type, order and shape.

local wording = require "holdall.wording"

local npy_header = {}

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
for dtype, code in pairs(CODES) do DTYPES[code], DTYPES[dtype] = dtype, dtype end

npy_header.MAGIC, npy_header.CODES = MAGIC, CODES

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

---The text of a list or a tuple, whose strings may hold brackets.
---@return string
function Header:nested()
  local first, depth = self.at, 0
  repeat
    self:accept "([^'\"%[%]()]*)"
    local mark = self:expect("(.)", "the rest of a type")
    if mark:find "[%[(]" then
      depth = depth + 1
    elseif mark:find "[%])]" then
      depth = depth - 1
    else
      repeat self:accept("([^\\" .. mark .. "]*)") until not self:accept "(\\.)"
      self:expect("(.)", "the end of a string")
    end
  until depth == 0
  return self.text:sub(first, self.at - 1)
end

---@param name string such as "<f4"
---@return table descr with a `dtype` for numbers, a `length` for text, and neither for a type that holdall lacks
function npy_header.parse_type(name)
  local order, code = name:match "^([<>|=]?)(.*)$"
  local text_kind, length = code:match "^([USa])(%d%d?%d?%d?%d?%d?%d?%d?%d?)$"
  return {
    name = name, kind = code:match "^(%a)%d*%f[%W]", dtype = DTYPES[code], is_big_endian = order == ">",
    length = tonumber(length), is_unicode = text_kind == "U",
  }
end

local FIELDS = {}

function FIELDS.descr(header)
  if header:accept "()%f[%[(]" then return { name = header:nested(), is_structured = true } end
  return npy_header.parse_type(header:string "a type")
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
function npy_header.read(file)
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

return npy_header
