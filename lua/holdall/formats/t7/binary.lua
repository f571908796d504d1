-- The numbers and bytes of a binary .t7 file.

local ffi = require "ffi"
local dtypes = require "holdall.dtypes"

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

function Binary:number(dtype)
  if dtype == "int64" then
    self.met_long = true
    if self.long_size == 4 then dtype = "int32" end
  end
  local width = dtypes.SIZE[dtype]
  local bytes = self.file:read(self.at, width, "a number")
  self.at, self.numbers_read = self.at + width, self.numbers_read + 1
  return dtypes.read(dtype, bytes)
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
  self.at = self.at + count * (is_narrow and 4 or dtypes.SIZE[dtype])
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
