-- holdall's own file: loaded, mapped and verified.

local host = require "fuzz.host"
local loading = require "fuzz.loading"
local properties = require "fuzz.properties"
local receiver = require "fuzz.receiver"
local scratch = require "fuzz.scratch"
local values = require "fuzz.values"

local target = { words = values.WORDS }

function target.seeds()
  return values.map(values.data(), function(value) return scratch.saved(".holdall", value) end)
end

function target.test(mutated)
  if mutated:sub(1, 1) ~= "\x89" then return end -- the other formats have targets of their own
  local bytes = host.repair_container(mutated)
  assert(bytes == mutated or not properties.parse(loading.read, mutated), "a wrong size or checksum was accepted")
  local ok, value = loading.test(bytes)
  properties.check_that_verify_agrees(bytes, ok, value)
  if ok then properties.check_round_trip(value) end
  receiver.check_untouched()
end

return target
