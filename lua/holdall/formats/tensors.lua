-- What the foreign formats need to know of tensors, ours and Torch7's.
-- Among these modules a storage is a tensor of rank 1 that covers it; only users see storage objects.

local core = require "holdall.core"
local dtypes = require "holdall.dtypes"

local tensors = { MAX_RANK = 32 }

---@param shape integer[]
---@return number count rounded, or infinite, if no file could hold that many
function tensors.count(shape)
  local count = 1
  for _, size in ipairs(shape) do
    if size == 0 then return 0 end
    count = count * size
  end
  return count
end

---@param shape integer[]
---@return integer[]
function tensors.column_major_strides(shape)
  local strides = { 1 }
  for i = 2, #shape do strides[i] = strides[i - 1] * shape[i - 1] end
  return strides
end

---@param tensor holdall.Tensor
---@return integer
function tensors.bytes(tensor) return tensor:count() * dtypes.SIZE[tensor:dtype()] end

---@param sizes integer[]
---@param separator string
---@return string
function tensors.join(sizes, separator)
  local words = {}
  for i, size in ipairs(sizes) do words[i] = ("%.0f"):format(size) end
  return table.concat(words, separator)
end

---@param dtype string
---@param count integer
---@return holdall.Tensor
function tensors.new_storage(dtype, count) return core.tensor(dtype, { count }) end

---The whole storage of a tensor.
---@param tensor holdall.Tensor
---@param dtype string
---@return holdall.Tensor
function tensors.whole(tensor, dtype)
  return core.view(tensor, dtype, 0, { math.floor(tensor:storage():bytes() / dtypes.SIZE[dtype]) })
end

---Raises if the view is not valid.
---@param storage holdall.Tensor
---@param first integer counted in elements from 0
---@param shape integer[]
---@param strides? integer[]
---@return holdall.Tensor
function tensors.view(storage, first, shape, strides)
  return core.view(storage, storage:dtype(), first * dtypes.SIZE[storage:dtype()], shape, strides)
end

---What holdall.torch.codec keeps for the length of one load.
---@return table
function tensors.new_session() return { copies_storages = true, trusted = true, tensors = "torch" } end

---A tensor or storage, ours or Torch7's, as one of ours on the same elements.
---@param value any
---@return holdall.Tensor? tensor nil for any other value
---@return boolean? is_storage
function tensors.accept(value)
  if type(value) ~= "userdata" then return nil end
  if core.is_tensor(value) then return value, false end
  if core.locate(value) then return core.view(value, value:dtype(), 0, { #value }), true end
  if package.loaded.torch then return require("holdall.torch.codec").view(tensors.new_session(), value) end
end

return tensors
