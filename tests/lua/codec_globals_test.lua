local harness = require "harness"
local transit = require "transit"
local test, check = harness.test, transit.check

local STRICT = [[
  setmetatable(_G, {
    __index = function(_, name) error("undeclared " .. name, 2) end,
    __newindex = function(_, name) error("undeclared " .. name, 2) end,
  }) ]]

test("globals_that_are_read_travel_and_leave_the_receivers_alone", function()
  check("SCALE = 21 function helper() return 2 * SCALE end return function() return (function() "
    .. "return helper() end)() end",
    "SCALE = 1 equal(receive()(), 42) equal(SCALE, 1) equal(helper, nil)")
end)

test("closures_of_one_prototype_share_one_list_of_globals", function()
  local bytes = transit.send [[
    A_GLOBAL = 100
    local t = {}
    for i = 1, 50 do t[i] = { f = function() return A_GLOBAL + i end } end
    return t]]
  harness.at_most(select(2, bytes:gsub("A_GLOBAL", "")), 2, "the mentions, the bytecode's included,")
  transit.receive(bytes, "local v = receive() equal(#v, 50) for i = 1, 50 do equal(v[i].f(), 100 + i) end")
end)

test("a_global_that_is_false_travels", function()
  check("verbose = false return function() return verbose end", "verbose = true equal(receive()(), false)")
end)

test("a_global_that_nothing_reads_stays_behind", function()
  harness.at_most(#transit.send "big = ('x'):rep(1e6) return function() big = nil end", 400)
end)

test("other_reads_and_all_writes_go_to_the_receiver", function()
  check("STEP = 2 return function() result = base + STEP end", "base = 40 receive()() equal(result, 42)")
end)

test("an_assigned_global_is_the_receivers_variable", function()
  local bytes = transit.send "calls = 10 return { get = function() return calls end, function() calls = calls + 1 end }"
  transit.receive(bytes, "calls = 41 local v = receive() v[1]() equal(calls, 42) equal(v.get(), 42)")
  transit.receive(bytes, "local v = receive() equal(calls, nil) equal(v.get(), 10) v[1]() equal(calls, 11)")
  transit.receive(bytes, "local v = receive() calls = 5 equal(v.get(), 5) calls = nil equal(v.get(), nil)")
end)

test("the_function_that_assigns_may_come_before_or_after_the_one_that_reads", function()
  for _, order in ipairs { "get, set, get, set", "set, get, get, set" } do
    check("RATE = 1 local function get() return RATE end local function set(x) RATE = x end return { " .. order .. " }",
      "local get, set = unpack(receive(), 3) equal(get(), 1) set(nil) equal(get(), nil) set(2) equal(get(), 2) "
        .. "equal(RATE, 2)")
  end
end)

test("a_hot_loop_counts_in_an_assigned_global", function()
  check("total, STEP = 0, 2 return function() for _ = 1, 1000 do total = total + STEP end end",
    "receive()() equal(total, 2000)")
end)

test("global_functions_may_call_each_other", function()
  check("function even(n) return n == 0 or odd(n - 1) end function odd(n) return n > 0 and even(n - 1) end return even",
    "equal(receive()(10), true)")
end)

test("a_global_tensor_and_an_alias_of_a_builtin_travel", function()
  check("images, floor = holdall.tensor('float32', { 3 }):fill(42.5), math.floor return function() "
    .. "return floor(images[2]) end",
    "equal(receive()(), 42)")
end)

test("the_standard_library_needs_no_overlay", function()
  check("return function() return print, math, _G, _VERSION end",
    "print = 'mine' local v = receive() equal(getfenv(v), _G) equal(v(), 'mine')")
end)

test("a_scripts_own_value_under_a_standard_name_travels", function()
  check("function load() return 42 end table = 'oak' return function() return load(), table end",
    "harness.same({ receive()() }, { 42, 'oak' })")
end)

test("a_global_that_cannot_be_sent_is_the_receivers_or_missing", function()
  local bytes = transit.send "log, step = io.tmpfile(), io.tmpfile():lines() return function() return log, step end"
  transit.receive(bytes, "log, step = 1, 2 harness.same({ receive()() }, { 1, 2 })")
  transit.receive(bytes, "step = 2 raises(receive, 'holdall: missing:', \"'log'\")")
end)

test("such_a_global_is_not_missing_if_the_message_assigns_it", function()
  check("log = io.tmpfile() return { function() return log end, function() log = 'opened' end }",
    "local v = receive() v[2]() equal(v[1](), 'opened')")
end)

test("a_global_pointer_is_refused_by_name", function()
  transit.receive("", [[
    task = require('ffi').new 'void *'
    raises(function() holdall.encode(function() return task end) end, "holdall: unsendable:", "global task")]])
end)

test("globals_receiver_carries_none", function()
  check("SCALE = 1 return function() return SCALE end, { globals = 'receiver' }", "SCALE = 42 equal(receive()(), 42)")
end)

test("strict_mode_on_both_sides_does_not_get_in_the_way", function()
  check("STEP, count = 2, 40 " .. STRICT
    .. "return function(odd) if odd then return unset end count = count + STEP return count end",
    STRICT .. "local v = receive() equal(v(), 42) equal(count, 42) raises(function() v(true) end, 'undeclared unset')")
end)

test("a_received_function_is_sent_on_with_what_it_saw", function()
  local relayed = harness.temporary_path()
  transit.receive(
    transit.send "X, big = 1, ('x'):rep(1e5) return { function() return X, Y end, function() return big end }",
    ([[X, Y = 2, 3
       harness.write_file(%q, holdall.encode { receive()[1], function() return X end })]]):format(relayed))
  harness.at_most(#harness.read_file(relayed), 1000)
  transit.receive(harness.read_file(relayed), "local v = receive() harness.same({ v[1]() }, { 1, 3 }) equal(v[2](), 2)")
end)

test("each_encoding_takes_the_globals_as_they_are_then", function()
  transit.receive("", [[
    local function get() return X end
    for _, value in ipairs { 1, 2 } do
      X = value
      local sent = holdall.share(get)
      X = 0
      equal(holdall.decode(sent)(), value)
    end]])
end)
