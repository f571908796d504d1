-- The bytecode scanner, and the builder of factories. No dump is ever loaded.

local core = require "holdall.core"
local harness = require "harness"
local host = require "fuzz.host"
local properties = require "fuzz.properties"
local values = require "fuzz.values"

local target = {}

target.words = {
  "\27LJ\2", "\xff\xff\xff\xff\x0f", "\x80\x80\x80\x80\x10", "\x36\0\0\0", "\x37\0\0\0", "\x33\0\0\0",
}

function target.seeds()
  local seeds = {}
  for _, fn in ipairs(values.functions()) do
    seeds[#seeds + 1] = string.dump(fn)
    seeds[#seeds + 1] = string.dump(fn, true)
  end
  return seeds
end

local function check_uses(dump, facts)
  local read, written = core.scan_globals(dump)
  for _, use in ipairs(facts) do
    if use.global then
      assert(read[use.global] or written[use.global], "a global is missing from the sets")
    else
      harness.at_most(use.upvalue + 1, facts.upvalues, "an upvalue's number")
    end
  end
end

local function check_portable_dump(dump, facts)
  local portable = core.portable_dump(dump)
  harness.same(host.scan_bytecode(portable), facts)
  harness.equal(core.portable_dump(portable), portable, "the portable dump of a portable dump")
end

local function check_factory(dump, facts)
  local ok, factory, upvalues = properties.parse(core.factory_dump, dump)
  if not ok then return end
  harness.equal(upvalues, facts.upvalues, "upvalues")
  harness.equal(host.scan_bytecode(factory).prototypes, facts.prototypes + 1, "the factory's prototypes")
  harness.same({ core.scan_globals(factory) }, { core.scan_globals(dump) })
end

function target.test(dump)
  local ok, facts = properties.parse(host.scan_bytecode, dump)
  if not ok then return end
  check_uses(dump, facts)
  check_portable_dump(dump, facts)
  check_factory(dump, facts)
end

return target
