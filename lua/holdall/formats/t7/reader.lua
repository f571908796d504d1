-- Builds the value of a .t7 file. What is still open is kept in frames, so depth takes no Lua stack.

local core = require "holdall.core"
local source = require "holdall.formats.source"
local steps = require "holdall.steps"
local t7_classes = require "holdall.formats.t7.classes"
local t7_functions = require "holdall.formats.t7.functions"
local t7_tensors = require "holdall.formats.t7.tensors"
local vocabulary = require "holdall.t7_vocabulary"
local wording = require "holdall.wording"

local TAG, COST = vocabulary.TAG, source.COST
local DEFAULT_MAX_DEPTH = 4000000
local FRAME_COST = 2 * COST.table + 2 * COST.entry

-- In place of a value: the innermost frame needs another item.
local PENDING = {}

---@class holdall.T7Frame
---@field take fun(reader: holdall.T7Reader, frame: holdall.T7Frame, item: any): boolean whether it has all its items
---@field step? fun(frame: holdall.T7Frame): any the key of the item that is being read, if it has one
---@field value any
---@field [string] any

---@class holdall.T7Reader
---@field cursor holdall.T7Cursor
---@field file holdall.Source
---@field options table
---@field offset integer of the latest tag
---@field objects table<integer|string, any> by slot
---@field frames holdall.T7Frame[]
---@field depth integer
---@field max_depth number
---@field admit_key fun(table: table, pairs: integer, key: number): boolean
---@field storages table<any, holdall.Tensor> by the value that stands for each
---@field metatables table<string, table>
---@field cells table<string, table> by the id of an upvalue
---@field hooks integer how many are running
---@field hook_file? table
---@field word_path fun(): string of the value that is being read
local Reader = {}
Reader.__index = Reader

---@param code holdall.ErrorCode
---@param format string
---@param ... any
function Reader:fail(code, format, ...) self.file:fail(code, self.offset, format, ...) end

---@param bytes number
function Reader:charge(bytes) self.file:charge(self.offset, bytes) end

---Reads a count of things that take a byte or more each.
---@param dtype "int32"|"int64"
---@param what string
---@return integer
function Reader:count(dtype, what)
  local count = self.cursor:number(dtype)
  if count < 0 then self:fail("corrupt", "%s has a negative size", what) end
  self.file:require_bytes(self.cursor.at, count, what)
  return count
end

---@return string
function Reader:string()
  local length = self:count("int32", "a string")
  if length >= 0x7fffff00 then self:fail("too_large", "a string is longer than Lua's can be") end
  self:charge(COST.string + length)
  return self.cursor:bytes(length)
end

---@return integer
function Reader:peek_tag()
  local at = self.cursor.at
  local tag = self.cursor:number "int32"
  self.cursor.at = at
  return tag
end

---Reads an object's index. Returns its key in `objects`: a string, if the number could be aimed at a hash chain.
---@return integer|string
function Reader:slot()
  local index = self.cursor:number "int32"
  return index >= 0 and index <= self.file.size and index or tostring(index)
end

---@param slot integer|string
---@param object any
---@return any object
function Reader:remember(slot, object)
  self:charge(COST.entry)
  self.objects[slot] = object
  return object
end

---Opens a frame, which is given the values that follow.
---@param frame holdall.T7Frame
---@return any
function Reader:open(frame)
  self.depth = self.depth + 1
  if self.depth > self.max_depth then
    self:fail("too_large", "it is nested more than %s deep; raise max_depth", wording.count(self.max_depth))
  end
  if not self.frames[self.depth] then self:charge(FRAME_COST) end
  self.frames[self.depth] = frame
  return PENDING
end

---@param table table
---@param pairs integer how many it will have
---@param key any
---@param item any
function Reader:store(table, pairs, key, item)
  if type(key) == "nil" or (type(key) == "number" and key ~= key) then self:fail("corrupt", "a key is nil or NaN") end
  if type(key) == "number" and not self.admit_key(table, pairs, key) then
    self:fail("too_large", "too many of a table's number keys collide")
  end
  if type(rawget(table, key)) ~= "nil" then self:fail("corrupt", "a table has the same key twice") end
  self:charge(COST.entry)
  rawset(table, key, item)
end

local function take_pair(reader, frame, item)
  frame.left = frame.left - 1
  if frame.left % 2 == 1 then frame.key = item else reader:store(frame.value, frame.pairs, frame.key, item) end
  return frame.left == 0
end

local function key_of_pair(frame)
  if frame.left % 2 == 1 then return frame.key end
  return steps.arrow_key "key"
end

---Fills a table with the `count` keys and values that follow.
---@param table table
---@param count integer
---@return any
function Reader:pairs(table, count)
  if count == 0 then return table end
  return self:open { take = take_pair, step = key_of_pair, value = table, pairs = count, left = 2 * count, key = false }
end

---@param slot integer|string
---@return table
function Reader:new_table(slot)
  self:charge(COST.table)
  return self:remember(slot, {})
end

---Reads the version and the name of an object's class.
---@return string name, number version
function Reader:class()
  local first = self:string()
  local version = tonumber(first:match "^V (.*)$")
  if version then return self:string(), version end
  return first, 0 -- from before classes had versions
end

local SHARED = {
  [TAG.TABLE] = function(reader, slot)
    return reader:pairs(reader:new_table(slot), reader:count("int32", "a table"))
  end,
  [TAG.OBJECT] = function(reader, slot)
    local name, version = reader:class()
    if vocabulary.TENSORS[name] then return t7_tensors.read_tensor(reader, slot, vocabulary.TENSORS[name]) end
    if vocabulary.STORAGES[name] then return t7_tensors.read_storage(reader, slot, vocabulary.STORAGES[name]) end
    return t7_classes.start(reader, slot, name, version)
  end,
  [TAG.OLD_FUNCTION] = function(reader, slot) return t7_functions.start(reader, slot, false) end,
  [TAG.FUNCTION] = function(reader, slot) return t7_functions.start(reader, slot, true) end,
}

---Reads a value, or as much of it as comes before its items.
---@return any
function Reader:start()
  self.offset = self.cursor.at
  local tag = self.cursor:number "int32"
  if tag == TAG.NUMBER then return self.cursor:number "float64" end
  if tag == TAG.STRING then return self:string() end
  if tag == TAG.BOOLEAN then return self.cursor:number "int32" == 1 end
  if tag == TAG.NIL then return nil end
  if tag == TAG.UNSHARED_FUNCTION then return t7_functions.start(self, nil, false) end
  if not SHARED[tag] then self:fail("corrupt", "%d is no type of value", tag) end
  local slot = self:slot()
  return self.objects[slot] or SHARED[tag](self, slot)
end

---Reads a whole value.
---@return any
function Reader:value()
  local floor = self.depth
  while true do
    local value = self:start()
    while not rawequal(value, PENDING) do
      if self.depth == floor then return value end
      local frame = self.frames[self.depth]
      if not frame.take(self, frame, value) then break end
      self.depth, value = self.depth - 1, frame.value
    end
  end
end

local t7_reader = {}

---@param cursor holdall.T7Cursor
---@return any
function t7_reader.read(cursor)
  local file = cursor.file
  local reader = setmetatable({
    cursor = cursor, file = file, options = file.options, offset = 0, objects = {}, frames = {}, depth = 0, hooks = 0,
    max_depth = file.options.max_depth or DEFAULT_MAX_DEPTH, storages = {}, metatables = {}, cells = {},
    admit_key = core.key_guard(math.min(file.size / 4, 2 ^ 26)),
  }, Reader)
  function reader.word_path()
    local keys = {}
    for depth = 1, reader.depth do
      local frame = reader.frames[depth]
      if frame.step then keys[#keys + 1] = frame.step(frame) end
    end
    return steps.path(keys)
  end
  local value = reader:value()
  local last = cursor.at
  if not cursor:is_at_end() then
    file:require_end(last, "either several objects were written to it, or a class wrote itself in a way of its own")
  end
  return value
end

return t7_reader
