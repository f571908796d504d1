---@meta _
-- Tensors and storages. Indices and dimensions start at 1.

---@alias holdall.Dtype
---| "bool"
---| "int8"
---| "int16"
---| "int32"
---| "int64"
---| "uint8"
---| "uint16"
---| "uint32"
---| "uint64"
---| "float8_e4m3"
---| "float8_e5m2"
---| "float16"
---| "bfloat16"
---| "float32"
---| "float64"
---| "complex64"
---| "complex128"

---Cdata stands for a complex number, or an integer beyond 2^53.
---@alias holdall.Element number|boolean|ffi.cdata*

---@alias holdall.StorageKind "private"|"shared"|"mapped"|"foreign"

---@class holdall.TensorOptions
---@field shared? boolean true lets other processes map the storage

---What tensors and storages have in common.
---@class holdall.Elements: userdata
---@field [integer] any an element, or a view if the rank is above 1
---@operator len: integer
local Elements = {}

---The type of the elements.
---@return holdall.Dtype
function Elements:dtype() end

---A typed pointer to the first element, which keeps the storage alive and has no bounds checks.
---@return ffi.cdata*
function Elements:data() end

---Nested lists of the elements, or the element itself at rank 0.
---@return any
function Elements:totable() end

---Whether writes are refused.
---@return boolean
function Elements:is_read_only() end

---Lets go of the storage now; other views keep it. May be called twice.
function Elements:release() end

---A reference-counted block whose size and address never change.
---@class holdall.Storage: holdall.Elements
local Storage = {}

---The size of the block.
---@return integer
function Storage:bytes() end

---Where the memory comes from.
---@return holdall.StorageKind
function Storage:kind() end

---A strided view of a storage.
---@class holdall.Tensor: holdall.Elements
local Tensor = {}

---The size of each dimension.
---@return integer[]
function Tensor:shape() end

---The step of each dimension, in elements.
---@return integer[]
function Tensor:strides() end

---The number of elements.
---@return integer
function Tensor:count() end

---Whether the elements lie in row-major order with no gap.
---@return boolean
function Tensor:is_contiguous() end

---One element.
---@param ... integer an index for each dimension
---@return any
function Tensor:get(...) end

---Sets one element.
---@param ... holdall.Element an index for each dimension, then the value
function Tensor:set(...) end

---A view without one dimension.
---@param dimension integer
---@param index integer
---@return holdall.Tensor
function Tensor:select(dimension, index) end

---A view of a range of one dimension.
---@param dimension integer
---@param first integer
---@param length integer
---@return holdall.Tensor
function Tensor:narrow(dimension, first, length) end

---A view with two dimensions swapped.
---@param a integer
---@param b integer
---@return holdall.Tensor
function Tensor:transpose(a, b) end

---A view of the same elements in the same order. It never copies.
---@param shape integer[] one size may be -1, for what is left
---@return holdall.Tensor
function Tensor:reshape(shape) end

---Sets every element.
---@param value holdall.Element
---@return holdall.Tensor self
function Tensor:fill(value) end

---Copies a tensor, or nested lists, of the same shape.
---@param from holdall.Tensor|table
---@return holdall.Tensor self
function Tensor:copy(from) end

---A row-major copy on a private storage of its own.
---@return holdall.Tensor
function Tensor:clone() end

---Copies the slices of one dimension at some indices, in their order.
---@param dim integer
---@param indices integer[]|holdall.Tensor from 1; they may repeat
---@param out? holdall.Tensor takes the slices as `copy` would, and may have another dtype
---@return holdall.Tensor # `out`, or else a new row-major tensor
function Tensor:take(dim, indices, out) end

---The whole storage, as elements of this tensor's dtype.
---@return holdall.Storage
function Tensor:storage() end
