-- holdall.decode with trust, by both paths: closures with their cells, environments and globals, and coroutines.
-- Only the seeds' own bytecode is loaded, nothing is run or resumed, and no name leads outside the standard library.

local cdata = require "holdall.codec.cdata"
local core = require "holdall.core"
local equality = require "fuzz.equality"
local errors = require "holdall.errors"
local harness = require "harness"
local holdall = require "holdall"
local host = require "fuzz.host"
local finding = require "holdall.names.finding"
local properties = require "fuzz.properties"
local receiver = require "fuzz.receiver"
local torch_classes = require "holdall.torch.classes"
local values = require "fuzz.values"

local TRUSTED = { trusted = true }

local target = { words = values.WORDS }

local SHARING = [[
  local hooked, first, second, third = ...
  local function both() return first, second end
  local function others() third = both; return third, second, hooked end
  hooked.state = { others, function() fuzz_total = fuzz_scale, fuzz_file; return first end }
  return { both, others, { [both] = setfenv(function() return third, name end, hooked) } }
]]

function target.seeds()
  local list = values.all()
  rawset(_G, "fuzz_file", newproxy())
  rawset(_G, "fuzz_total", 0)
  for _, class in ipairs { {}, receiver.Ring } do
    list[#list + 1] = assert(loadstring(SHARING, "=seed"))(setmetatable({}, class), 1, "two", { 3 })
  end
  list[#list + 1] = { setmetatable({ state = values.functions() }, receiver.Sweep), values.functions() }
  local seeds = values.map(list, holdall.encode)
  seeds[#seeds + 1] = holdall.encode(values.named.counter(), { code = "receiver" })
  return seeds
end

local own_dumps, factory_dump, resolve = {}, core.factory_dump, finding.module

function core.factory_dump(dump)
  own_dumps[dump] = true
  return factory_dump(dump)
end
for _, seed in ipairs(target.seeds()) do holdall.decode(seed, TRUSTED) end

function core.factory_dump(dump)
  local factory, upvalue_count = factory_dump(dump)
  if not own_dumps[dump] then errors.raise("incompatible", "changed bytecode") end
  return factory, upvalue_count
end

local function refuse() errors.raise("missing", "nothing that input names is loaded") end

function finding.module(name, ...) return name == "math" and resolve(name, ...) or refuse() end

finding.export, finding.cell = refuse, refuse

function finding.load() return false end

torch_classes.require_torch, cdata.array, cdata.structs = refuse, refuse, refuse

local function decode(bytes, is_tuned)
  host.use_tuned_path(is_tuned)
  local ok, value = properties.observe(holdall.decode, bytes, TRUSTED)
  host.use_tuned_path(core.tuned)
  return ok, value
end

-- The collector and the encoder each walk the frames that were built.
local function check_frames(value)
  collectgarbage "step"
  local ok, fault = pcall(holdall.audit, value)
  assert(ok or fault:find "^holdall: ", fault)
end

function target.test(mutated)
  local bytes = host.repair_envelope(mutated)
  local ok, value = decode(bytes, core.tuned)
  local portable_ok, portable_value = decode(bytes, false)
  local has_coroutine = not portable_ok and portable_value:find "a coroutine cannot be rebuilt"
  if not has_coroutine then harness.equal(portable_ok, ok, "the portable path's verdict") end
  properties.check_that_verify_agrees(bytes, ok, value)
  if ok and has_coroutine then check_frames(value) end
  if ok and portable_ok then equality.check(value, portable_value, "decoded by the portable path") end
  receiver.check_untouched()
end

return target
