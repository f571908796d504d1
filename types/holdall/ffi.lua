---@meta holdall.ffi

---The C interface through the FFI.
---@class holdall.ffi
---@field C ffi.namespace* the functions and constants of holdall.h
local interface = {}

---@class holdall.DlpackOptions
---@field versioned? boolean true gives a `struct DLManagedTensorVersioned *`

---A Lua tensor with a reference of its own. The caller still releases the one that it has.
---@param pointer ffi.cdata* a `holdall_tensor *`
---@return holdall.Tensor
function interface.tensor(pointer) end

---Lends a `holdall_tensor *`, which is valid while Lua can reach it. The caller does not release it.
---@param tensor holdall.Tensor
---@return ffi.cdata*
function interface.pointer(tensor) end

---A tensor on foreign memory, which keeps `owner` alive. It is read-only if the pointer is to const.
---@param pointer ffi.cdata*|lightuserdata
---@param dtype holdall.Dtype
---@param shape integer[]
---@param owner any
---@return holdall.Tensor
function interface.wrap(pointer, dtype, shape, owner) end

---A tensor on the same memory. The deleter runs once, when its storage ends; not if the memory is refused.
---@param managed ffi.cdata* a `struct DLManagedTensor *` or a `struct DLManagedTensorVersioned *`
---@return holdall.Tensor
function interface.from_dlpack(managed) end

---A DLPack tensor with a reference of its own. Whoever receives it calls its deleter once.
---@param tensor holdall.Tensor
---@param options? holdall.DlpackOptions
---@return ffi.cdata*
function interface.to_dlpack(tensor, options) end

return interface
