-- Reads the objects of a .t7 file: as instances where it may and can, else as tables that know their class's name.

local source = require "holdall.formats.source"
local vocabulary = require "holdall.t7_vocabulary"
local wording = require "holdall.wording"

local TAG, COST = vocabulary.TAG, source.COST

local t7_classes = {}

---@param reader holdall.T7Reader
---@param name string
---@param version number
---@return table
local function metatable_for(reader, name, version)
  local key = version .. " " .. name
  if not reader.metatables[key] then
    reader:charge(COST.table + 3 * COST.entry + #key)
    reader.metatables[key] = { __typename = name, __version = version }
  end
  return reader.metatables[key]
end

---@param reader holdall.T7Reader
---@param name string
local function refuse_scheme(reader, name)
  reader:fail("incompatible", "the class %s wrote itself in a way of its own; require it, and load with trusted = true",
    wording.printable(name, 200))
end

local function take_fields(reader, frame, fields)
  if type(fields) ~= "table" then refuse_scheme(reader, frame.name) end
  if rawequal(fields, frame.value) then return true end
  for key, item in next, fields do
    reader:charge(COST.entry)
    rawset(frame.value, key, item)
  end
  return true
end

-- The fields that follow repeat all that it says.
local function take_preface(_, frame)
  frame.take = take_fields
  return false
end

local function take_branch(reader, frame, module)
  frame.done = frame.done + 1
  reader:store(frame.modules, frame.count, frame.done, module)
  if frame.done == frame.count then frame.take = take_fields end
  return false
end

local function take_assignments(reader, frame, assignments)
  if type(assignments) ~= "table" then refuse_scheme(reader, frame.name) end
  reader:charge(COST.table)
  frame.modules, frame.count, frame.done = {}, #assignments, 0
  reader:store(frame.value, 2, "gpuAssignments", assignments)
  reader:store(frame.value, 2, "modules", frame.modules)
  frame.take = frame.count > 0 and take_branch or take_fields
  return false
end

local function take_item(reader, frame, item)
  frame.done = frame.done + 1
  reader:store(frame.value, frame.count, frame.done, item)
  return frame.done == frame.count
end

local function next_index(frame) return frame.done + 1 end

-- Each fills `object` from what follows, and returns what Reader:start does.
local SCHEMES = {}

function SCHEMES.fields(reader, object, name)
  if reader:peek_tag() ~= TAG.TABLE then refuse_scheme(reader, name) end
  return reader:open { take = take_fields, value = object, name = name }
end

function SCHEMES.device(reader, object, name)
  return reader:open { take = take_preface, value = object, name = name }
end

SCHEMES.replicas = SCHEMES.device

function SCHEMES.branches(reader, object, name)
  return reader:open { take = take_assignments, value = object, name = name }
end

function SCHEMES.pairs(reader, object) return reader:pairs(object, reader:count("int64", "a tds.Hash")) end

function SCHEMES.items(reader, object)
  local count = reader:count("int64", "a tds.Vec")
  if count == 0 then return object end
  return reader:open { take = take_item, step = next_index, value = object, count = count, done = 0 }
end

function SCHEMES.counter(reader, object)
  reader:store(object, 1, "value", reader.cursor:number "int64")
  return object
end

function SCHEMES.generator(reader, object)
  reader:charge(COST.string + vocabulary.GENERATOR_SIZE)
  reader:store(object, 1, "state", reader.cursor:bytes(vocabulary.GENERATOR_SIZE))
  return object
end

function SCHEMES.nothing(_, object) return object end

---What a class's hooks read from, in place of a torch.File.
---@param reader holdall.T7Reader
---@return table
local function file_for_hooks(reader)
  local cursor, file = reader.cursor, {}
  function file.readObject() return reader:value() end
  function file.readBool() return cursor:number "int32" == 1 end
  for dtype, word in pairs(vocabulary.TYPE_NAMES) do
    file["read" .. word] = function(_, count)
      if count == nil and dtype ~= "float16" then return cursor:number(dtype) end
      local elements = cursor:storage(dtype, type(count) == "number" and count or count and #count or 1)
      if count == nil then return elements[1] end
      local storage = reader.file:to_torch(elements, true)
      return type(count) == "number" and storage or #count:copy(storage)
    end
  end
  return file
end

---Runs a class's own code, and names the class if that fails.
---@param reader holdall.T7Reader
---@param name string
---@param hook function
---@param ... any
---@return any
local function run(reader, name, hook, ...)
  if reader.hooks == vocabulary.MAX_NESTED_HOOKS then
    reader:fail("too_large", "objects that read themselves are nested more than %d deep", reader.hooks)
  end
  local offset = reader.offset
  reader.hooks = reader.hooks + 1
  local ok, result = pcall(hook, ...)
  reader.hooks = reader.hooks - 1
  if ok then return result end
  if type(result) ~= "string" or result:find "^holdall: " or result == "not enough memory" then error(result, 0) end
  local advice = reader.options.tensors ~= "torch" and '; it may need tensors = "torch"' or ""
  reader.file:fail("incompatible", offset, "the class %s could not read itself (%s)%s", name, result, advice)
end

---@param reader holdall.T7Reader
---@param name string
---@return boolean
local function may_instantiate(reader, name)
  local torch = reader.options.trusted and package.loaded.torch
  if type(torch) ~= "table" or name:find("\0", 1, true) or not torch.factory(name) then return false end
  if name == "torch.Generator" then return false end -- its hook takes only a real torch.File
  local is_container = name:find "^tds[._]" -- which can hold no tensor of ours
  return not is_container or reader.options.tensors == "torch"
end

---@param reader holdall.T7Reader
---@param slot integer|string
---@param name string
---@param version number
---@return any
local function start_instance(reader, slot, name, version)
  local torch = package.loaded.torch
  reader.hook_file = reader.hook_file or file_for_hooks(reader)
  local object = reader:remember(slot, run(reader, name, torch.factory(name), reader.hook_file))
  local read = vocabulary.hook(torch.getmetatable(torch.typename(object) or name), "read")
  if read then
    run(reader, name, read, object, reader.hook_file, version)
    return object
  end
  if type(object) ~= "table" then reader:fail("incompatible", "the class %s has no way to read itself", name) end
  return SCHEMES.fields(reader, object, name)
end

---@param reader holdall.T7Reader
---@param slot integer|string
---@param name string
---@param version number
---@return any
function t7_classes.start(reader, slot, name, version)
  if may_instantiate(reader, name) then return start_instance(reader, slot, name, version) end
  local object = setmetatable(reader:new_table(slot), metatable_for(reader, name, version))
  return SCHEMES[vocabulary.scheme(name, version)](reader, object, name)
end

return t7_classes
