-- holdall.decode on an untrusted string, by the tuned path and by the portable one.

local colliding_numbers = require "colliding_numbers"
local core = require "holdall.core"
local equality = require "fuzz.equality"
local harness = require "harness"
local holdall = require "holdall"
local host = require "fuzz.host"
local properties = require "fuzz.properties"
local receiver = require "fuzz.receiver"
local values = require "fuzz.values"

local target = { words = values.WORDS }

function target.seeds()
  local list, colliding = values.all(), {}
  for _, number in ipairs(colliding_numbers(300)) do colliding[number] = true end
  list[#list + 1] = colliding
  return values.map(list, holdall.encode)
end

local function decode_portably(bytes)
  host.use_tuned_path(false)
  local ok, value = properties.parse(holdall.decode, bytes)
  if ok then properties.check_round_trip(value) end
  host.use_tuned_path(core.tuned)
  return ok, value
end

local function check_limits(bytes, value)
  local ok, result = properties.parse(holdall.decode, bytes, { max_depth = 1 + #bytes % 8, max_bytes = 16 * #bytes })
  if not ok then return harness.contains(result, "holdall: too_large") end
  equality.check(value, result, "decoded under limits")
end

function target.test(mutated)
  local bytes = host.repair_envelope(mutated)
  assert(bytes == mutated or not properties.parse(holdall.decode, mutated), "a wrong length or checksum was accepted")
  local ok, value = properties.parse(holdall.decode, bytes)
  local portable_ok, portable_value = decode_portably(bytes)
  harness.equal(portable_ok, ok, "the portable path's verdict")
  properties.check_that_verify_agrees(bytes, ok, value)
  if ok then
    equality.check(value, portable_value, "decoded by the portable path")
    properties.check_round_trip(value)
    check_limits(bytes, value)
  end
  receiver.check_untouched()
end

return target
