-- Lays out the bytes of a binary .t7 file, as pieces for holdall.formats.destination.
-- How much of a storage is needed is known only after its last view, so those pieces are filled in at the end.

local core = require "holdall.core"
local destination = require "holdall.formats.destination"
local ffi = require "ffi"
local dtypes = require "holdall.dtypes"
local tensors = require "holdall.formats.tensors"
local vocabulary = require "holdall.t7_vocabulary"

local TAG = vocabulary.TAG
local little_endian = destination.little_endian
local JOINED_STRINGS, LONG_STRING = 1024, 1024

---@class holdall.T7Block a storage, seen as one dtype
---@field index integer
---@field piece integer where its size goes, and after that its elements
---@field views holdall.Tensor[]
---@field places table<integer, integer> by view, where its strides and offset go; a bare storage has none

---@class holdall.T7Pieces
---@field pieces holdall.Piece[]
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

---@param view holdall.Tensor
---@return integer index
function Pieces:begin_storage(view)
  return self:begin_object("torch." .. vocabulary.TYPE_NAMES[view:dtype()] .. "Storage", 1)
end

---Adds the storage of a view, or a reference to it.
---@param view holdall.Tensor
---@param place? integer
---@return integer index
function Pieces:storage(view, place)
  local key = view:dtype() .. " " .. core.locate(view)
  local block = self.blocks[key]
  if block then
    self:int(TAG.OBJECT)
    self:int(block.index)
  else
    local index = self:begin_storage(view)
    block = { index = index, piece = self:add "", views = {}, places = {} }
    self:add ""
    self.blocks[key] = block
  end
  block.views[#block.views + 1] = view
  block.places[#block.views] = place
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

---@param strides integer[]
---@param first integer counted in elements from 0
---@return string
local function place_of(strides, first)
  local longs = {}
  for i, stride in ipairs(strides) do longs[i] = little_endian(stride, 8) end
  return table.concat(longs) .. little_endian(first + 1, 8)
end

---Adds row-major strides, and a storage of the tensor's own. Its elements are gathered only as they are written.
---@param tensor holdall.Tensor
function Pieces:copy(tensor)
  local shape, strides, count = tensor:shape(), {}, 1
  for i = #shape, 1, -1 do strides[i], count = count, count * shape[i] end
  self:bytes(place_of(strides, 0))
  self:begin_storage(tensor)
  self:long(count)
  self:add(tensor)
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
  local shape = tensor:shape()
  self:int(#shape)
  for _, size in ipairs(shape) do self:long(size) end
  if runs_backwards(tensor) then
    self:copy(tensor) -- Torch7 takes a negative stride for an absent one
  else
    self:storage(tensor, self:add "")
  end
  return index
end

---@param block holdall.T7Block
---@param compact boolean
function Pieces:fill_in(block, compact)
  local views, dtype = block.views, block.views[1]:dtype()
  local width = dtypes.SIZE[dtype]
  if not compact then views[#views + 1] = tensors.whole(views[1], dtype) end
  local packing, size = core.pack_views(views)
  self.pieces[block.piece] = little_endian(size / width, 8)
  self.pieces[block.piece + 1] = { packing = packing, size = size }
  for view, place in pairs(block.places) do
    local offset, strides = packing:place(view)
    self.pieces[place] = place_of(strides, offset / width)
  end
end

---@param compact boolean whether to leave out the elements that no view reaches
---@return holdall.Piece[]
function Pieces:finish(compact)
  self:join_strings()
  for _, block in pairs(self.blocks) do self:fill_in(block, compact) end
  return self.pieces
end

local t7_pieces = {}

---@return holdall.T7Pieces
function t7_pieces.new() return setmetatable({ pieces = {}, strings = {}, blocks = {}, last_index = 0 }, Pieces) end

return t7_pieces
