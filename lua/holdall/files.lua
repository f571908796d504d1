-- All that is done to a file by its path, whatever its format: saving, loading, appending, inspecting and verifying.

local core = require "holdall.core"
local errors = require "holdall.errors"
local input = require "holdall.files.input"
local lazy = require "holdall.lazy"
local option_rules = require "holdall.option_rules"
local output = require "holdall.files.output"

local files = {}

require "holdall.interpreted"()

local join = option_rules.join

local READING = join(option_rules.DECODE, { mmap = "boolean", access = { "sequential", "random" } })
local SAVE_OPTIONS = join(option_rules.ENCODE, { progress = "function", metadata = "table" })
local LOAD_OPTIONS = join(READING, { progress = "function" })
local RECORDS_OPTIONS = join(option_rules.ENCODE, READING)

---@type holdall.Format
local CONTAINER = { ---@diagnostic disable-line: missing-fields
  name = "holdall",
  save_options = join(option_rules.ENCODE, { progress = true }),
  write = function(path, value, options)
    output.write(path, function(out) out:container(value, options or {}) end, options)
  end,
}

---Foreign formats load on first use.
local function formats() return lazy "holdall.formats" end

---@param file holdall.Input
---@param options table those of holdall.load
---@return holdall.RecordReader
local function records_in(file, options) return lazy("holdall.files.record_reader").new(file, options) end

---@param path any
---@param name string the public function
local function check_path(path, name)
  errors.check_type(path, "string", 1, name)
  if path:find "%z" then errors.argument(1, name, "the path holds a zero byte") end
end

---@param file holdall.Input
---@param progress holdall.Progress?
---@param ok boolean
---@param ... any the rest of what pcall gave
---@return any ...
local function finish(file, progress, ok, ...)
  file:close()
  if not ok then error((...), 0) end
  if progress then progress(file.size, file.size) end
  return ...
end

---Calls `read(file, options)`, and closes the file whatever happens.
---@param path string
---@param options table those of holdall.load
---@param read fun(file: holdall.Input, options: table): ...
---@return any ...
local function with_input(path, options, read)
  local file = input.open(path, options.progress, options.access == "random")
  return finish(file, options.progress, pcall(read, file, options))
end

---Calls `use(message, ...)` and releases the message. The offsets in its errors count from the graph, so they say so.
---@param file holdall.Input
---@param message any
---@param use function
---@param ... any
---@return any
local function consume(file, message, use, ...)
  local ok, result = pcall(use, message, ...)
  message:release()
  if not ok then errors.raise_within(input.name_of(file.path) .. ", in its graph: ", result) end
  return result
end

---@param path string
---@param ... any the value, and options
function files.save(path, ...)
  check_path(path, "save")
  if select("#", ...) == 0 then errors.argument(2, "save", "value expected") end
  local value, options = ...
  options = errors.check_options(options, SAVE_OPTIONS, 3, "save")
  local format = formats().for_extension(path) or CONTAINER
  for name in next, options do
    if not format.save_options[name] then
      errors.argument(3, "save", "option '%s' does not apply to a %s file", name, format.name)
    end
  end
  format.write(path, value, options)
end
require "holdall.interpreted"(files.save)

---Loads from an open input, of any format.
---@param file holdall.Input
---@param options table those of holdall.load, checked
---@return any value
---@return table? metadata
function files.read(file, options)
  local format = file.file:format()
  if not format then return formats().identify(file).read(file, options) end
  if format == "records" then
    local reader = records_in(file, options)
    return reader:list(reader.count)
  end
  local message, budget = file.file:message(format == "container", options.max_bytes or math.huge, options.mmap)
  local decoding = {
    trusted = options.trusted == true, -- a message would be trusted by default
    max_bytes = options.max_bytes and budget,
    max_depth = options.max_depth,
    tensors = options.tensors,
  }
  return consume(file, message, core.decode, decoding)
end

---@param path string
---@param options? table
---@return any value
---@return table? metadata of a safetensors file
function files.load(path, options)
  check_path(path, "load")
  return with_input(path, errors.check_options(options, LOAD_OPTIONS, 2, "load"), files.read)
end

---@param path string
---@param warnings holdall.AuditWarning[] takes what the reader made up for
---@return any
function files.load_for_audit(path, warnings)
  return (with_input(path, { mmap = true, warnings = warnings }, files.read))
end

---@param path any
---@param name string the public function
local function check_own_path(path, name)
  check_path(path, name)
  local foreign = formats().for_extension(path)
  if foreign then errors.argument(1, name, "it writes holdall's own format, and this names a %s file", foreign.name) end
end

---@param path string
---@param dtype string
---@param row_shape integer[]
---@param surplus nil
---@return holdall.Appender
function files.appender(path, dtype, row_shape, surplus)
  check_own_path(path, "appender")
  if surplus ~= nil then
    errors.argument(4, "appender", "it takes no mode or options, and always replaces the file; see holdall.records")
  end
  return core.appender(path, dtype, row_shape, input.name_of(path))
end

---@param path string
---@param mode? "r"|"w"|"a"
---@param options? table
---@return holdall.Records
function files.records(path, mode, options)
  if mode == nil then mode = "r" end
  if mode ~= "r" and mode ~= "w" and mode ~= "a" then errors.argument(2, "records", '"r", "w" or "a" expected') end
  if mode == "r" then check_path(path, "records") else check_own_path(path, "records") end
  options = errors.check_options(options, RECORDS_OPTIONS, 3, "records")
  local loading, saving = option_rules.pick(options, READING), option_rules.pick(options, option_rules.ENCODE)
  return lazy("holdall.files.records").open(path, mode, loading, saving)
end

---@class holdall.FileFacts
---@field format string "container", "string", "records", or the name of a foreign format
---@field size integer
---@field message? any of holdall's own formats; for weighing only, as its elements may be wrong
---@field checksummed? boolean from `inspect`, only if a load with `mmap` leaves checksums unchecked
---@field count? integer of records
---@field torn? integer the bytes behind the last record that was flushed

---Says what a file is. Runs no code from it.
---@param path string
---@param name? string the public function, for argument errors
---@return holdall.FileFacts
function files.inspect(path, name)
  check_path(path, name or "inspect")
  return with_input(path, {}, function(file)
    local format = file.file:format()
    if not format then
      local foreign = formats().identify(file)
      return { format = foreign.name, size = file.size, checksummed = foreign.has_checksums }
    end
    if format == "records" then return { format = format, size = file.size } end
    local is_container = format == "container"
    return { format = format, size = file.size, message = file.file:outline(is_container), checksummed = is_container }
  end)
end

---@param path string
---@return boolean
function files.holds_records(path)
  return with_input(path, {}, function(file) return file.file:format() == "records" end)
end

---Checks all that the format allows, and raises at the first fault. Runs no code from the file.
---@param path string
---@param progress? holdall.Progress
---@param max_bytes? number
---@return holdall.FileFacts
function files.verify(path, progress, max_bytes)
  check_path(path, "verify")
  local options = { mmap = true, progress = progress, verifies = true, max_bytes = max_bytes }
  return with_input(path, options, function(file)
    local format = file.file:format()
    if not format then
      local foreign = formats().identify(file)
      foreign.read(file, options)
      return { format = foreign.name, size = file.size, checksummed = foreign.has_checksums == true }
    end
    if format == "records" then
      local reader = records_in(file, options)
      reader:verify()
      return { format = format, size = file.size, checksummed = true, count = reader.count, torn = reader.torn }
    end
    if format == "container" then file.file:verify_container() end
    consume(file, file.file:outline(format == "container"), core.verify_graph)
    return { format = format, size = file.size, checksummed = true }
  end)
end

return files
