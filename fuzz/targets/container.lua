-- holdall's own file: loaded, mapped and verified.

local harness = require "harness"
local host = require "fuzz.host"
local input = require "holdall.files.input"
local loading = require "fuzz.loading"
local properties = require "fuzz.properties"
local receiver = require "fuzz.receiver"
local scratch = require "fuzz.scratch"
local values = require "fuzz.values"

local target = { words = values.WORDS }

function target.seeds()
  return values.map(values.data(), function(value) return scratch.saved(".holdall", value) end)
end

local function verify(bytes) input.from_string(bytes).file:verify_container() end

function target.test(mutated)
  if mutated:sub(1, 1) ~= "\x89" then return end -- the other formats have targets of their own
  local bytes = host.repair_container(mutated)
  assert(bytes == mutated or not properties.parse(loading.read, mutated), "a wrong size or checksum was accepted")
  local is_verified = properties.parse(verify, bytes)
  local ok, value = loading.test(bytes)
  if ok then
    harness.equal(is_verified, true, "the verdict of verify on a file that loads")
    properties.check_round_trip(value)
    properties.check_that_the_audit_accepts(bytes)
  end
  receiver.check_untouched()
end

return target
