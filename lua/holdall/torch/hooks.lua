-- Runs the `write` and `read` hooks of Torch7's classes. Their file is a real torch.MemoryFile, so that hooks written
-- in C accept it, but what goes through `writeObject` is set aside for the encoder.
--
-- An object's state is the list of those objects, with their count under COUNT, and the file's `bytes` if it has any.
-- Most hooks write one table of fields, and then that table alone is the state.

local classes = require "holdall.torch.classes"
local errors = require "holdall.errors"
local table_copies = require "holdall.torch.table_copies"

local hooks = {}

require "holdall.interpreted"()

local COUNT = "torch.File"

---@type table<userdata, table> `writeObject` or `readObject`, for each file that a hook has now
local overrides = setmetatable({}, { __mode = "k" })

local file_class

---@param methods table<string, function>
---@param bytes? string
---@return any
local function open(methods, bytes)
  local torch = package.loaded.torch
  if not file_class then
    local parent = torch.getmetatable "torch.MemoryFile"
    local function index(file, key) return overrides[file] and overrides[file][key] or parent[key] end
    file_class = setmetatable({ __gc = parent.__gc, __index = index }, parent)
  end
  local file = bytes and torch.MemoryFile(torch.CharStorage():string(bytes), "r") or torch.MemoryFile()
  debug.setmetatable(file:binary(), file_class)
  overrides[file] = methods
  return file
end

---@param object any
---@param file any
local function write_fields(object, file)
  local fields = {}
  for key, value in next, object do fields[key] = value end
  file:writeObject(fields)
end

---@param object any
---@param file any
local function read_fields(object, file)
  for key, value in next, file:readObject() do rawset(object, key, value) end
end

---A hook that prepares a table for its file counts on Torch7's rule that only a class travels as a metatable.
---@param changed table
---@return boolean
local function keeps_metatable(changed) return classes.name_of(debug.getmetatable(changed)) ~= nil end

---Whether a state is the one table of fields that most hooks write.
---@param state any
---@return boolean
function hooks.is_fields(state) return type(state) == "table" and rawget(state, COUNT) == nil end

---Runs an object's `write` hook. `enters` is asked about each table that the hook writes, while the hook runs.
---@param object any
---@param class table
---@param enters fun(candidate: table): boolean
---@return table? state
---@return any? failure what the hook raised
function hooks.write(object, class, enters)
  local state, count, taken = {}, 0, table_copies.new()
  local file = open {
    writeObject = function(_, value)
      count = count + 1
      state[count] = value
      table_copies.take(taken, value, enters)
    end,
  }
  local succeeded, failure = pcall(classes.hooks(class) or write_fields, object, file)
  overrides[file] = nil
  if not succeeded then return nil, failure end

  local substitutes = table_copies.substitutes(taken, keeps_metatable)
  for index = 1, count do state[index] = substitutes[state[index]] or state[index] end
  local bytes, first = file:storage():string(), state[1]
  local is_empty = #bytes == 1 -- a MemoryFile ends with a zero byte
  if count == 1 and is_empty and hooks.is_fields(first) then return first end
  state[COUNT], state.bytes = count, not is_empty and bytes or nil
  return state
end

---Runs an object's `read` hook on what `hooks.write` returned.
---@param object any
---@param class table
---@param state table
---@param version number of the sender's class
function hooks.read(object, class, state, version)
  if hooks.is_fields(state) then state = { state, [COUNT] = 1 } end
  local position = 0
  local file = open({
    readObject = function()
      position = position + 1
      if position <= state[COUNT] then return state[position] end
      errors.raise("incompatible", "the read hook of %s reads more objects than its write hook wrote; "
        .. "use one version of the class on both sides", classes.name_of(class))
    end,
  }, state.bytes)
  local _, read = classes.hooks(class)
  local succeeded, failure = pcall(read or read_fields, object, file, version)
  overrides[file] = nil
  if not succeeded then error(failure, 0) end
end

return hooks
