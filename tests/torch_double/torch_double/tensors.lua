-- Tensors and storages, laid out as TH's are. No argument is checked, and a Half holds whole numbers as its bits.

local classes = require "torch_double.classes"
local ffi = require "ffi"
local th = require "torch_double.th"

local C = th.C

local ELEMENTS = {
  Byte = "uint8_t", Char = "int8_t", Short = "int16_t", Int = "int32_t", Long = "int64_t",
  Half = "uint16_t", Float = "float", Double = "double",
}
local POINTERS = {}
for kind, element in pairs(ELEMENTS) do POINTERS[kind] = ffi.typeof(element .. " *") end

local function kind_of(object) return classes.typename(object):match "%.(%u%l+)" end

local function resize(storage, kind, count)
  local refusal = C.th_resize(storage, count, ffi.sizeof(ELEMENTS[kind]))
  if refusal ~= nil then error(ffi.string(refusal), 0) end
end

-- Storages

local Storage = {}

local function new_storage(kind, values)
  local storage = th.box(C.THByteStorage_new(), "torch." .. kind .. "Storage")
  if values then storage:resize(#values) end
  for i, value in ipairs(values or {}) do storage:data()[i - 1] = value end
  return storage
end

function Storage:__gc() C.THByteStorage_free(th.storage(self)) end
function Storage:data() return ffi.cast(POINTERS[kind_of(self)], th.storage(self).data) end
function Storage:size() return tonumber(th.storage(self).count) end
function Storage:element(i) return tonumber(self:data()[i - 1]) end

function Storage:resize(count)
  resize(th.storage(self), kind_of(self), count)
  return self
end

function Storage:fill(value)
  for i = 0, self:size() - 1 do self:data()[i] = value end
  return self
end

function Storage:totable()
  local values = {}
  for i = 1, self:size() do values[i] = self[i] end
  return values
end

function Storage:string(bytes)
  if not bytes then return ffi.string(self:data(), self:size()) end
  ffi.copy(self:resize(#bytes):data(), bytes, #bytes)
  return self
end

-- Tensors

local Tensor = {}

local function layout_of(tensor)
  local header, shape, strides = th.tensor(tensor), {}, {}
  for axis = 1, header.rank do
    shape[axis], strides[axis] = tonumber(header.shape[axis - 1]), tonumber(header.strides[axis - 1])
  end
  return shape, strides
end

local function set_layout(header, shape, strides)
  C.th_free(header.shape)
  C.th_free(header.strides)
  header.rank, header.shape, header.strides = #shape, C.THAlloc(8 * #shape), C.THAlloc(8 * #shape)
  for axis = 1, #shape do header.shape[axis - 1], header.strides[axis - 1] = shape[axis], strides[axis] end
end

local function contiguous(shape)
  local strides, count = {}, 1
  for axis = #shape, 1, -1 do strides[axis], count = count, count * shape[axis] end
  return strides, count
end

local function new_tensor(kind, ...)
  local tensor = th.box(C.THByteTensor_new(), "torch." .. kind .. "Tensor")
  return ... and tensor:resize(...) or tensor
end

local function view_of(tensor, shape, strides, skipped)
  local view = new_tensor(kind_of(tensor))
  local source, header = th.tensor(tensor), th.tensor(view)
  C.th_retain(source.storage)
  header.storage, header.offset = source.storage, source.offset + (skipped or 0)
  set_layout(header, shape, strides)
  return view
end

-- Replaces each element, in order, with `change(element, its number)`.
local function apply(tensor, change)
  local data, number, shape, strides = tensor:data(), 0, layout_of(tensor)
  local function walk(axis, start)
    for i = 0, shape[axis] - 1 do
      local at = start + i * strides[axis]
      if axis < #shape then
        walk(axis + 1, at)
      else
        number = number + 1
        data[at] = change(tonumber(data[at]), number)
      end
    end
  end
  walk(1, 0)
  return tensor
end

local function values_of(tensor)
  local values = {}
  apply(tensor, function(value, number)
    values[number] = value
    return value
  end)
  return values
end

function Tensor:__gc()
  local header = th.tensor(self)
  C.THByteStorage_free(header.storage)
  C.th_free(header.shape)
  C.th_free(header.strides)
  C.th_free(header)
end

Tensor.cdata = th.tensor
function Tensor:data() return ffi.cast(POINTERS[kind_of(self)], self:cdata().storage.data) + self:cdata().offset end
function Tensor:dim() return self:cdata().rank end
function Tensor:size() return new_storage("Long", (layout_of(self))) end

function Tensor:storage()
  local storage = self:cdata().storage
  if storage == nil then return nil end
  C.th_retain(storage)
  return th.box(storage, "torch." .. kind_of(self) .. "Storage")
end

function Tensor:resize(...)
  local header, strides, count = self:cdata(), contiguous { ... }
  set_layout(header, { ... }, strides)
  if header.storage == nil then header.storage = C.THByteStorage_new() end
  if header.offset + count > header.storage.count then resize(header.storage, kind_of(self), header.offset + count) end
  return self
end

function Tensor:view(...) return view_of(self, { ... }, (contiguous { ... })) end
function Tensor:expand(count) return view_of(self, { count }, { 0 }) end
function Tensor:t() return self:transpose(1, 2) end

function Tensor:narrow(axis, first, count)
  local shape, strides = layout_of(self)
  shape[axis] = count
  return view_of(self, shape, strides, (first - 1) * strides[axis])
end

function Tensor:transpose(a, b)
  local shape, strides = layout_of(self)
  shape[a], shape[b], strides[a], strides[b] = shape[b], shape[a], strides[b], strides[a]
  return view_of(self, shape, strides)
end

function Tensor:element(i)
  local shape, strides = layout_of(self)
  local skipped = (i - 1) * table.remove(strides, 1)
  table.remove(shape, 1)
  return #shape == 0 and tonumber(self:data()[skipped]) or view_of(self, shape, strides, skipped)
end

function Tensor:__newindex(i, value) self:narrow(1, i, 1):fill(value) end
function Tensor:fill(value) return apply(self, function() return value end) end
function Tensor:add(term) return apply(self, function(value) return value + term end) end
function Tensor:mul(factor) return apply(self, function(value) return value * factor end) end
function Tensor:clone() return new_tensor(kind_of(self), unpack((layout_of(self)))):copy(self) end
function Tensor:double() return new_tensor("Double", unpack((layout_of(self)))):copy(self) end

function Tensor:copy(source)
  local values = values_of(source)
  return apply(self, function(_, number) return values[number] end)
end

function Tensor:sum()
  local sum = 0
  for _, value in ipairs(values_of(self)) do sum = sum + value end
  return sum
end

function Tensor:totable()
  if self:dim() == 1 then return values_of(self) end
  local rows = {}
  for i = 1, layout_of(self)[1] do rows[i] = self[i]:totable() end
  return rows
end

return function(torch)
  for kind in pairs(ELEMENTS) do
    function Storage.new(values) return new_storage(kind, values) end
    function Tensor.new(...) return new_tensor(kind, ...) end
    classes.builtin(torch, kind .. "Storage", Storage)
    classes.builtin(torch, kind .. "Tensor", Tensor)
  end
  torch.Tensor = torch.DoubleTensor
  function torch.zeros(...) return torch.Tensor(...):fill(0) end
  function torch.ones(...) return torch.Tensor(...):fill(1) end
  function torch.pointer(storage) return tonumber(ffi.cast("uintptr_t", th.storage(storage))) end
  function torch.range(first, last)
    return apply(torch.Tensor(last - first + 1), function(_, number) return first + number - 1 end)
  end
end
