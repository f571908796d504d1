-- What must hold of every parser, whatever its input. Each function raises if a promise is broken.

local core = require "holdall.core"
local equality = require "fuzz.equality"
local harness = require "harness"
local holdall = require "holdall"
local host = require "fuzz.host"
local input = require "holdall.files.input"

local properties = {}

local REFUSALS = {
  corrupt = true, untrusted = true, missing = true, incompatible = true, too_large = true, expired = true,
}

-- Text that reaches a terminal must not carry the input's control characters there.
function properties.check_printable(text)
  if text:find "[%z\1-\9\11-\31\127]" then error(("a control character in %q"):format(text)) end
end

local function check_outcome(ok, ...)
  if ok then return true, ... end
  local code = type(...) == "string" and (...):match "^holdall: ([%l_]+): "
  if not REFUSALS[code] then error("an error that is not one of holdall's refusals: " .. tostring((...))) end
  properties.check_printable(...)
  return false, ...
end

-- Calls `parse(bytes, ...)` with its Lua lines counted as coverage, and returns what pcall would.
-- It may fail only with one of holdall's errors for bad input.
function properties.observe(parse, bytes, ...) return check_outcome(select(2, host.observe(parse, bytes, ...))) end

local function check_memory(bound, storage_bytes_before, peak, ...)
  harness.at_most(peak, bound, "the peak of memory")
  harness.at_most(select(2, host.storages()) - storage_bytes_before, bound, "the size of the storages")
  return check_outcome(...)
end

-- The same, for a parser that promises to take at most 128 times its input plus 1 MiB.
function properties.parse(parse, bytes, ...)
  return check_memory(128 * #bytes + 2 ^ 20, select(2, host.storages()), host.observe(parse, bytes, ...))
end

-- Input can build two things that the encoder refuses by design: a cycle through a `restore` hook, and an object that
-- is its own state.
local function blames_hooks(fault)
  return fault:find "^holdall: unsendable: .*`create` and `fill`" or fault:find "`save` hook returns the object itself"
end

-- A value that was read can be encoded, and decodes to the same.
function properties.check_round_trip(value)
  local ok, bytes = pcall(holdall.encode, value)
  if not ok and blames_hooks(bytes) then return end
  assert(ok, bytes)
  equality.check(value, holdall.decode(bytes), "encoded and decoded again")
end

local function verify(bytes)
  local file = input.from_string(bytes).file
  if file:format() == "container" then file:verify_container() end
  local message = file:message(file:format() == "container", math.huge)
  local ok, fault = pcall(core.verify_graph, message)
  message:release()
  return ok or error(fault, 0)
end

-- What loads verifies, and what is corrupt does not. Any other refusal may have come before the fault.
function properties.check_that_verify_agrees(bytes, loads, fault)
  local verifies, complaint = properties.observe(verify, bytes)
  if loads and not verifies then error("verify refuses what loads: " .. complaint) end
  if not loads and verifies and fault:find "^holdall: corrupt" then error("verify passes " .. fault) end
end

return properties
