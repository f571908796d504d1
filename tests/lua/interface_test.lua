-- The public names are the same at run time, in the definitions for editors, and in the reference.

local harness = require "harness"
local holdall = require "holdall"
local test, equal = harness.test, harness.equal

local DEFINITIONS = harness.shell "cat types/holdall.lua types/holdall/*.lua"
local REFERENCE = harness.read_file "docs/reference.md"

local function listed(set)
  local names = {}
  for name in pairs(set) do names[#names + 1] = name end
  table.sort(names)
  assert(#names > 0, "no names were found")
  return table.concat(names, " ")
end

local function matches(text, pattern, set)
  set = set or {}
  for name in text:gmatch(pattern) do set[name] = true end
  return set
end

-- A class's fields and functions, with those that it inherits.
local function defined(class)
  local heading = "\n%-%-%-@class " .. class:gsub("%.", "%%.")
  local block = assert((DEFINITIONS .. "\n"):match(heading .. "([:\n].-\n)\n"), class .. " is not defined")
  local parent, variable = block:match "^: (holdall[%w.]+)", block:match "\nlocal (%w+) = {}"
  local names = matches(block, "@field ([%w_]+)", parent and defined(parent))
  return variable and matches(DEFINITIONS, "\nfunction " .. variable .. "[.:]([%w_]+)", names) or names
end

local function documented(class)
  if class == "holdall" then return matches(REFERENCE, "\n| %[?`holdall%.([%w_]+)[(`][^%]\n][^\n]*") end
  local label = class:match "^holdall%.(%u%w+)$" or class:gsub("%.", "%%.")
  return matches(assert(REFERENCE:match("\n| %[`" .. label .. "`%][^|]*|([^\n]*)"), "no row"), "`([%w_]+)`")
end

local function keys_of(...)
  local names = {}
  for _, holder in ipairs { ... } do
    for name in pairs(holder) do names[name] = true end
  end
  return names
end

-- The table of methods is an object's __index, or an upvalue of that.
local function methods_of(object)
  local index = debug.getmetatable(object).__index
  return type(index) == "table" and index or select(2, debug.getupvalue(index, 1))
end

local tensor, pool = holdall.tensor("int8", { 1 }), holdall.pool { workers = 1 }
local path = harness.temporary_path()
holdall.save(path, tensor)
local report = holdall.audit(tensor, { max_bytes = 100 })
local snapshot = holdall.snapshot {}
local diff = holdall.diff(snapshot, snapshot)
assert(report.objects and snapshot.objects and diff.changes, "they are built when first read")

local AT_RUN_TIME = {
  { "holdall", holdall, { msgpack = holdall.msgpack } },
  { "holdall.msgpack", require "holdall.msgpack" },
  { "holdall.ffi", require "holdall.ffi" },
  { "holdall.torch", require "holdall.torch" },
  { "holdall.Tensor", methods_of(tensor) },
  { "holdall.Storage", methods_of(tensor:storage()) },
  { "holdall.Message", methods_of(holdall.share(1)) },
  { "holdall.Pool", methods_of(pool) },
  { "holdall.Future", methods_of(pool:submit(type, 1)) },
  { "holdall.Worker", methods_of(pool:worker(1)) },
  { "holdall.Channel", methods_of(holdall.channel()) },
  { "holdall.Appender", methods_of(holdall.appender(harness.temporary_path(), "int8", { 1 })) },
  { "holdall.Records", methods_of(holdall.records(harness.temporary_path(), "w")) },
  { "holdall.Report", methods_of(report), report, holdall.audit_file(path) },
  { "holdall.Census", holdall.census() },
  { "holdall.Diff", diff },
  { "holdall.Snapshot", methods_of(snapshot), snapshot },
}

for _, entry in ipairs(AT_RUN_TIME) do
  local class, names = entry[1], listed(keys_of(unpack(entry, 2)))
  test("the_definitions_have_exactly_the_names_of " .. class, function() equal(listed(defined(class)), names) end)
  test("the_reference_has_exactly_the_names_of " .. class, function() equal(listed(documented(class)), names) end)
end

local function nothing() end

local TAKERS_OF_OPTIONS = {
  EncodeOptions = function(options) holdall.encode(1, options) end,
  ShareOptions = function(options) holdall.share(1, options) end,
  DecodeOptions = function(options) holdall.decode("", options) end,
  HandleOptions = function(options) holdall.share(1):handle(options) end,
  Hooks = function(options) holdall.register("name", {}, options) end,
  TensorOptions = function(options) holdall.tensor("int8", {}, options) end,
  PoolOptions = holdall.pool,
  ImapOptions = function(options) pool:imap(nothing, {}, options) end,
  CloseOptions = function(options) pool:close(options) end,
  ChannelOptions = holdall.channel,
  SaveOptions = function(options) holdall.save(path, 1, options) end,
  LoadOptions = function(options) holdall.load(path, options) end,
  DlpackOptions = function(options) require("holdall.ffi").to_dlpack(tensor, options) end,
  InstallOptions = require("holdall.torch").install,
}

test("each_call_knows_exactly_the_options_that_are_defined_for_it", function()
  local candidates, fits_no_option = matches(DEFINITIONS, "@field ([%w_]+)"), coroutine.create(nothing)
  for class, take in pairs(TAKERS_OF_OPTIONS) do
    local known = {}
    for name in pairs(candidates) do
      local fault = harness.raises(function() take { [name] = fits_no_option } end, "'" .. name .. "'")
      known[name] = not fault:find "unknown option" or nil
    end
    equal(listed(defined("holdall." .. class)), listed(known), class)
  end
end)

test("the_error_codes_are_the_same_in_the_header_the_definitions_and_the_reference", function()
  local statuses = harness.read_file("include/holdall.h"):match "enum holdall_status {(.-)}"
  local codes = matches(statuses:lower(), "\n +holdall_([%l_]+)")
  codes.ok, codes.invalid, codes.no_memory = nil, nil, nil -- in Lua the last two are an argument error and too_large
  equal(listed(matches(DEFINITIONS:match "@alias holdall%.ErrorCode(.-)\n\n", '| "([%l_]+)"')), listed(codes))
  equal(listed(matches(REFERENCE:match "\n## Errors(.-)\n```", "\n| `([%l_]+)`")), listed(codes))
end)

pool:close()
