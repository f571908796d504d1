-- Makes and reads cdata for the C half of tensors, as Lua's C interface cannot. Each address is light userdata.

local ffi = require "ffi"

local tensor_cdata = {}

---A table that parses the type `format` with each name in it, once.
---@param format string
---@return table<string, ffi.ctype*>
local function types(format)
  return setmetatable({}, {
    __index = function(known, name)
      known[name] = ffi.typeof(format:format(name))
      return known[name]
    end,
  })
end

local pointer_to, pointer_to_pointer, pointer_to_const_pointer = types "%s *", types "%s **", types "const %s **"

---The value of a C type that lies at an address.
---@param c_type string
---@param address lightuserdata
---@return ffi.cdata*
function tensor_cdata.box(c_type, address) return ffi.cast(pointer_to[c_type], address)[0] end

---The pointer that lies at an address.
---@param c_type string
---@param address lightuserdata
---@return ffi.cdata*
function tensor_cdata.pointer(c_type, address) return ffi.cast(pointer_to_pointer[c_type], address)[0] end

---@param c_type string
---@param address lightuserdata
---@return ffi.cdata*
function tensor_cdata.const_pointer(c_type, address) return ffi.cast(pointer_to_const_pointer[c_type], address)[0] end

local int64, uint64 = ffi.typeof "int64_t", ffi.typeof "uint64_t"
local complex64, complex128 = ffi.typeof "float _Complex", ffi.typeof "double _Complex"

---Writes numeric cdata to an address, and returns the dtype that it was written as; nothing for other cdata.
---@param value ffi.cdata*
---@param address lightuserdata
---@return string?
function tensor_cdata.unbox(value, address)
  -- A ctype converts to a number too, and passes for a value of its type.
  if not tonumber(value) or tostring(value):find "^ctype" then return nil end
  local dtype, c_type = "float64", "double"
  if ffi.istype(int64, value) then
    dtype, c_type = "int64", "int64_t"
  elseif ffi.istype(uint64, value) then
    dtype, c_type = "uint64", "uint64_t"
  elseif ffi.istype(complex128, value) or ffi.istype(complex64, value) then
    dtype, c_type = "complex128", "double _Complex"
  end
  ffi.cast(pointer_to[c_type], address)[0] = value
  return dtype
end

return tensor_cdata
