local harness = require "harness"
local holdall = require "holdall"
local transit = require "transit"
local test, equal, raises = harness.test, harness.equal, harness.raises

local function round_trip(value, options) return holdall.decode(holdall.encode(value, options), { trusted = true }) end

local function hot_sum(fn)
  local sum = 0
  for _ = 1, 1000 do sum = sum + fn() end
  return sum
end

test("upvalues_travel_nil_included", function()
  local none, number, list = nil, 40, { 2 }
  equal(round_trip(function() return none or number + list[1] end)(), 42)
end)

test("recursive_functions_find_themselves_and_each_other", function()
  local is_odd
  local function is_even(n) return n == 0 or is_odd(n - 1) end
  function is_odd(n) return n > 0 and is_even(n - 1) end
  equal(round_trip(is_even)(10), true)
  equal(round_trip(is_odd)(10), false)
end)

test("closures_that_shared_an_upvalue_still_share_it", function()
  local count = 0
  local copy = round_trip { add = function(n) count = count + n end, get = function() return count end }
  copy.add(42)
  equal(copy.get(), 42)
  equal(count, 0)
end)

test("an_upvalue_is_shared_with_the_closure_that_is_its_value", function()
  local inner, later
  later = 1
  inner = function() inner, later = "replaced", 2 end
  local copy = round_trip(function() return inner, later end)
  copy()()
  harness.same({ copy() }, { "replaced", 2 })
end)

test("closures_of_one_prototype_keep_their_own_values_when_hot", function()
  local list = {}
  for i = 1, 300 do list[i] = function() return i end end
  local bytes = holdall.encode(list)
  equal(select(2, bytes:gsub("\27LJ", "")), 1, "prototypes written")
  for i, fn in ipairs(holdall.decode(bytes, { trusted = true })) do equal(hot_sum(fn), 1000 * i) end
end)

test("a_job_sent_again_sees_its_new_upvalue_when_hot", function()
  for i = 1, 20 do equal(hot_sum(round_trip(function() return i end)), 1000 * i) end
end)

test("unshared_then_shared_upvalues_are_told_apart_in_one_hot_loop", function()
  local function counter()
    local n = 0
    return function() n = n + 1 end, function() return n end
  end
  local function drive(pair)
    local add, get, sum = pair[1], pair[2], 0
    for _ = 1, 1000 do
      add()
      sum = sum + get()
    end
    return sum
  end
  local apart = {}
  for i = 1, 5 do apart[i] = { (counter()), select(2, counter()) } end
  local copy = round_trip { apart = apart, together = { counter() } }
  for _, pair in ipairs(copy.apart) do equal(drive(pair), 0) end
  equal(drive(copy.together), 500500)
end)

test("a_job_sent_again_and_again_keeps_its_traces", function()
  if not jit.status() then harness.skip "the JIT compiler is off" end
  local function job(step)
    return function()
      local sum = 0
      for i = 1, 300 do sum = sum + i * step end
      return sum
    end
  end
  local line, recorded = debug.getinfo(job(1), "S").linedefined, 0
  local function count(what, _, fn)
    if what == "start" and debug.getinfo(fn, "S").linedefined == line then recorded = recorded + 1 end
  end
  jit.attach(count, "trace")
  for step = 1, 500 do equal(round_trip(job(step))(), 45150 * step) end
  jit.attach(count)
  assert(recorded > 0, "the job was never compiled")
  harness.at_most(recorded, 8, "the traces recorded")
end)

test("the_cache_of_factories_is_bounded", function()
  local function send_distinct(first, last)
    for i = first, last do equal(round_trip(loadstring("return " .. i))(), i) end
    for _ = 1, 3 do collectgarbage() end
    return collectgarbage "count"
  end
  local filled = send_distinct(1, 4096)
  harness.at_most(send_distinct(4097, 4 * 4096) - filled, 500, "the growth in KiB")
end)

test("sending_keeps_nothing_alive", function()
  local watched = setmetatable({}, { __mode = "k" })
  local function send_once()
    local captured = {}
    local copy = round_trip(function() return captured end)
    watched[captured], watched[copy()] = true, true
  end
  jit.off(send_once)
  for _ = 1, 300 do send_once() end
  collectgarbage()
  equal(next(watched), nil)
end)

test("a_function_with_the_most_upvalues_from_high_slots_travels", function()
  local names, values = {}, {}
  for i = 1, 190 do names[i], values[i] = "v" .. i, i end
  local sum = table.concat(names, "+", 131)
  local source = ("local %s = %s return function() return %s, function() return %s end end"):format(
    table.concat(names, ","), table.concat(values, ","), sum, sum)
  local outer = loadstring(source)()
  equal(round_trip(outer)(), 9630)
  equal(round_trip((select(2, outer())))(), 9630)
end)

test("constants_of_every_kind_and_varargs_travel", function()
  local copy = round_trip(function(...) return { 1.5, "s", x = -7, [2.5] = true }, 5LL, 2i, 1e100, select("#", ...) end)
  local template, integer, complex, number, count = copy(nil, nil)
  harness.same({ template, tostring(integer), tostring(complex), number, count },
    { { 1.5, "s", x = -7, [2.5] = true }, "5LL", "0+2i", 1e100, 2 })
end)

test("a_chain_of_100000_closures_travels", function()
  local chain
  for _ = 1, 100000 do
    local inner = chain
    chain = function() return inner end
  end
  local length = 0
  chain = round_trip(chain)
  while chain do chain, length = chain(), length + 1 end
  equal(length, 100000)
end)

test("a_dump_that_is_also_a_value_stays_a_string", function()
  local function fn() return 1 end
  local copy = round_trip { string.dump(fn), fn, string.dump(fn) }
  harness.same({ copy[1], copy[2](), copy[3] }, { string.dump(fn), 1, string.dump(fn) })
end)

test("a_function_with_one_cell_twice_is_refused", function()
  local a, b = 1, 2
  local function fn() return a + b end
  debug.upvaluejoin(fn, 1, fn, 2)
  raises(function() holdall.encode { fn = fn } end, "holdall: unsendable:", "two upvalues", "value.fn")
end)

test("errors_keep_their_source_line_unless_stripped", function()
  local function fail() error "here" end
  local line = "codec_functions_test.lua:" .. debug.getinfo(fail, "S").linedefined .. ": here"
  raises(round_trip(fail), line)
  assert(not raises(round_trip(fail, { strip = true }), "here"):find "codec_functions")
  assert(#holdall.encode(fail, { strip = true }) < #holdall.encode(fail))
end)

test("an_environment_travels_by_value_and_stays_shared", function()
  local sandbox = { setting = 42 }
  local copy = round_trip {
    get = setfenv(loadstring "return os and 'escaped' or setting", sandbox),
    set = setfenv(loadstring "setting = ...", sandbox),
  }
  equal(copy.get(), 42)
  copy.set(7)
  harness.same({ copy.get(), sandbox.setting }, { 7, 42 })
end)

test("_G_stands_for_the_receivers_own", function()
  local size = transit.check(
    "big = ('x'):rep(1e5) return { _G, setfenv(function() "
      .. "return math.floor(k), there end, setmetatable({ k = 4.5 }, { __index = _G })) }",
    "there = 1 local v = receive() equal(v[1], _G) harness.same({ v[2]() }, { 4, 1 })")
  harness.at_most(size, 600)
end)

test("a_scripts_class_hierarchy_travels", function()
  transit.check([[
    Shape = {} Shape.__index = Shape
    function Shape.new(class, fields) return setmetatable(fields, class) end
    function Shape:describe() return self.name .. " " .. self:area() end
    Box = setmetatable({ name = "box" }, Shape) Box.__index = Box
    function Box:area() return self.w * self.h end
    function Box:grown() return Shape.new(Box, { w = self.w + 1, h = self.h }) end
    return { Box:new { w = 5, h = 7 }, Box:new { w = 1, h = 1 } }]], [[
    local v = receive()
    equal(v[1]:grown():describe(), "box 42")
    equal(getmetatable(v[1]:grown()), getmetatable(v[2]))
    equal(rawget(_G, "Box"), nil)]])
end)

harness.test("an_iterator_of_gmatch_goes_on_from_where_it_was", function()
  local draw, other = ("a=1, b=2, c=3"):gmatch "(%a)=(%d)", ("a=1, b=2, c=3"):gmatch "(%a)=(%d)"
  draw()
  local bytes = holdall.encode { draw, draw, other }
  local list = holdall.decode(bytes, { trusted = true })
  harness.equal(list[1], list[2])
  harness.same({ { list[1]() }, { list[1]() }, { list[1]() } }, { { "b", "2" }, { "c", "3" }, {} })
  harness.same({ list[3](), (draw()) }, { "a", "b" })
  harness.raises(function() holdall.decode(bytes) end, "holdall: untrusted: a function")
end)
