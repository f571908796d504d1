-- The numbers and bytes of a binary .t7 file.

local ffi = require "ffi"
local tensors = require "holdall.formats.tensors"

---What the reader needs from either encoding. Each call moves `at` past what it read, or raises.
---@class holdall.T7Cursor
---@field file holdall.Source
---@field at integer
---@field number fun(self, dtype: string): number a long that is past 2^53 is rounded
---@field bytes fun(self, length: integer): string
---@field storage fun(self, dtype: string, count: integer): holdall.Tensor
---@field is_at_end fun(self): boolean

---@class holdall.T7Binary: holdall.T7Cursor
---@field long_size 4|8
---@field met_long boolean whether `long_size` has mattered yet
---@field numbers_read integer
local Binary = {}
Binary.__index = Binary

local scalar = ffi.new [[union {
  uint8_t uint8; int8_t int8; int16_t int16; int32_t int32; int64_t int64; float float32; double float64;
  uint32_t uint32; uint64_t uint64;
}]] --[[@as table]]

---The FFI hands a NaN to Lua as it is, and the VM takes some NaNs for pointers. So the bits are looked at first.
---@param dtype string
---@return boolean
local function holds_nan(dtype)
  if dtype == "float64" then return scalar.uint64 % 0x8000000000000000ULL > 0x7ff0000000000000ULL end
  return dtype == "float32" and scalar.uint32 % 0x80000000 > 0x7f800000
end

function Binary:number(dtype)
  if dtype == "int64" then
    self.met_long = true
    if self.long_size == 4 then dtype = "int32" end
  end
  local width = tensors.SIZE[dtype]
  ffi.copy(scalar, self.file:read(self.at, width, "a number"), width)
  self.at, self.numbers_read = self.at + width, self.numbers_read + 1
  if holds_nan(dtype) then return 0 / 0 end
  return tonumber(scalar[dtype]) --[[@as number]]
end

function Binary:bytes(length)
  local bytes = self.file:read(self.at, length, "a string")
  self.at = self.at + length
  return bytes
end

---@param bytes ffi.cdata*
---@param count integer
local function widen(bytes, count)
  local words = ffi.cast("int32_t *", bytes)
  for i = count - 1, 0, -1 do
    local number = words[i]
    words[2 * i], words[2 * i + 1] = number, number < 0 and -1 or 0
  end
end

function Binary:storage(dtype, count)
  local is_narrow = dtype == "int64" and self.long_size == 4
  local storage = is_narrow and self.file:converted_storage(self.at, dtype, count, 4, widen)
    or self.file:storage(self.at, dtype, count)
  self.at = self.at + count * (is_narrow and 4 or tensors.SIZE[dtype])
  return storage
end

function Binary:is_at_end() return self.at == self.file.size end

local t7_binary = {}

---@param start string the first bytes of a file
---@return boolean
function t7_binary.recognises(start) return start == "\0\0\0\0" or start:find "^[\1-\8]%z%z%z" ~= nil end

---@param file holdall.Source
---@param long_size 4|8
---@return holdall.T7Binary
function t7_binary.new(file, long_size)
  return setmetatable({ file = file, at = 0, long_size = long_size, met_long = false, numbers_read = 0 }, Binary)
end

return t7_binary
