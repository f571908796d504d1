-- Code that runs in the middle of a walk or a decode: hooks, finalizers and debug hooks.

local harness = require "harness"
local holdall = require "holdall"
local random_graph = require "random_graph"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

-- LuaJIT itself loops or crashes when finalizers that never pause, or that raise, meet compiled code.
jit.off()

local TRUSTED = { trusted = true }

local function round_trip(value, options) return holdall.decode(holdall.encode(value, options), TRUSTED) end

local function do_nothing() end

local Box, on_save, on_restore = {}, do_nothing, do_nothing
local function box(held) return setmetatable({ held = held }, Box) end
holdall.register("box", Box, {
  save = function(object) return on_save() or { object.held } end,
  restore = function(state) return on_restore() or box(state[1]) end,
})

local function with_hooks(save, restore, body)
  on_save, on_restore = save or do_nothing, restore or do_nothing
  local ok, fault = pcall(body)
  on_save, on_restore = do_nothing, do_nothing
  assert(ok, fault)
end

-- Each runs `body`, and calls `intrude` as often as it can meanwhile.
local intruders = {}

function intruders.finalizer(intrude, body)
  local model, is_over = newproxy(true), false
  getmetatable(model).__gc = function()
    if is_over then return end
    newproxy(model)
    intrude()
  end
  newproxy(model)
  local pause, multiplier = collectgarbage("setpause", 0), collectgarbage("setstepmul", 0)
  collectgarbage "step"
  local ok, result = pcall(body)
  is_over = true
  collectgarbage("setpause", pause)
  collectgarbage("setstepmul", multiplier)
  return ok and result or error(result, 0)
end

function intruders.debug_hook(intrude, body)
  debug.sethook(function() intrude() end, "c")
  local ok, result = pcall(body)
  debug.sethook()
  return ok and result or error(result, 0)
end

local function collect_and_reuse_the_memory()
  collectgarbage()
  for i = 1, 50 do do_nothing { { i }, "garbage " .. i } end
end

local function storage_count()
  collectgarbage()
  collectgarbage()
  return holdall.census().count
end

local function collector_works()
  local watched = setmetatable({ {} }, { __mode = "v" })
  for i = 1, 1e5 do
    if not watched[1] then return true end
    do_nothing(("x"):rep(1000) .. i)
  end
end

local function sample()
  local tensor = holdall.totensor { 1, 2, 3 }
  return { box "first", { key = { "deep" } }, tensor, read = function() return tensor:get(3) end, box { "last" } },
    tensor
end

local function check_sample(copy)
  same({ copy[1], copy[2], copy[3]:totable(), copy.read(), copy[4] },
    { { held = "first" }, { key = { "deep" } }, { 1, 2, 3 }, 3, { held = { "last" } } })
end

-- Calls `attempt(intrude)` with an `intrude` that runs `action` at its first call, then at its second, and so on.
local function at_each_moment(action, attempt)
  for moment = 1, math.huge do
    local calls = 0
    attempt(function()
      calls = calls + 1
      if calls == moment then action() end
    end)
    if calls < moment then return assert(moment > 3, "nothing intruded") end
  end
end

test("a_hook_that_yields_is_an_error_and_harms_nothing", function()
  for _, hooks in ipairs { { coroutine.yield, nil }, { nil, coroutine.yield } } do
    with_hooks(hooks[1], hooks[2],
      function() raises(coroutine.wrap(function() round_trip((sample())) end), "yield") end)
    check_sample(round_trip((sample())))
    assert(collector_works())
  end
end)

test("a_hook_may_use_holdall_from_a_coroutine_and_fail_there", function()
  local function fail_elsewhere()
    assert(not coroutine.resume(coroutine.create(holdall.encode), { { 1 }, newproxy() }))
    same(coroutine.wrap(round_trip) { { 1 } }, { { 1 } })
  end
  with_hooks(fail_elsewhere, fail_elsewhere, function() check_sample(round_trip((sample()))) end)
end)

test("a_hook_that_calls_holdall_without_end_is_an_error", function()
  local output, code = harness.run_lua [[
    local holdall, class = require "holdall", {}
    holdall.register("endless", class, { save = holdall.encode, restore = print })
    local ok, fault = pcall(holdall.encode, setmetatable({}, class))
    io.write(tostring(ok), " ", holdall.decode(holdall.encode { "usable" })[1], " ", fault)]]
  harness.contains(output, "false usable holdall: too_large: ", "200 deep")
  equal(code, 0)
end)

test("a_hook_that_stops_the_collector_finds_it_stopped_afterwards", function()
  local bytes = holdall.encode { { 1 }, box(1), { 2 } }
  with_hooks(nil, function() collectgarbage "stop" end, function() holdall.decode(bytes) end)
  local is_running = collectgarbage "isrunning"
  collectgarbage "restart"
  equal(is_running, false)
end)

test("a_hook_may_release_the_message_that_is_being_decoded", function()
  local before = storage_count()
  local function decode_once()
    local value, tensor = sample()
    local message = holdall.share(value)
    tensor:release()
    with_hooks(nil, function() return message:release(), collect_and_reuse_the_memory() end, function()
      check_sample(holdall.decode(message))
    end)
  end
  decode_once()
  equal(storage_count(), before)
end)

test("a_tensor_that_a_hook_releases_is_sent_whole_or_refused", function()
  local early, late = holdall.totensor { 1, 2 }, holdall.totensor { 3, 4 }
  with_hooks(function() early:release() end, nil,
    function() same(round_trip({ early, box() })[1]:totable(), { 1, 2 }) end)
  with_hooks(function() late:release() end, nil, function()
    raises(function() holdall.encode { box(), late } end, "holdall: unsendable: ", "a released tensor", "value[2]")
  end)
end)

for name, during in pairs(intruders) do
  test("a_" .. name .. "_may_collect_and_use_holdall", function()
    local intrusions, inner = 0, sample()
    local function intrude()
      intrusions = intrusions + 1
      if intrusions % 7 == 0 then check_sample(round_trip(inner)) end
      if name == "debug_hook" and intrusions % 5 == 0 then collect_and_reuse_the_memory() end
    end
    for seed = 1, 12 do
      local graph = random_graph.make(seed)
      random_graph.assert_same(graph, during(intrude, function() return round_trip(graph) end))
    end
    assert(intrusions > 20 and collector_works())
  end)

  test("a_" .. name .. "_may_empty_the_tables_that_are_being_walked", function()
    local rows
    local function empty()
      for key, row in pairs(rows) do rows[key], row.name, row.box = nil, nil, nil end
      if name == "debug_hook" then collect_and_reuse_the_memory() end
    end
    at_each_moment(empty, function(intrude)
      rows = {}
      for i = 1, 4 do rows["row " .. i] = { name = { "row " .. i }, box = box("row " .. i) } end
      for key, row in pairs(holdall.decode(during(intrude, function() return holdall.encode(rows) end))) do
        if next(row) then same(row, { name = { key }, box = { held = key } }) end
      end
    end)
  end)

  test("a_" .. name .. "_may_release_the_tensor_or_the_message_in_hand", function()
    local before, value, tensor, message = storage_count(), nil, nil, nil
    local function release() return tensor:release(), message and message:release() end
    at_each_moment(release, function(intrude)
      message, value, tensor = nil, sample()
      local ok, copy = pcall(during, intrude, function()
        message = holdall.share(value)
        return holdall.decode(message)
      end)
      if ok then check_sample(copy) else assert(copy:find "^holdall: .*released", copy) end
    end)
    value, tensor, message = nil, nil, nil
    equal(storage_count(), before)
  end)

  test("an_error_in_a_" .. name .. "_leaves_the_library_usable", function()
    local before, is_inside = storage_count(), false
    at_each_moment(function() assert(not is_inside, "intruded") end, function(intrude)
      local value = sample()
      local outcome = during(intrude, function()
        return { pcall(function()
          is_inside = true
          local copy = round_trip(value)
          is_inside = false
          return copy
        end) }
      end)
      is_inside = false
      if outcome[1] then check_sample(outcome[2]) else harness.contains(outcome[2], "intruded") end
      check_sample(round_trip(value))
    end)
    equal(storage_count(), before)
  end)
end

test("a_finalizer_may_encode_after_our_loops_have_become_hot", function()
  local output, code = harness.run_lua [[
    local holdall, errors, wide, rules = require "holdall", require "holdall.errors", {}, { a = "count", b = { "x" } }
    for i = 1, 300 do wide["f" .. i] = function() return i end end
    package.loaded.wide = wide
    holdall.encode(function() return wide end)
    for _ = 1, 300 do errors.check_options({ a = 1 }, rules, 1, "f") end
    getmetatable(newproxy(true)).__gc = function()
      package.loaded.mixed = { 1, "two", f = function() end, t = {} }
      holdall.encode(function() end)
      print(errors.check_options({ b = "x" }, rules, 1, "f").b)
    end
    collectgarbage()]]
  same({ output, code }, { "x\n", 0 })
end)
