-- The text of a handle, and the shared message that one opens in another process. Both reach only what is made here:
-- fuzz/host/shared_messages.c takes the place of all that would open a file.

local harness = require "harness"
local holdall = require "holdall"
local host = require "fuzz.host"
local properties = require "fuzz.properties"
local receiver = require "fuzz.receiver"
local values = require "fuzz.values"

local shared = holdall.tensor("float32", { 4, 4 }, { shared = true })

local messages = { holdall.share "first", holdall.share("second", { processes = true }), holdall.share "released" }
local handles = values.map(messages, function(message) return message:handle() end)
local value_of = { [handles[1]] = "first", [handles[2]] = "second" }
messages[3]:release()

-- No mutation would guess a random token. So in an input, "$b3" stands for the third field of the second handle.
local fields, templates = {}, {}
for i, handle in ipairs(handles) do
  local count = 0
  templates[i] = handle:gsub("([@.])(%x+)", function(separator, field)
    count = count + 1
    local placeholder = ("$%c%d"):format(("a"):byte() + i - 1, count)
    fields[placeholder] = field
    return separator .. placeholder
  end)
end

local target = { messages = messages } -- a handle lasts only as long as its message

target.words = { "holdall@", ".$a1", ".$a2", ".$a3", ".$b3", ".7fffffff", ".ffffffffffffffff", unpack(values.WORDS) }

function target.seeds()
  local list = values.data()
  list[#list + 1] = { shared, shared:select(2, 2), values.matrix "int16" }
  local seeds = values.map(list, function(value) return host.pack_shared(holdall.share(value)) end)
  for _, template in ipairs(templates) do seeds[#seeds + 1] = template end
  return seeds
end

-- Only the very text of a live handle opens anything, and only with trust.
local function test_text(text)
  harness.contains(select(2, properties.parse(holdall.decode, text)), "holdall: untrusted")
  local ok, value = properties.parse(holdall.decode, text, { trusted = true })
  harness.equal(ok and value or nil, value_of[text], "what the handle opens")
end

local function open_shared(bytes)
  local message = host.unpack_shared(bytes, shared)
  local value = holdall.decode(message, { trusted = false })
  message:release()
  return value
end

function target.test(bytes)
  if bytes:find "^holdall@" then return test_text((bytes:gsub("%$%l%d", fields))) end
  local ok, value = properties.parse(open_shared, bytes)
  if ok then properties.check_round_trip(value) end
  receiver.check_untouched()
end

return target
