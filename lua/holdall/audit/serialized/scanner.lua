-- Lists the objects in a string that torch.serialize made, binary or ascii. It reads the bytes where they lie, builds
-- none of the values, and skips the elements of storages.

local ffi = require "ffi"

local code = require "holdall.graph.code"
local core = require "holdall.core"
local descriptions = require "holdall.graph.descriptions"
local dtypes = require "holdall.dtypes"
local vocabulary = require "holdall.t7_vocabulary"
local wording = require "holdall.wording"

local TAG = vocabulary.TAG
local LONG_STRING, LONGEST_TEXT, LONGEST_NUMBER, MOST_DIMENSIONS = 32, 256, 40, 64
local NEWLINE, SPACE = 10, 32

---@class holdall.SerializedObject
---@field kind holdall.ObjectKind
---@field description string
---@field items integer? of a table
---@field fields integer?
---@field storage holdall.Node? of a tensor
---@field view_bytes number?
---@field views integer? of a storage

---Objects are numbered from 0, and stand in the lists from 1.
---@class holdall.Serialized
---@field objects holdall.SerializedObject[]
---@field sizes integer[]
---@field links integer[][] pairs of a node and a place in `steps`
---@field steps { step: holdall.Step, key: any, key_node: holdall.Node? }[]
---@field field_names any[] as holdall.Graph has them

---@class holdall.Scanner: holdall.Serialized
---@field bytes ffi.cdata*
---@field size integer
---@field at integer
---@field is_ascii boolean
---@field open holdall.Node the object that the bytes from `counted` on count for
---@field counted integer
---@field slots table<string, holdall.Node>
---@field is_name table<string, true>
local Scanner = {}
Scanner.__index = Scanner

---Moves past some bytes, and returns where they start.
---@param length number
---@return integer
function Scanner:skip(length)
  assert(length >= 0 and length <= self.size - self.at and length % 1 == 0)
  self.at = self.at + length
  return self.at - length
end

---Moves past ascii text, and the byte that ends it.
---@param stop integer
---@return integer start
function Scanner:skip_to(stop)
  local at, bytes, size = self.at, self.bytes, self.size
  while at < size and bytes[at] ~= NEWLINE and bytes[at] ~= stop do at = at + 1 end
  return self:skip(at + 1 - self.at)
end

---@param dtype "int32"|"int64"|"float64"
---@return number
function Scanner:number(dtype)
  if self.is_ascii then
    local start = self:skip_to(SPACE)
    return (assert(tonumber(ffi.string(self.bytes + start, math.min(self.at - start, LONGEST_NUMBER)))))
  end
  return dtypes.read(dtype, self.bytes + self:skip(dtypes.SIZE[dtype]))
end

---@param length number
---@param most? integer
---@return string start of those bytes
function Scanner:characters(length, most)
  local start = self:skip(length)
  if self.is_ascii and length > 0 then self:skip(1) end
  return ffi.string(self.bytes + start, math.min(length, most or LONGEST_TEXT))
end

---Lets the bytes from here on count for another object.
---@param node holdall.Node
---@return holdall.Node previous
function Scanner:count_for(node)
  local previous = self.open
  self.sizes[previous + 1] = (self.sizes[previous + 1] or 0) + self.at - self.counted
  self.open, self.counted = node, self.at
  return previous
end

---@param kind holdall.ObjectKind
---@return holdall.Node
---@return holdall.SerializedObject
function Scanner:add(kind)
  local place = #self.objects + 1
  self.objects[place], self.sizes[place], self.links[place] = { kind = kind, description = kind }, 0, {}
  return place - 1, self.objects[place]
end

---@param target holdall.Node?
---@param step holdall.Step
---@param key any
---@param key_node holdall.Node?
function Scanner:link(target, step, key, key_node)
  if not target then return end
  local links = self.links[self.open + 1]
  self.steps[#self.steps + 1] = { step = step, key = key, key_node = key_node }
  links[#links + 1], links[#links + 2] = target, #self.steps
end

---Reads the keys and values of the open object.
---@param object holdall.SerializedObject
---@param count number
---@param is_list boolean? whether there are only values
function Scanner:entries(object, count, is_list)
  for index = 1, count do
    local key_node, key = nil, index --[[@as any]]
    if not is_list then key_node, key = self:value() end
    local target, is_item = self:value(), type(key) == "number" and key >= 1 and key % 1 == 0
    object.items, object.fields = object.items + (is_item and 1 or 0), object.fields + (is_item and 0 or 1)
    self:link(target, is_item and "item" or "field", key, key_node)
    self:link(key_node, "key")
    if type(key) == "string" and not self.is_name[key] then
      self.is_name[key] = true
      table.move({ key, self.open, target or -1 }, 1, 3, #self.field_names + 1, self.field_names)
    end
  end
end

---Reads the start of a table that Torch7 made only to write it.
---@return number count of its pairs
function Scanner:own_table()
  assert(self:number "int32" == TAG.TABLE and not self.slots[tostring(self:number "int32")])
  return self:number "int32"
end

---@return holdall.Node?
---@return string? name
function Scanner:upvalue_record()
  local target, name
  for _ = 1, self:own_table() do
    local _, field = self:value()
    local node, plain = self:value()
    if field == "value" then target = node else self:link(node, "key") end
    if field == "name" and type(plain) == "string" and plain ~= "" then name = plain end
  end
  return target, name
end

---@param object holdall.SerializedObject
---@param has_records boolean
function Scanner:closure(object, has_records)
  local length = self:number "int32"
  local ok, chunk, line = pcall(core.dump_source, self:characters(length, length))
  local source = ok and code.source_of(chunk, line)
  object.kind, object.description = "function", source and "function, " .. source or "function"
  for _ = 1, self:own_table() do
    local _, index = self:value()
    local target, name
    if has_records then target, name = self:upvalue_record() else target = self:value() end
    self:link(target, "upvalue", name or tostring(index))
  end
end

---@param object holdall.SerializedObject
---@param class string
function Scanner:tensor(object, class)
  local rank, sizes, count = self:number "int32", {}, 1
  assert(rank <= MOST_DIMENSIONS)
  for index = 1, 2 * rank + 1 do
    local size = self:number "int64"
    if index <= rank then sizes[index], count = ("%.0f"):format(size), count * math.max(size, 0) end
  end
  object.kind, object.description = "tensor", ("%s[%s]"):format(class, rank > 0 and table.concat(sizes, "x") or "0")
  object.storage, object.view_bytes = self:value(), rank > 0 and count * dtypes.SIZE[vocabulary.TENSORS[class]] or 0
  local storage = object.storage and self.objects[object.storage + 1]
  if not storage then return end
  storage.views = assert(storage.views) + 1
  storage.description = descriptions.storage(storage.views)
  self:link(object.storage, "storage")
end

---@param object holdall.SerializedObject
---@param width integer
function Scanner:storage(object, width)
  local count = self:number "int64"
  object.kind, object.description, object.views = "storage", "storage", 0
  if not self.is_ascii or width == 1 then
    self:characters(count * width, 0)
  elseif count > 0 then
    self:skip_to(NEWLINE)
  end
end

---@param object holdall.SerializedObject
function Scanner:instance(object)
  local class = self:characters(self:number "int32")
  local version = tonumber(class:match "^V (.*)$")
  if version then class = self:characters(self:number "int32") end
  if vocabulary.TENSORS[class] then return self:tensor(object, class) end
  if vocabulary.STORAGES[class] then return self:storage(object, dtypes.SIZE[vocabulary.STORAGES[class]]) end
  local scheme = vocabulary.scheme(class, version or 0)
  if scheme == "pairs" or scheme == "items" then
    self:entries(object, self:number "int64", scheme == "items")
  elseif scheme == "counter" then
    self:number "int64"
  elseif scheme == "generator" then
    self:characters(vocabulary.GENERATOR_SIZE, 0)
  elseif scheme ~= "nothing" then
    if scheme ~= "fields" then self:link(self:value(), "state") end
    self:entries(object, self:own_table())
  end
  object.description = descriptions.table(wording.printable(class), object.items, object.fields)
end

---@return holdall.Node?
---@return string
function Scanner:string()
  local length = self:number "int32"
  if length < LONG_STRING then return nil, self:characters(length) end
  local node, object = self:add "string"
  local holder, text = self:count_for(node), self:characters(length)
  object.description = descriptions.string(text)
  self:count_for(holder)
  return node, text
end

---@return holdall.Node? node if the value is an object
---@return any plain the value, if it is a scalar or a string
function Scanner:value()
  local tag = self:number "int32"
  if tag == TAG.NIL then return nil end
  if tag == TAG.NUMBER then return nil, self:number "float64" end
  if tag == TAG.BOOLEAN then return nil, self:number "int32" == 1 end
  if tag == TAG.STRING then return self:string() end
  assert(tag >= TAG.TABLE and tag <= TAG.FUNCTION)
  local slot = tag ~= TAG.UNSHARED_FUNCTION and tostring(self:number "int32") -- a number could be aimed at a hash chain
  if self.slots[slot] then return self.slots[slot] end
  local node, object = self:add "table"
  local holder = self:count_for(node)
  object.items, object.fields = 0, 0
  if slot then self.slots[slot] = node end
  if tag == TAG.TABLE then
    self:entries(object, self:number "int32")
    object.description = descriptions.table("table", object.items, object.fields)
  elseif tag == TAG.OBJECT then
    self:instance(object)
  else
    self:closure(object, tag == TAG.FUNCTION)
  end
  self:count_for(holder)
  return node
end

local scanner = {}

---Returns nil unless all of the bytes are one object in Torch7's format. A class that wrote itself in a way of its own
---cannot be followed, and nor can a value that is nested more deeply than Lua's stack.
---@param address lightuserdata
---@param size integer
---@return holdall.Serialized?
function scanner.scan(address, size)
  local bytes = ffi.cast("const uint8_t *", address)
  local start = ffi.string(bytes, math.min(size, 4))
  local is_ascii = start:find "^[34678]\n" ~= nil
  if not is_ascii and not start:find "^[\3\4\6\7\8]%z%z%z" then return nil end
  local state = setmetatable({
    bytes = bytes, size = size, at = 0, is_ascii = is_ascii, open = 0, counted = 0, slots = {}, is_name = {},
    objects = {}, sizes = {}, links = {}, steps = {}, field_names = {},
  }, Scanner)
  if not pcall(state.value, state) or state.at ~= size then return nil end
  state.slots, state.is_name = {}, {} -- which a report need not keep
  return setmetatable(state, nil)
end

return scanner
