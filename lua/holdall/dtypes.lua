-- The types of elements: their sizes, and a safe way to read one from foreign bytes.

local ffi = require "ffi"

local dtypes = {}

---The bytes of one element.
dtypes.SIZE = {
  bool = 1, int8 = 1, uint8 = 1, float8_e4m3 = 1, float8_e5m2 = 1, int16 = 2, uint16 = 2, float16 = 2, bfloat16 = 2,
  int32 = 4, uint32 = 4, float32 = 4, int64 = 8, uint64 = 8, float64 = 8, complex64 = 8, complex128 = 16,
}

---The bytes of one number: its alignment, and what byte order applies to.
---@param dtype string
---@return integer
function dtypes.word_size(dtype) return dtypes.SIZE[dtype] / (dtype:find "^complex" and 2 or 1) end

---@param dtype string
---@return boolean
function dtypes.is_float(dtype) return dtypes.SIZE[dtype] ~= nil and dtype:find "^b?float" ~= nil end

local scalar = ffi.new [[union {
  uint8_t uint8; int8_t int8; int16_t int16; int32_t int32; int64_t int64; float float32; double float64;
  uint32_t uint32; uint64_t uint64;
}]] --[[@as table]]

---The FFI hands a NaN to Lua as it is, and the VM takes some NaNs for pointers. So the bits are looked at first.
---@param dtype string one of those in `scalar`
---@param bytes string|ffi.cdata*
---@return number # rounded, if it is an integer past 2^53
function dtypes.read(dtype, bytes)
  ffi.copy(scalar, bytes, dtypes.SIZE[dtype])
  if dtype == "float64" and scalar.uint64 % 0x8000000000000000ULL > 0x7ff0000000000000ULL then return 0 / 0 end
  if dtype == "float32" and scalar.uint32 % 0x80000000 > 0x7f800000 then return 0 / 0 end
  return tonumber(scalar[dtype]) --[[@as number]]
end

return dtypes
