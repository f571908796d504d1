-- Reads the tensors and storages of a .t7 file.

local tensors = require "holdall.formats.tensors"
local vocabulary = require "holdall.t7_vocabulary"

local TAG = vocabulary.TAG

local t7_tensors = {}

---@param reader holdall.T7Reader
---@param slot integer|string
---@param dtype string
---@return any
function t7_tensors.read_storage(reader, slot, dtype)
  local outer = reader.file.subject
  reader.file.subject = reader.word_path
  local storage = reader.cursor:storage(dtype, reader:count("int64", "a storage"))
  local value = reader.file:deliver(storage, true)
  reader.storages[value], reader.file.subject = storage, outer
  return reader:remember(slot, value)
end

---@param reader holdall.T7Reader
---@param count integer
---@return integer[]
local function read_longs(reader, count)
  local longs = {}
  for i = 1, count do
    longs[i] = reader.cursor:number "int64"
    if math.abs(longs[i]) >= 2 ^ 53 then reader:fail("corrupt", "a tensor has a size or stride beyond any storage") end
  end
  return longs
end

---Only a storage or nil may stand here, so this reads no further than one.
---@param reader holdall.T7Reader
---@param dtype string
---@return holdall.Tensor
local function read_storage_of_tensor(reader, dtype)
  local tag = reader.cursor:number "int32"
  if tag == TAG.NIL then return reader.file:new_storage(reader.offset, dtype, 0) end
  local slot = tag == TAG.OBJECT and reader:slot()
  if slot and not reader.objects[slot] and vocabulary.STORAGES[reader:class()] == dtype then
    t7_tensors.read_storage(reader, slot, dtype)
  end
  local storage = reader.storages[reader.objects[slot]]
  if not storage or storage:dtype() ~= dtype then reader:fail("corrupt", "a tensor lacks a storage of its type") end
  return storage
end

---Torch7 lets a storage shrink under its views, and saves them so.
---@param storage holdall.Tensor
---@param first integer
---@param shape integer[]
---@param strides integer[]
---@return boolean
local function outgrows(storage, first, shape, strides)
  local last = first
  for i, size in ipairs(shape) do
    if size < 1 or strides[i] < 0 then return false end
    last = last + (size - 1) * strides[i]
  end
  return first >= 0 and last >= storage:count() and last < 2 ^ 40 -- beyond that, it never was a view
end

---@param reader holdall.T7Reader
---@param slot integer|string
---@param dtype string
---@return any
function t7_tensors.read_tensor(reader, slot, dtype)
  reader.file.subject = reader.word_path
  local rank = reader:count("int32", "a tensor")
  reader.file:check_rank(reader.offset, rank)
  local shape, strides, first = read_longs(reader, rank), read_longs(reader, rank), read_longs(reader, 1)[1] - 1
  local storage = read_storage_of_tensor(reader, dtype)
  -- A Torch7 tensor without dimensions has no element, and may keep the offset of what it once was.
  if rank == 0 then shape, strides, first = { 0 }, { 1 }, 0 end
  if outgrows(storage, first, shape, strides) then
    local message = "a tensor of %s reaches past its storage, which was shrunk to %d, so it loads as an empty one"
    reader.file:warn("shrunk_storage", reader.word_path, message:format(tensors.join(shape, "x"), storage:count()))
    shape, strides, first = { 0 }, { 1 }, 0
  end
  local tensor = reader.file:deliver(reader.file:view(reader.offset, storage, first, shape, strides))
  reader.file.subject = nil
  return reader:remember(slot, tensor)
end

return t7_tensors
