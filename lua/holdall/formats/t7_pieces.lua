-- Lays out the bytes of a binary .t7 file, as strings and tensors for holdall.formats.destination.
-- How much of a storage is needed is known only after its last view, so those pieces are filled in at the end.

local destination = require "holdall.formats.destination"
local ffi = require "ffi"
local tensors = require "holdall.formats.tensors"
local vocabulary = require "holdall.formats.t7_vocabulary"

local TAG = vocabulary.TAG
local little_endian = destination.little_endian
local JOINED_STRINGS, LONG_STRING = 1024, 1024

---@class holdall.T7Block a storage, seen as one dtype
---@field storage holdall.Tensor
---@field index integer
---@field piece integer where its size goes, and after that its elements
---@field first number the lowest element that a view reaches, from 0
---@field limit number one past the highest
---@field views { piece: integer, first: integer }[] where each one's offset goes

---@class holdall.T7Pieces
---@field pieces (string|holdall.Tensor)[]
---@field strings string[] short ones, yet to be joined into a piece
---@field blocks table<string, holdall.T7Block>
---@field last_index integer
local Pieces = {}
Pieces.__index = Pieces

function Pieces:join_strings()
  if #self.strings == 0 then return end
  self.pieces[#self.pieces + 1], self.strings = table.concat(self.strings), {}
end

---@param piece string|holdall.Tensor
---@return integer position
function Pieces:add(piece)
  self:join_strings()
  self.pieces[#self.pieces + 1] = piece
  return #self.pieces
end

---@param bytes string
function Pieces:bytes(bytes)
  if #bytes >= LONG_STRING then
    self:add(bytes)
    return
  end
  self.strings[#self.strings + 1] = bytes
  if #self.strings == JOINED_STRINGS then self:join_strings() end
end

local one_int, one_double = ffi.new "int32_t[1]", ffi.new "double[1]"

---@param integer integer
function Pieces:int(integer)
  one_int[0] = integer
  self:bytes(ffi.string(one_int, 4))
end

---@param integer integer
function Pieces:long(integer) self:bytes(little_endian(integer, 8)) end

---@param number number
function Pieces:double(number)
  one_double[0] = number
  self:bytes(ffi.string(one_double, 8))
end

---@param text string
function Pieces:string(text)
  self:int(#text)
  self:bytes(text)
end

---Adds a copy of a number, or of a storage's elements.
---@param dtype string
---@param value any
function Pieces:elements(dtype, value)
  local given = tensors.accept(value)
  local copy = tensors.new_storage(dtype, given and given:count() or 1)
  self:add(given and copy:copy(given) or copy:fill(value))
end

---Starts a table or a function.
---@param tag integer
---@return integer index
function Pieces:begin(tag)
  self.last_index = self.last_index + 1
  self:int(tag)
  self:int(self.last_index)
  return self.last_index
end

---@param class string
---@param version number
---@return integer index
function Pieces:begin_object(class, version)
  local index = self:begin(TAG.OBJECT)
  self:string("V " .. version)
  self:string(class)
  return index
end

---Adds the storage of a tensor, or a reference to it.
---@param tensor holdall.Tensor
---@return holdall.T7Block
function Pieces:block(tensor)
  local key = tensor:dtype() .. " " .. tensors.locate(tensor)
  local block = self.blocks[key]
  if block then
    self:int(TAG.OBJECT)
    self:int(block.index)
    return block
  end
  local index = self:begin_object("torch." .. vocabulary.TYPE_NAMES[tensor:dtype()] .. "Storage", 1)
  local storage = tensors.whole(tensor, tensor:dtype())
  block = { storage = storage, index = index, piece = self:add "", first = math.huge, limit = 0, views = {} }
  self:add ""
  self.blocks[key] = block
  return block
end

---@param storage holdall.Tensor
---@return integer index
function Pieces:storage(storage)
  local block = self:block(storage)
  block.first, block.limit = 0, storage:count()
  return block.index
end

---@param tensor holdall.Tensor
---@return boolean
local function runs_backwards(tensor)
  for _, stride in ipairs(tensor:strides()) do
    if stride < 0 then return true end
  end
  return false
end

---@param tensor holdall.Tensor of rank 1 or more
---@return integer index
function Pieces:tensor(tensor)
  local index = self:begin_object("torch." .. vocabulary.TYPE_NAMES[tensor:dtype()] .. "Tensor", 1)
  if tensor:count() == 0 then
    self:int(0)
    self:long(1)
    self:int(TAG.NIL)
    return index
  end
  if runs_backwards(tensor) then tensor = tensor:clone() end -- Torch7 takes a negative stride for an absent one
  local shape, strides, first = tensor:shape(), tensor:strides(), select(2, tensors.locate(tensor))
  local last = first
  self:int(#shape)
  for i, size in ipairs(shape) do
    self:long(size)
    last = last + (size - 1) * strides[i]
  end
  for _, stride in ipairs(strides) do self:long(stride) end
  local view = { piece = self:add "", first = first }
  local block = self:block(tensor)
  block.views[#block.views + 1] = view
  block.first, block.limit = math.min(block.first, first), math.max(block.limit, last + 1)
  return index
end

---@param compact boolean whether to leave out the ends of a storage that no view reaches
---@return (string|holdall.Tensor)[]
function Pieces:finish(compact)
  self:join_strings()
  local pieces = self.pieces
  for _, block in pairs(self.blocks) do
    local first, limit = compact and block.first or 0, compact and block.limit or block.storage:count()
    pieces[block.piece] = little_endian(limit - first, 8)
    pieces[block.piece + 1] = tensors.view(block.storage, first, { limit - first })
    for _, view in ipairs(block.views) do pieces[view.piece] = little_endian(view.first - first + 1, 8) end
  end
  return pieces
end

local t7_pieces = {}

---@return holdall.T7Pieces
function t7_pieces.new() return setmetatable({ pieces = {}, strings = {}, blocks = {}, last_index = 0 }, Pieces) end

return t7_pieces
