-- The holdall command: what each subcommand does, and how the process ends.

local arguments = require "holdall.cli.arguments"
local console = require "holdall.cli.console"
local errors = require "holdall.errors"
local files = require "holdall.files"
local holdall = require "holdall"
local wording = require "holdall.wording"

local cli = {}

local SUCCESS, FAILURE, INTERRUPTED, BROKEN_PIPE = 0, 1, 130, 141

---The value that a script returns. What it prints goes to stderr, so that stdout holds the report alone.
---@param path string
---@return any
local function run_script(path)
  local script, reason = loadfile(path)
  if not script then console.fail(tostring(reason)) end
  _G.arg = { [0] = path }
  local exit = os.exit -- which would pass any budget unchecked
  rawset(os, "exit", function() error("it called os.exit; return the value to audit instead", 0) end)
  local ok, value = console.with_stdout_diverted(script --[[@as function]])
  rawset(os, "exit", exit)
  if not ok then console.fail(("%s failed: %s"):format(path, tostring(value))) end
  if value == nil then console.fail(path .. " returned nothing; end it with `return` and the value to audit") end
  return value
end

---@param path string
---@param is_script boolean?
---@return holdall.Report
local function audit(path, is_script)
  if is_script then return holdall.audit(run_script(path)) end
  console.progress("Auditing " .. path)(0)
  return holdall.audit_file(path)
end

---Storages are mapped where the format allows, so that a file may be larger than memory.
---@param path string
---@param trusted boolean?
---@return any value
---@return table? metadata
local function load(path, trusted)
  local progress = console.progress("Reading " .. path)
  return holdall.load(path, { mmap = true, trusted = trusted, tensors = "holdall", progress = progress })
end

---The library's advice is for Lua code.
---@param message string
---@return string
local function with_hint(message)
  if message:find "%.lua is in no format" then return message .. " (for a script, pass --run)" end
  if message:find "allow more with max_bytes$" then return message .. " (for show and convert, --trusted)" end
  return message:find "^holdall: untrusted:" and message .. " (for show and convert, --trusted)" or message
end

---@param path string
---@param max_bytes? number
---@return holdall.FileFacts
local function verify(path, max_bytes) return files.verify(path, console.progress("Verifying " .. path), max_bytes) end

---@type table<string, fun(options: table)>
local commands = {}

function commands.audit(options)
  local report = audit(options.file or options.run, options.run ~= nil)
  if options.html then
    local page = require("holdall.audit.html").render(report,
      { title = options.file or options.run, budget = options.max_bytes })
    require("holdall.files.output").write(options.html, function(out) out:string(page) end)
  end
  console.print(options.json and report:json() or require("holdall.audit.text").render(report, { rows = options.top }))
  local bytes = report.file_bytes or report.bytes
  if bytes > (options.max_bytes or math.huge) then
    errors.raise("too_large", "%s takes %s, which is %s over the budget of %s", options.file or "the value",
      wording.size(bytes), wording.size(bytes - options.max_bytes), wording.size(options.max_bytes))
  end
end

function commands.diff(options)
  local before, after = audit(options.before, options.run), audit(options.after, options.run)
  console.progress "Comparing"(0)
  console.print(require("holdall.audit.diff").render(holdall.diff(before, after), options.top))
end

---Only the records that are shown are read.
---@param options table
local function show_records(options)
  local records = holdall.records(options.file, "r", { trusted = options.trusted, tensors = "holdall" })
  local count = records:count()
  for number = 1, math.min(count, options.items) do
    console.print(number .. ": " .. require("holdall.cli.listing").of_value(records:get(number), options))
  end
  console.print((count > options.items and "... " or "") .. wording.count(count, "record") .. " in all")
  records:close()
end

function commands.show(options)
  if files.holds_records(options.file) then return show_records(options) end
  local listing = require "holdall.cli.listing"
  local ok, value, metadata = pcall(load, options.file, options.trusted)
  if ok then
    console.print(listing.of_value(value, options))
    if metadata then console.print("metadata: " .. listing.of_value(metadata, options)) end
  elseif tostring(value):find "^holdall: untrusted:" or tostring(value):find "^holdall: missing:" then
    console.print(listing.of_report(audit(options.file), options))
    console.warn(("Only its objects are shown, as its values cannot be loaded.\n%s"):format(with_hint(value)))
  else
    error(value, 0)
  end
end

function commands.verify(options)
  local found = verify(options.file)
  console.print(("%s: ok (%s, %s; %s)"):format(wording.printable(options.file), found.format, wording.size(found.size),
    found.checksummed and "every checksum matches" or "well formed, but this format has no checksum"))
  if not found.count then return end
  console.print(wording.count(found.count, "record") .. (found.torn == 0 and ""
    or (', and a torn end of %s that was never flushed; mode "a" drops it'):format(wording.size(found.torn))))
end

function commands.convert(options)
  -- Mapping reads no storage, and damage must not pass into a file that looks whole.
  if files.inspect(options.input).checksummed then verify(options.input, options.trusted and math.huge or nil) end
  local value, metadata = load(options.input, options.trusted)
  local progress = console.progress("Writing " .. options.output)
  console.print(require("holdall.cli.conversion").write(options.output, value, metadata, progress, options))
end

function commands.worker(options) require "holdall.pool.redis.service"(options.url, console.warn) end

---A fault of holdall's own keeps its traceback, for the bug report.
---@param raised any
---@return integer status
local function explain(raised)
  if raised == console.BROKEN_PIPE then return BROKEN_PIPE end
  local message = tostring(raised)
  if message:find "interrupted!$" then return INTERRUPTED end
  local is_expected = message:find "^holdall: "
  console.warn(is_expected and with_hint(message) or debug.traceback("holdall: internal error: " .. message, 2))
  return FAILURE
end

---@param words string[] the command's arguments
---@return integer status for the process to exit with
function cli.main(words)
  local options = arguments.parse(words)
  local ok, status = xpcall(commands[options.command], explain, options)
  console.end_progress()
  if ok then return SUCCESS end
  if type(status) == "number" then return status end
  console.warn("holdall: too_large: " .. tostring(status)) -- LuaJIT calls no handler when it is out of memory
  return FAILURE
end

return cli
