-- The C interface through the FFI: its functions, and the way between Lua tensors and C's pointers to them.
-- docs/c-interface.md describes every name in this table.

setfenv(1, getfenv(require "holdall.lazy"))

require "holdall"
local core = require "holdall.core"
local declarations = require "holdall.ffi.declarations"
local errors = require "holdall.errors"
local ffi = require "ffi"
local host = require "holdall.host"

if not pcall(ffi.new, "struct holdall_error") then ffi.cdef(declarations.types) end
ffi.cdef(declarations.functions)

-- A program that has holdall linked into it cannot be loaded as a library, and exports the functions itself.
local loaded, library = pcall(ffi.load, core.library_path())
local C = loaded and library or ffi.C

local interface = { C = C }

local TensorBox, Error = ffi.typeof "holdall_tensor *[1]", ffi.typeof "holdall_error"
local Address, ConstAddress = ffi.typeof "void *[1]", ffi.typeof "const void *[1]"

local UNVERSIONED = {
  Box = ffi.typeof "struct DLManagedTensor *[1]",
  import = "holdall_tensor_from_dlpack",
  export = "holdall_tensor_to_dlpack",
}
local VERSIONED = {
  Box = ffi.typeof "struct DLManagedTensorVersioned *[1]",
  import = "holdall_tensor_from_dlpack_versioned",
  export = "holdall_tensor_to_dlpack_versioned",
}

---Puts a pointer in an array of one, if C would convert it and it is not null.
---@param Box ffi.ctype*
---@param pointer any
---@return ffi.cdata*?
local function box_of(Box, pointer)
  if type(pointer) ~= "cdata" then return nil end
  local box = ffi.new(Box)
  return pcall(function() box[0] = pointer end) and box[0] ~= nil and box or nil
end

---@param value any
---@return string
local function describe(value) return type(value) == "cdata" and tostring(value) or type(value) end

---Calls a function of holdall.h that ends in an error parameter, and raises its error.
---@param name string the public function
---@param c_function function
---@param given ffi.cdata*
---@param result ffi.cdata*
local function call(name, c_function, given, result)
  local fault = ffi.new(Error) --[[@as { message: ffi.cdata* }]]
  local status = c_function(given, result, fault)
  if status == C.HOLDALL_OK then return end
  local message = ffi.string(fault.message)
  if status == C.HOLDALL_INVALID then errors.argument(1, name, "%s", message:match "^holdall: %a+: (.*)") end
  error(message, 0)
end

---A Lua tensor with a reference of its own. The caller still releases the one that it has.
---@param pointer ffi.cdata* a `holdall_tensor *`
---@return holdall.Tensor
function interface.tensor(pointer)
  local box = box_of(TensorBox, pointer)
  if not box then errors.argument(1, "tensor", "a holdall_tensor * expected, got %s", describe(pointer)) end
  return core.tensor_at(box)
end

---@param tensor any
---@param name string the public function
---@return ffi.cdata*
local function lend(tensor, name)
  if not core.is_tensor(tensor) then errors.argument(1, name, "tensor expected, got %s", type(tensor)) end
  if not core.locate(tensor) then errors.argument(1, name, "the tensor was released") end
  return core.tensor_pointer(tensor)
end

---Lends a `holdall_tensor *`, which is valid while Lua can reach it. The caller does not release it.
---@param tensor holdall.Tensor
---@return ffi.cdata*
function interface.pointer(tensor) return (lend(tensor, "pointer")) end

---The memory that a value is known to consist of.
---@param value any
---@return ffi.cdata*? start
---@return integer? size
local function extent_of(value)
  if type(value) == "string" then return ffi.cast("const char *", value), #value end
  if type(value) ~= "cdata" then return host.extent_of(value) end
  if not tostring(ffi.typeof(value)):find "^[^(]*%]>$" then return nil end -- no array
  return ffi.cast("const char *", value), ffi.sizeof(value)
end

---How many bytes there are from an address on, if that lies in the value.
---@param address ffi.cdata*
---@param value any
---@return number
local function room_in(address, value)
  local start, size = extent_of(value)
  local offset = start and tonumber(ffi.cast("const char *", address) - ffi.cast("const char *", start))
  return offset and offset >= 0 and offset <= size and size - offset or math.huge
end

---A tensor on foreign memory, which keeps `owner` alive. It is read-only if the pointer is to const.
---@param pointer ffi.cdata*|lightuserdata
---@param dtype holdall.Dtype
---@param shape integer[]
---@param owner any
---@return holdall.Tensor
function interface.wrap(pointer, dtype, shape, owner)
  local box, is_light = ffi.new(ConstAddress), type(pointer) == "userdata" and not debug.getmetatable(pointer)
  if not ((type(pointer) == "cdata" or is_light) and pcall(function() box[0] = pointer end)) then
    errors.argument(1, "wrap", "a pointer expected, got %s", describe(pointer))
  end
  local is_const = not pcall(ffi.new, Address, { pointer })
  local limit = math.min(room_in(box[0], pointer), room_in(box[0], owner))
  local is_made, tensor = pcall(core.wrap, box, dtype, shape, { pointer, owner, host.retain(owner) }, limit, is_const)
  if not is_made then errors.raise_as(tensor, "wrap") end
  return tensor
end

---A tensor on the same memory. The deleter runs once, when its storage ends; not if the memory is refused.
---@param managed ffi.cdata* a `struct DLManagedTensor *` or a `struct DLManagedTensorVersioned *`
---@return holdall.Tensor
function interface.from_dlpack(managed)
  local unversioned, versioned = box_of(UNVERSIONED.Box, managed), box_of(VERSIONED.Box, managed)
  if (unversioned == nil) == (versioned == nil) then -- a `void *` could be either
    local expected = "a struct DLManagedTensor * or a struct DLManagedTensorVersioned * expected, got %s"
    errors.argument(1, "from_dlpack", expected, describe(managed))
  end
  local made = ffi.new(TensorBox)
  call("from_dlpack", C[(versioned and VERSIONED or UNVERSIONED).import], managed, made)
  local pushed, tensor = pcall(core.tensor_at, made)
  C.holdall_tensor_release(made[0])
  if not pushed then error(tensor, 0) end
  return tensor
end

---A DLPack tensor with a reference of its own, which its deleter drops. Whoever receives it calls that once.
---@param tensor holdall.Tensor
---@param options? holdall.DlpackOptions
---@return ffi.cdata*
function interface.to_dlpack(tensor, options)
  local pointer = lend(tensor, "to_dlpack")
  local form = errors.check_options(options, { versioned = "boolean" }, 2, "to_dlpack").versioned and VERSIONED
    or UNVERSIONED
  local made = ffi.new(form.Box)
  call("to_dlpack", C[form.export], pointer, made)
  return made[0]
end

return interface
