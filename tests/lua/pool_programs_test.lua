-- A job computes what it would where it was submitted: its classes, its globals and its owner's modules.

local harness = require "harness"
local transit = require "transit"

local function test(name, source)
  harness.test(name, function()
    transit.send([[
      local pool = holdall.pool { workers = 1 }
      local function run(...) return pool:submit(...):wait() end
    ]] .. source .. " return nil")
  end)
end

local VECTOR = [[
  local Vector = { unit = 1 } Vector.__index = Vector
  function Vector.__lt(a, b) return a.x < b.x end
  local function vector(x) return setmetatable({ x = x }, Vector) end
]]

test("results_have_the_owners_class", VECTOR .. [[
  local list = holdall.pool { workers = 2 }:map(vector, { 3, 1, 2, 5, 4 })
  table.sort(list)
  for i, item in ipairs(list) do assert(item.x == i and getmetatable(item) == Vector) end]])

test("a_worker_keeps_one_class_up_to_date", VECTOR .. [[
  run(function() KEPT = vector(1) end)
  Vector.unit, Vector.__lt = 2, nil
  harness.same({ run(function() return getmetatable(KEPT) == Vector, KEPT.unit, KEPT.__lt end) }, { true, 2 })]])

test("a_class_that_a_job_defined_stays_one_too", [[
  local function make() Made = Made or { __tostring = function() return "made" end } return setmetatable({}, Made) end
  local first, second = run(make), run(make)
  equal(getmetatable(first), getmetatable(second))
  equal(run(function() return getmetatable(first) == Made end), true)]])

test("a_metatable_that_holds_one_objects_state_comes_back_with_it", [[
  local count, fields, own = 0, { hp = 1, heal = function() end }, { n = 1, __tostring = function() return "own" end }
  local counter = setmetatable({}, { __call = function() count = count + 1 return count end })
  local proxy = setmetatable({}, { __index = fields, __newindex = fields })
  setmetatable(own, own)
  local a, b, c = run(function() counter() proxy.hp, own.n = 7, 2 return counter, proxy, own end)
  harness.same({ a(), b.hp, c.n }, { 2, 7, 2 })]])

test("a_scripts_class_may_keep_private_fields_in_a_weak_table", [[
  local Safe, codes = {}, setmetatable({}, { __mode = "k" }) Safe.__index = Safe
  function Safe.new(code) local self = setmetatable({}, Safe) codes[self] = code return self end
  function Safe:code() return codes[self] end
  equal(run(Safe.new, 4):code(), 4)]])

test("a_script_may_replace_a_function_of_a_module_that_it_preloads", [[
  package.preload.inline = function() return { f = function() return 1 end, g = function() end } end
  local inline = require "inline"
  function inline.f() return 2 end
  equal(run(inline.f), 2)]])

test("a_pool_in_a_job_finds_the_first_owners_modules", [[
  package.preload.bundled = loadstring "return { f = function() return 7 end }"
  require "bundled"
  equal(run(function()
    return holdall.pool { workers = 1 }:submit(function() return require("bundled").f() end):wait()
  end), 7)]])

test("what_a_library_keeps_for_an_instance_travels_with_it", transit.modules { secret = [[
  local Secret, words = {}, setmetatable({}, { __mode = "k" }) Secret.__index = Secret
  function Secret.new(word) local self = setmetatable({}, Secret) words[self] = word return self end
  function Secret:tell() return words[self] end
  return Secret]] } .. [[
  local Secret = require "secret"
  equal(run(function(s) return Secret.new(s:tell() .. "!") end, Secret.new "hush"):tell(), "hush!")]])

test("a_job_its_modules_and_its_chunks_see_the_same_globals", transit.modules {
  dial = "return { get = function() return GAIN end, set = function(n) GAIN = n end }" } .. [[
  local dial = require "dial"
  GAIN = 1
  harness.same({ run(function()
    local seen = { dial.get() }
    dial.set(2) seen[2] = GAIN
    _G.GAIN = 3 seen[3] = GAIN
    loadstring "GAIN = GAIN + 1" () seen[4] = _G.GAIN
    return unpack(seen)
  end) }, { 1, 2, 3, 4 })
  equal(GAIN, 1)]])

test("what_a_job_assigns_stays_until_the_owners_value_changes", [[
  local function count() SEEN = SEEN or {} SEEN[#SEEN + 1] = true return #SEEN end
  harness.same({ run(count), run(count) }, { 1, 2 })
  SEEN = { 1, 2, 3, 4 }
  harness.same({ run(count), run(count) }, { 5, 6 })
  SEEN[4] = nil
  equal(run(count), 4)
  SEEN = nil
  equal(run(count), 1)]])

test("a_global_that_jobs_only_read_is_fresh_in_each", [[
  STATS = { n = 0 }
  local function count() STATS.n = STATS.n + 1 return STATS.n end
  harness.same({ run(count), run(count) }, { 1, 1 })]])

test("a_replaced_builtin_is_back_once_the_owner_has_it_back", [[
  local function job() return tonumber "5" end
  local original = tonumber
  tonumber = function() return "mine" end
  local first = run(job)
  tonumber = original
  harness.same({ first, run(job) }, { "mine", 5 })]])

test("a_maps_globals_are_its_own_between_other_jobs", [[
  SCALE = 2
  local results = pool:imap(function(x) return SCALE * x end, { 1, 2, 3, 4 }, { prefetch = 1 })
  for i, result in results do
    equal(result, 2 * i)
    SCALE = 10 * i
    equal(run(function() return SCALE end), 10 * i)
  end]])

test("what_init_defined_or_brought_is_the_workers", [[
  BASE, MODE = holdall.totensor { 5 }, "owner's"
  pool = holdall.pool { workers = 1, init = function() MODE = "worker's" function base() return BASE:get(1) end end }
  run(function() return BASE:get(1) end)
  harness.same({ run(function() return MODE, base() end) }, { "worker's", 5 })]])

test("a_worker_lets_go_of_a_tensor_in_a_global", [[
  BIG = holdall.tensor("uint8", { 1000 })
  run(function() return BIG:get(1) end)
  BIG:release()
  equal(run(function() return rawget(_G, "B" .. "IG") end), nil)]])

test("an_environment_may_fall_back_on_globals", [[
  SCALE, function_of = 6, function() return OFFSET end
  OFFSET = 1
  local job = setfenv(function() return SCALE * k + function_of() end, setmetatable({ k = 7 }, { __index = _G }))
  equal(run(job), 43)]])

test("a_worker_finds_modules_however_the_owner_did", [[
  package.preload.preloaded = loadstring "return { f = function() return 1 end }"
  table.insert(package.loaders, 1, function(name)
    return name == "packed" and loadstring "return { f = function() return require('preloaded').f() + 1 end }" or nil
  end)
  package.loaded.made = { f = function() return 3 end }
  local path = package.path ]] .. transit.modules { passing = "return { f = function() return 4 end }" } .. [[
  require "passing"
  package.path = path ]] .. transit.modules { late = "return { f = function() return 5 end }" } .. [[
  local list = { require "preloaded", require "packed", require "made", require "passing", require "late" }
  harness.same(pool:map(function(module) return module.f() end, list), { 1, 2, 3, 4, 5 })
  equal(run(function() return require("packed").f() end), 2)]])

harness.test("a_host_may_wrap_require_before_holdall_loads", function()
  harness.equal(harness.run_lua [[
    local plain, resource = require, io.tmpfile()
    function require(name) return resource and plain(name) end
    io.write(require("holdall").pool { workers = 1 }:submit(function() return require("bit").bor(1, 2) end):wait())
  ]], "3")
end)

test("a_worker_does_not_miscompile_pairs_and_keeps_its_compiler", [[
  harness.same({ run(function()
    local traces = 0
    jit.attach(function(event) traces = traces + (event == "stop" and 1 or 0) end, "trace")
    local is_present = require("holdall.pool.pairs_fault").is_present()
    for _ = 1, 1000 do math.abs(traces) end
    return is_present, traces > 0
  end) }, { false, true })]])
