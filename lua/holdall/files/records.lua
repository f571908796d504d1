-- The object of holdall.records, and how it travels. It is a userdata, so that the encoder asks about it.

local core = require "holdall.core"
local errors = require "holdall.errors"
local input = require "holdall.files.input"
local record_reader = require "holdall.files.record_reader"

local records = {}

---The environment of the userdata.
---@class holdall.RecordsState
---@field path string absolute
---@field count integer
---@field loading table options
---@field saving? table options
---@field writer? any
---@field reader? holdall.RecordReader of a writer, only once `get` has needed it
---@field is_borrowed? boolean other objects have the same reader
---@field is_closed? boolean

local methods = {}

local prototype = newproxy(true)
local metatable = getmetatable(prototype)
metatable.__index = methods
function metatable.__tostring(self) return ("records: %s"):format(input.name_of(debug.getfenv(self).path)) end

---@param object any
---@return boolean
function records.is_records(object) return rawequal(debug.getmetatable(object), metatable) end

---@param state holdall.RecordsState
---@return any
local function new(state) return debug.setfenv(newproxy(prototype), state) end

---@param self any
---@param name string the method
---@return holdall.RecordsState
local function state_of(self, name)
  if not records.is_records(self) then errors.argument(1, name, "records expected; call it with a colon") end
  return debug.getfenv(self) --[[@as holdall.RecordsState]]
end

---@param self any
---@param name string the method
---@return holdall.RecordsState
local function open_state_of(self, name)
  local state = state_of(self, name)
  if state.is_closed then errors.raise("closed", "the records of %s were closed", input.name_of(state.path)) end
  return state
end

---@param state holdall.RecordsState
local function drop_reader(state)
  if state.reader and not state.is_borrowed then state.reader.input:close() end
  state.reader = nil
end

function methods:add(...)
  local state = open_state_of(self, "add")
  if select("#", ...) ~= 1 then errors.argument(1, "add", "one value expected") end
  if not state.writer then
    errors.raise("closed", '%s is open only for reading; open it with "a"', input.name_of(state.path))
  end
  state.count = state.writer:add((...), state.saving)
  return state.count
end

function methods:get(number)
  local state = open_state_of(self, "get")
  errors.check_type(number, "number", 1, "get")
  if not (number >= 1 and number <= state.count and number % 1 == 0) then
    errors.argument(1, "get", "there is no record %s among %d", number, state.count)
  end
  if not state.reader or number > state.reader.count then
    drop_reader(state)
    state.reader = record_reader.open(state.path, state.loading, state.writer:flush())
  end
  return (state.reader:get(number, state.loading.max_bytes))
end

function methods:count() return open_state_of(self, "count").count end

function methods:flush()
  local state = open_state_of(self, "flush")
  if state.writer then state.writer:flush() end
end

function methods:close()
  local state = state_of(self, "close")
  local writer = state.writer
  state.is_closed, state.writer = true, nil
  drop_reader(state)
  if not writer then return end
  local ok, fault = pcall(writer.flush, writer)
  writer:release()
  if not ok then error(fault, 0) end
end

---@param path string
---@param mode "r"|"w"|"a"
---@param loading table the checked options that concern `get`
---@param saving table and those that concern `add`
---@return holdall.Records
function records.open(path, mode, loading, saving)
  loading.mmap, loading.access = loading.mmap ~= false, loading.access or "random"
  if mode == "r" then
    local reader = record_reader.open(path, loading)
    return new { path = core.real_path(path), count = reader.count, loading = loading, reader = reader }
  end
  local writer = core.records_writer(path, input.name_of(path), mode == "a")
  return new {
    path = core.real_path(path), count = writer:flush(), loading = loading, saving = next(saving) and saving,
    writer = writer,
  }
end

---What the encoder writes for the object.
---@param object any
---@return integer tag
---@return string ...
function records.describe(object)
  local state = state_of(object, "encode")
  if state.is_closed or state.writer then
    local what = state.is_closed and "records that were closed" or "records that are open for writing"
    return core.tags.blocker, what, 'open the file with "r", and send that'
  end
  local count = ("%.0f"):format(state.count)
  return core.tags.records, state.path, count, state.reader:digest(state.count), core.encode(state.loading)
end

-- Job after job may bring the same records, and must not take a descriptor each.
local arrived = setmetatable({}, { __mode = "v" })

---@param path string
---@param digits string
---@param digest string
---@param encoded_options string
---@return holdall.Records
function records.arrive(path, digits, digest, encoded_options)
  local count, loading = math.floor(tonumber(digits:match "^%d+$") or -1), core.decode(encoded_options)
  if count < 0 or path:find "%z" or type(loading) ~= "table" then
    errors.raise("corrupt", "the description of a file of records is not valid")
  end
  local key = table.concat({ path, digits, digest, encoded_options }, "\0")
  local reader = arrived[key]
  if not reader then
    reader = record_reader.open(path, loading, count, digest)
    arrived[key] = reader
  end
  return new { path = path, count = count, loading = loading, reader = reader, is_borrowed = true }
end

return records
