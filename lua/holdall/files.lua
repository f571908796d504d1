-- holdall.save, holdall.load and holdall.appender, and what the audit and the command line ask of a file.

local core = require "holdall.core"
local errors = require "holdall.errors"
local input = require "holdall.files.input"
local lazy = require "holdall.lazy"
local output = require "holdall.files.output"

local files = {}

local SAVE_OPTIONS = {
  max_bytes = "count", globals = { "sender", "receiver" }, compact = "boolean", strip = "boolean", replace = "function",
  code = { "sender", "receiver" }, omit = "names", progress = "function", metadata = "table",
}

local LOAD_OPTIONS = {
  trusted = "boolean", max_bytes = "count", max_depth = "count", tensors = { "holdall", "torch" },
  mmap = "boolean", progress = "function",
}

---@type holdall.Format
local CONTAINER = { ---@diagnostic disable-line: missing-fields
  name = "holdall",
  save_options = {
    max_bytes = true, globals = true, code = true, omit = true, compact = true, strip = true, replace = true,
    progress = true,
  },
  write = function(path, value, options)
    output.write(path, function(out) out:container(value, options or {}) end, options)
  end,
}

---Foreign formats load on first use.
local function formats() return lazy "holdall.formats" end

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
  local file = input.open(path, options.progress)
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
  if ok then return result end
  if type(result) == "string" then
    local place = input.name_of(file.path) .. ", in its graph: "
    result = result:gsub("^holdall: [%l_]+: ", function(code) return code .. place end)
  end
  error(result, 0)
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
---@param dtype string
---@param row_shape integer[]
---@return holdall.Appender
function files.appender(path, dtype, row_shape)
  check_path(path, "appender")
  local foreign = formats().for_extension(path)
  if foreign then
    errors.argument(1, "appender", "it writes holdall's own format, and this names a %s file", foreign.name)
  end
  return core.appender(path, dtype, row_shape, input.name_of(path))
end

---@class holdall.FileFacts
---@field format string "container", "string", or the name of a foreign format
---@field size integer
---@field message? any of holdall's own formats; for weighing only, as its elements may be wrong
---@field checksummed? boolean

---Says what a file is. Runs no code from it.
---@param path string
---@param name? string the public function, for argument errors
---@return holdall.FileFacts
function files.inspect(path, name)
  check_path(path, name or "inspect")
  return with_input(path, {}, function(file)
    local format = file.file:format()
    if not format then return { format = formats().identify(file).name, size = file.size } end
    return { format = format, size = file.size, message = file.file:outline(format == "container") }
  end)
end

---Checks all that the format allows, and raises at the first fault. Runs no code from the file.
---@param path string
---@param progress? holdall.Progress
---@return holdall.FileFacts
function files.verify(path, progress)
  check_path(path, "verify")
  return with_input(path, { mmap = true, progress = progress }, function(file, options)
    local format = file.file:format()
    if not format then
      local foreign = formats().identify(file)
      foreign.read(file, options)
      return { format = foreign.name, size = file.size, checksummed = false }
    end
    if format == "container" then file.file:verify_container() end
    consume(file, file.file:outline(format == "container"), core.verify_graph)
    return { format = format, size = file.size, checksummed = true }
  end)
end

return files
