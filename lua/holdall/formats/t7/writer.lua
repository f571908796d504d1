-- Writes a value as a binary .t7 file with 8-byte longs. What is still open is kept in frames, not on the Lua stack.

local destination = require "holdall.formats.destination"
local steps = require "holdall.steps"
local t7_pieces = require "holdall.formats.t7.pieces"
local tensors = require "holdall.formats.tensors"
local unloadable = require "holdall.formats.unloadable"
local vocabulary = require "holdall.t7_vocabulary"

local TAG = vocabulary.TAG
local USE_OURS = "a .t7 file cannot hold it, so leave it out or save in holdall's own format"

---@class holdall.T7Items
---@field count integer
---@field done integer
---@field name_of fun(index: integer): any the key of an item in a path, or nil
---@field before? fun(index: integer) writes what precedes an item
---@field [integer] any

---@class holdall.T7Writer
---@field out holdall.T7Pieces
---@field options table
---@field indices table<any, integer>
---@field frames holdall.T7Items[]
---@field ids table<any, integer> of upvalues
---@field id_count integer
---@field hooks integer how many are running
local Writer = {}
Writer.__index = Writer

---@param what string
---@param advice? string
function Writer:refuse(what, advice)
  local keys = {}
  for _, frame in ipairs(self.frames) do keys[#keys + 1] = frame.name_of(frame.done) end
  destination.refuse(what, steps.path(keys), advice or USE_OURS)
end

---Has `items[1]` to `items[count]` written next.
---@param items table
---@param count integer
---@param name_of fun(index: integer): any
function Writer:open(items, count, name_of)
  items.count, items.done, items.name_of = count, 0, name_of
  self.frames[#self.frames + 1] = items
end

---Has a table's keys and values written next.
---@param table table
---@return integer pairs
function Writer:open_pairs(table)
  local items, count = {}, 0
  for key, item in next, table do items[count + 1], items[count + 2], count = key, item, count + 2 end
  self:open(items, count, function(index) return items[index - 1 + index % 2] end)
  return count / 2
end

---Writes a table that nothing else refers to.
---@param table table
function Writer:fields(table)
  self.out:begin(TAG.TABLE)
  self.out:int(self:open_pairs(table))
end

-- Each writes the state of an object that was read without its class.
local SCHEMES = { fields = Writer.fields }

function SCHEMES.pairs(self, object) self.out:long(self:open_pairs(object)) end

function SCHEMES.items(self, object)
  local items, count = {}, 0
  for key, item in next, object do
    if type(key) ~= "number" or key % 1 ~= 0 or key < 1 or key > 2 ^ 27 then
      self:refuse("a tds.Vec with a key that is no position")
    end
    items[key], count = item, math.max(count, key)
  end
  self.out:long(count)
  self:open(items, count, function(index) return index end)
end

function SCHEMES.counter(self, object)
  local count = rawget(object, "value")
  if type(count) ~= "number" or count % 1 ~= 0 or next(object, (next(object))) then
    self:refuse("a tds.AtomicCounter that is not just an integer `value`")
  end
  self.out:long(count)
end

local function no_name() end

---@param object table
---@return table
local function fields_of(object)
  local fields = {}
  for key, item in next, object do fields[key] = item end
  return fields
end

function SCHEMES.device(self, object)
  self:open({ { rawget(object, "_type"), rawget(object, "device") }, fields_of(object) }, 2, no_name)
end

function SCHEMES.replicas(self, object)
  self:open({ rawget(object, "gpuAssignments"), fields_of(object) }, 2, no_name)
end

function SCHEMES.branches(self, object)
  local fields = fields_of(object)
  local assignments, modules = fields.gpuAssignments, fields.modules
  if type(assignments) ~= "table" or type(modules) ~= "table" or #assignments ~= #modules then
    self:refuse("an nn.ModelParallelTable that lacks one of `modules` for each of `gpuAssignments`")
  end
  fields.gpuAssignments, fields.modules = nil, nil
  -- What is opened last is written first.
  self:open({ fields }, 1, no_name)
  self:open({}, 0, function() return "modules" end)
  self:open(fields_of(modules), #modules, function(index) return index end)
  self:open({ assignments }, 1, no_name)
end

function SCHEMES.generator(self, object)
  local state = rawget(object, "state")
  if type(state) ~= "string" or #state ~= vocabulary.GENERATOR_SIZE or next(object, (next(object))) then
    self:refuse("a torch.Generator that is not just the `state` that was loaded")
  end
  self.out:bytes(state)
end

function SCHEMES.nothing(self, object)
  if next(object) ~= nil then self:refuse("a package with fields") end
end

---What a class's hook writes to, in place of a torch.File. A hook may have taken its object apart, so no error passes
---through it: the first is kept in `fault`.
---@return table
function Writer:file_for_hook()
  local file = {}
  local function method(write)
    return function(_, value)
      if file.fault then return end
      local ok, fault = pcall(write, value)
      if not ok then file.fault = fault end
    end
  end
  file.writeObject = method(function(value) self:value(value) end)
  file.writeBool = method(function(value) self.out:int(value and 1 or 0) end)
  for dtype, word in pairs(vocabulary.TYPE_NAMES) do
    file["write" .. word] = method(function(value) self.out:elements(dtype, value) end)
  end
  return file
end

---@param object any
---@param hook function
function Writer:run_hook(object, hook)
  if self.hooks == vocabulary.MAX_NESTED_HOOKS then
    self:refuse(("an object that writes itself, within %d others"):format(self.hooks))
  end
  local file = self:file_for_hook()
  self.hooks = self.hooks + 1
  local ok, fault = pcall(hook, object, file)
  self.hooks = self.hooks - 1
  if file.fault then error(file.fault, 0) end
  if not ok then self:refuse(("an object that could not write itself (%s)"):format(tostring(fault))) end
end

---Writes an instance of one of Torch7's classes, if it is that.
---@param object any
---@return boolean
function Writer:instance(object)
  local torch = package.loaded.torch
  local name = type(torch) == "table" and torch.typename(object)
  if not (name and torch.factory(name)) then return false end
  local class = torch.getmetatable(name)
  if type(object) == "table" and not rawequal(debug.getmetatable(object), class) then return false end
  self.indices[object] = self.out:begin_object(name, torch.version(object))
  local hook = vocabulary.hook(class, "write")
  if hook then
    self:run_hook(object, hook)
  elseif type(object) == "table" then
    self:fields(object)
  else
    self:refuse("a " .. name .. ", which has no way to write itself")
  end
  return true
end

---@param table table
function Writer:table(table)
  local metatable = debug.getmetatable(table)
  if not metatable then
    self.indices[table] = self.out:begin(TAG.TABLE)
    return self.out:int(self:open_pairs(table))
  end
  local name, version = rawget(metatable, "__typename"), rawget(metatable, "__version")
  if type(name) ~= "string" or vocabulary.TENSORS[name] or vocabulary.STORAGES[name] then
    self:refuse("a table whose metatable names no class in __typename")
  end
  if type(version) ~= "number" then version = 1 end
  self.indices[table] = self.out:begin_object(name, version)
  SCHEMES[vocabulary.scheme(name, version)](self, table)
end

---@param fn function
---@return { dump: string, upvalues: holdall.StoredUpvalue[] }
function Writer:take_apart(fn)
  local ok, dump = pcall(string.dump, fn, self.options.strip)
  if not ok then self:refuse("a C function") end
  if getfenv(fn) ~= _G then self:refuse("a function with an environment of its own") end
  local upvalues = {}
  for index = 1, debug.getinfo(fn, "u").nups do
    local name, value = debug.getupvalue(fn, index)
    upvalues[index] = { name = name, value = value, cell = debug.upvalueid(fn, index) }
  end
  return { dump = dump, upvalues = upvalues }
end

---A stand-in is written as the function that it stands for.
---@param fn function
function Writer:closure(fn)
  local out, parts = self.out, unloadable.original(fn) or self:take_apart(fn)
  self.indices[fn] = out:begin(TAG.FUNCTION)
  out:string(parts.dump)
  out:begin(TAG.TABLE)
  out:int(#parts.upvalues)
  local items = {}
  for index, upvalue in ipairs(parts.upvalues) do items[index] = upvalue.value end
  function items.before(index)
    local upvalue = parts.upvalues[index]
    if not self.ids[upvalue.cell] then self.id_count, self.ids[upvalue.cell] = self.id_count + 1, self.id_count + 1 end
    self:start(index)
    out:begin(TAG.TABLE)
    out:int(3)
    for _, item in ipairs { "name", upvalue.name, "id", self.ids[upvalue.cell], "value" } do self:start(item) end
  end
  self:open(items, #parts.upvalues, function(index) return steps.arrow_key("upvalue", parts.upvalues[index].name) end)
end

---@param value any
---@param tensor holdall.Tensor
---@param is_storage? boolean
function Writer:tensor(value, tensor, is_storage)
  if not vocabulary.TYPE_NAMES[tensor:dtype()] then
    self:refuse("a tensor of " .. tensor:dtype(), "Torch7 lacks that type; copy it into a tensor of another")
  end
  local rank = #tensor:shape()
  if rank == 0 then self:refuse("a tensor of rank 0", "Torch7 has none; use tensor:reshape { 1 }") end
  if rank > 1 and tensor:count() == 0 then
    self:refuse("an empty tensor of rank " .. rank, "Torch7 would lose its shape; use tensor:reshape { 0 }")
  end
  self.indices[value] = is_storage and self.out:storage(tensor) or self.out:tensor(tensor)
end

local NOUNS = { thread = "a coroutine", userdata = "a userdata", cdata = "an FFI value" }

---@param value any
---@param kind type
function Writer:object(value, kind)
  if self.indices[value] then
    local is_table = kind == "table" and not debug.getmetatable(value)
    self.out:int(kind == "function" and TAG.FUNCTION or is_table and TAG.TABLE or TAG.OBJECT)
    return self.out:int(self.indices[value])
  end
  if kind == "function" then return self:closure(value) end
  local tensor, is_storage = tensors.accept(value)
  if tensor then return self:tensor(value, tensor, is_storage) end
  if self:instance(value) then return end
  if kind == "table" then return self:table(value) end
  self:refuse(NOUNS[kind])
end

local SCALAR_TAGS = { ["nil"] = TAG.NIL, number = TAG.NUMBER, string = TAG.STRING, boolean = TAG.BOOLEAN }

---Writes a value, or as much of it as comes before its items.
---@param value any
function Writer:start(value)
  local kind, out = type(value), self.out
  if not SCALAR_TAGS[kind] then return self:object(value, kind) end
  out:int(SCALAR_TAGS[kind])
  if kind == "number" then out:double(value) end
  if kind == "string" then out:string(value) end
  if kind == "boolean" then out:int(value and 1 or 0) end
end

---Writes a whole value.
---@param value any
function Writer:value(value)
  local frames, floor = self.frames, #self.frames
  self:start(value)
  while #frames > floor do
    local frame = frames[#frames]
    if frame.done == frame.count then
      frames[#frames] = nil
    else
      frame.done = frame.done + 1
      if frame.before then frame.before(frame.done) end
      self:start(frame[frame.done])
    end
  end
end

local t7_writer = {}

---@param file_path string
---@param value any
---@param options? table
function t7_writer.write(file_path, value, options)
  options = options or {}
  local writer = setmetatable({
    out = t7_pieces.new(), options = options, indices = {}, frames = {}, ids = {}, id_count = 0, hooks = 0,
  }, Writer)
  writer:value(value)
  destination.write(file_path, writer.out:finish(options.compact ~= false), options)
end

return t7_writer
