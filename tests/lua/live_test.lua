local harness = require "harness"
local holdall = require "holdall"
local test, equal, same, contains = harness.test, harness.equal, harness.same, harness.contains

local function bytes(count) return holdall.tensor("uint8", { count }) end

local function settle()
  for _ = 1, 4 do collectgarbage() end
end

-- Each test gives its storages a size of their own.
local function find(size)
  for _, storage in ipairs(holdall.census().storages) do
    if storage.bytes == size then return storage end
  end
end

local function without_collector(body)
  collectgarbage "stop"
  local ok, fault = pcall(body)
  collectgarbage "restart"
  assert(ok, fault)
end

local function next_line() return "live_test.lua:" .. debug.getinfo(2, "l").currentline + 1 end

test("a_census_counts_each_storage_once_and_names_its_line_and_holder", function()
  settle()
  local line = next_line()
  _G.batch = { rows = bytes(1001) }
  _G.batch.more = { _G.batch.rows:narrow(1, 1, 10), bytes(24) }
  local census = holdall.census()
  _G.batch = nil
  same({ census.count, census.bytes, #census.storages }, { 2, 1025, 2 })
  local storage = census.storages[1]
  same({ storage.bytes, storage.state, storage.path, storage.kind }, { 1001, "reachable", "_G.batch.rows", "private" })
  equal(storage.outside, false)
  contains(storage.source, line)
  contains(tostring(census), "1.0 KiB in 2 storages", "Reachable from Lua", "held by _G.batch.rows", line, "to nil")
end)

test("garbage_is_waiting_for_the_collector_and_a_census_leaves_it_there", function()
  without_collector(function()
    (function() holdall.share({ bytes(1002):narrow(1, 1, 5) }) end)()
    equal(find(1002).state, "waiting")
    equal(find(1002).path, nil)
    contains(tostring(holdall.census()), "Waiting for the collector", "collectgarbage()")
    equal(collectgarbage "isrunning", false)
  end)
  settle()
  equal(find(1002), nil)
  equal(collectgarbage "isrunning", true)
end)

test("what_an_earlier_statement_left_on_the_stack_is_no_holder", function()
  without_collector(function()
    do local _, _ = 1, bytes(1015) end
    local census = assert(holdall.census())
    equal(census.storages[1].state, "waiting")
  end)
end)

test("a_once_handle_holds_a_storage_outside_lua_even_beside_garbage", function()
  local handle
  without_collector(function()
    handle = (function() return holdall.share(bytes(1003)):handle { once = true } end)()
    equal(find(1003).state, "outside")
  end)
  settle()
  equal(find(1003).state, "outside")
  contains(tostring(holdall.census()), "Held outside Lua", "`once` handle")
  local tensor = holdall.decode(handle, { trusted = true })
  settle()
  same({ find(1003).state, find(1003).outside }, { "reachable", false })
  tensor:release()
  equal(find(1003), nil)
end)

test("a_storage_can_be_both_reachable_and_held_outside", function()
  local tensor = bytes(1004)
  local handle = holdall.share(tensor):handle { once = true }
  same({ find(1004).state, find(1004).outside }, { "reachable", true })
  contains(tostring(holdall.why(tensor)), "held outside Lua")
  holdall.decode(handle, { trusted = true })
  equal(holdall.why(tensor).outside, false)
end)

test("what_a_worker_keeps_is_outside_and_a_finished_future_is_a_holder", function()
  local pool = holdall.pool { workers = 1 }
  pool:submit(function() _G.kept = holdall.tensor("uint8", { 1005 }) end):wait()
  equal(find(1005).state, "outside")
  _G.future = pool:submit(function() return holdall.tensor("uint8", { 1006 }) end)
  pool:submit(function() end):wait()
  equal(find(1006).state, "reachable")
  contains(find(1006).path, "_G.future")
  pool:close()
  without_collector(function()
    _G.future = nil
    equal(find(1006).state, "waiting")
  end)
end)

test("messages_and_data_pointers_are_holders", function()
  _G.held = { message = holdall.share { bytes(1007) }, pointer = bytes(1008):data() }
  settle()
  equal(find(1007).path, "_G.held.message")
  equal(find(1008).path, "_G.held.pointer -> data() pointer's tensor")
  without_collector(function()
    _G.held = nil
    same({ find(1007).state, find(1008).state }, { "waiting", "waiting" })
  end)
end)

test("the_copy_for_other_processes_belongs_to_its_message", function()
  settle()
  _G.message = holdall.share(bytes(1016), { processes = true })
  local census = holdall.census()
  _G.message:release()
  _G.message = nil
  equal(census.count, 2)
  for _, storage in ipairs(census.storages) do same({ storage.path, storage.outside }, { "_G.message", false }) end
end)

test("holders_can_be_surveyed_while_their_finalizers_run", function()
  local holdings, kept = require "holdall.live.holdings", bytes(1017)
  local id = find(1017).id
  for _ = 1, 20 do
    local is_finalizing = false
    without_collector(function()
      for _ = 1, 100 do holdall.share { bytes(1), bytes(2), bytes(3) } end
      getmetatable(newproxy(true)).__gc = function() is_finalizing = true end
    end)
    repeat collectgarbage("step", 0) until is_finalizing
    equal(holdings.count_references()[id], 1)
  end
  kept:release()
end)

test("a_census_folds_like_storages", function()
  settle()
  _G.rows = {}
  for index = 1, 2000 do _G.rows[index] = bytes(512) end
  local text = tostring(holdall.census())
  _G.rows = nil
  contains(text, "1000.0 KiB  2,000 storages made at", "held by _G.rows[*]")
  harness.at_most(select(2, text:gsub("\n", "")), 8, "the count of lines")
end)

test("results_keep_nothing_alive", function()
  _G.subject = bytes(1009)
  local results = { holdall.census(), holdall.why(_G.subject) }
  _G.subject = nil
  collectgarbage()
  equal(find(1009), nil)
  equal(results[2][1], "_G.subject")
end)

test("leaks_is_empty_for_work_that_cleans_up", function()
  local older = bytes(1)
  local leaks = holdall.leaks(function()
    local message = holdall.share { bytes(5), older:narrow(1, 1, 1) }
    return message, bytes(6):data()
  end)
  equal(next(leaks), nil)
  equal(tostring(leaks), "no leaks")
end)

test("leaks_lists_what_stays_with_its_holder", function()
  local cache = {}
  local leaks = holdall.leaks(function()
    cache.kept = bytes(1010)
    bytes(1011)
  end)
  same({ #leaks, leaks[1].bytes, leaks[1].state }, { 1, cache.kept:count(), "reachable" })
  contains(leaks[1].path, "local cache.kept in ")
  contains(tostring(leaks), "leaked 1010 B in 1 storage", "local cache.kept")
end)

test("leaks_waits_for_a_chain_of_finalizers", function()
  local waiting = {}
  equal(#holdall.leaks(function()
    local value = bytes(1012)
    for link = 1, 6 do
      waiting[link], value = value, newproxy(true)
      getmetatable(value).__gc = function() waiting[link] = nil end
    end
  end), 0)
  equal(next(waiting), nil)
end)

test("leaks_does_not_count_what_only_its_own_argument_holds", function()
  equal(#holdall.leaks((function()
    local own = {}
    return function() own[#own + 1] = bytes(1013) end
  end)()), 0)
end)

test("leaks_leaves_a_stopped_collector_stopped_and_passes_errors_on", function()
  without_collector(function()
    equal(#holdall.leaks(function() bytes(1014) end), 0)
    equal(collectgarbage "isrunning", false)
  end)
  harness.raises(function() holdall.leaks(function() error "its own fault" end) end, "its own fault")
  harness.raises(function() holdall.leaks(5) end, "bad argument #1 to 'leaks' (function expected, got number)")
end)

test("reachable_agrees_with_the_collector_on_random_heaps", function()
  local MODES = { {}, {}, {}, { __mode = "k" }, { __mode = "v" }, { __mode = "kv" } }
  local function build(random)
    local nodes = {}
    for index = 1, 24 do nodes[index] = setmetatable({}, MODES[random(#MODES)]) end
    for index = 1, 24 do nodes[random(24)][random() < 0.5 and nodes[random(24)] or -index] = bytes(2000 + index) end
    for link = 1, 36 do
      local target = nodes[random(24)]
      nodes[random(24)][random() < 0.5 and nodes[random(24)] or link] = random() < 0.8 and target
        or function() return target end
    end
    _G.heap = { nodes[1], nodes[2] }
  end
  jit.off(build, true)
  local function sizes(wanted)
    local set = {}
    for _, storage in ipairs(holdall.census().storages) do
      if storage.bytes > 2000 and (not wanted or storage.state == wanted) then set[storage.bytes] = true end
    end
    return set
  end
  local survivors = 0
  for seed = 1, 40 do
    without_collector(function()
      coroutine.wrap(build)(harness.generator(seed))
      local predicted = sizes "reachable"
      for _ = 1, 24 do collectgarbage() end
      same(predicted, sizes())
      for _ in pairs(predicted) do survivors = survivors + 1 end
      _G.heap = nil
      for _ = 1, 24 do collectgarbage() end
    end)
  end
  assert(survivors > 40 and survivors < 40 * 20, "the heaps are too uniform to prove anything")
end)

test("a_census_can_first_be_asked_for_in_a_finalizer", function()
  equal(harness.run_lua [[
    local holdall = require "holdall"
    kept = holdall.tensor("uint8", { 10 })
    getmetatable(newproxy(true)).__gc = function() print(holdall.census().storages[1].path) end
    collectgarbage()
  ]], "_G.kept\n")
end)

test("a_census_and_its_diff_name_a_cache_that_holds_no_tensor", function()
  local output = harness.run_lua [[
    local holdall = require "holdall"
    local text = ("same"):rep(1000)
    app = { cache = {}, repeated = {}, listeners = {} }
    local before = holdall.census()
    for i = 1, 4096 do
      local reply = ("%08d"):format(i):rep(64)
      app.cache["key" .. i], app.repeated[i] = { body = ("%08d"):format(i):rep(256) }, text
      app.listeners[i] = function() return reply end
    end
    local after = holdall.census()
    print(#after.lua_bulk, after.lua_bulk[1].path, math.floor(after.lua_bulk[1].bytes / 2 ^ 20))
    print(after)
    print(holdall.diff(before, after))
  ]]
  contains(output, "2\t_G.app.cache\t8\n", "Lua's own heap: ", " MiB  _G.app.listeners\n", "Storages: 0 B -> 0 B",
    "_G.app.cache  (new; Lua's own memory")
end)

test("an_ffi_array_weighs_its_bytes_and_a_type_or_a_reference_does_not", function()
  equal(harness.run_lua [[
    local ffi = require "ffi"
    pixels = ffi.new("struct { char all[3145728]; }")
    others = { pixels.all, ffi.typeof "char[?]", ffi.typeof "char[9999999]", 1LL, ffi.cast("void *", 8) }
    for _, part in ipairs(require("holdall").census().lua_bulk) do print(part.path, math.floor(part.bytes / 1024)) end
  ]], "_G.pixels\t3072\n")
end)

test("the_links_of_a_list_fold_into_one_row", function()
  contains(harness.run_lua [[
    local holdall = require "holdall"
    for _ = 1, 102 do list = { next = list, data = holdall.tensor("uint8", { 1024 }) } end
    print(holdall.census())
  ]], "100 storages made at", "held by _G.list.next ... .data\n")
end)
