-- Coroutines that are copied, and then go on.

local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"
local transit = require "transit"

local contains, equal, raises, same = harness.contains, harness.equal, harness.raises, harness.same
local create, resume, status, wrap, yield = coroutine.create, coroutine.resume, coroutine.status, coroutine.wrap,
  coroutine.yield

local function test(name, body)
  harness.test(name, function()
    harness.skip_unless_tuned "coroutines need the tuned path"
    body()
  end)
end

local function copy(value, options) return holdall.decode(holdall.encode(value, options), { trusted = true }) end

local function suspended(body, steps, ...)
  local co = create(body)
  for _ = 1, steps or 1 do assert(resume(co, ...)) end
  return co
end

-- The first value of each step that is left.
local function rest(co)
  local seen = {}
  while status(co) ~= "dead" do
    collectgarbage()
    seen[#seen + 1] = tostring((select(2, resume(co, 1))))
  end
  return table.concat(seen, " ")
end

local function goes_on(expected, co)
  equal(rest(copy(copy(co))), expected, "the copy")
  equal(rest(co), expected, "the original")
end

test("one_that_is_new_or_dead_arrives_so", function()
  goes_on("a b", create(function() yield "a" return "b" end))
  goes_on("1", create(math.abs))
  equal(status(copy(suspended(function() end))), "dead")
  local failed = create(error)
  resume(failed)
  same({ resume(copy(failed)) }, { false, "cannot resume dead coroutine" })
end)

test("one_without_a_frame_still_waits_for_its_results", function()
  goes_on("1", suspended(yield))
  goes_on("1", suspended(function() return yield() end))
  goes_on("true", suspended(pcall, 1, yield))
end)

test("loops_recursion_and_varargs_go_on", function()
  goes_on("4 5 end", suspended(function() for i = 1, 5 do yield(i) end return "end" end, 3))
  local function walk(n) if n > 0 then walk(n - 1) yield(n) walk(n - 1) end end
  goes_on("3 1 2 1 nil", suspended(function() walk(3) end, 3))
  goes_on("nil d 3", suspended(function(_, ...)
    for i = 1, 3 do yield((select(i, ...))) end
    return select("#", ...)
  end, 1, "a", "b", nil, "d"))
  local function down(n) return n == 0 and yield() or 1 + down(n - 1) end
  goes_on("5001", suspended(down, 1, 5000))
end)

test("errors_reach_the_pcall_and_the_handler_that_were_waiting", function()
  local function fail() error(yield() .. " lost", 0) end
  goes_on("1 lost", suspended(function() return select(2, pcall(fail)) end))
  goes_on("1 LOST", suspended(function() return select(2, xpcall(fail, string.upper)) end))
  local traced = copy(suspended(function() return select(2, xpcall(fail, debug.traceback)) end))
  contains(rest(traced), "1 lost", "coroutine_test.lua:")
end)

test("metamethods_of_userdata_cdata_and_environments_go_on", function()
  local proxy = newproxy(true)
  local Cell = ffi.metatype("struct { int n; }", { __index = yield, __add = yield, __eq = yield })
  getmetatable(proxy).__len = function() return yield() + 4 end
  local cell, sandbox = Cell(), setmetatable({}, { __index = function() return yield() end, __newindex = yield })
  goes_on("6", suspended(function(object) return #object + 1 end, 1, proxy))
  goes_on("2", suspended(function(object) return object.other + 1 end, 1, cell))
  goes_on("2", suspended(function(object) return object + 5 + 1 end, 1, cell))
  goes_on("same", suspended(function(object) return object == 5 and "same" end, 1, cell))
  goes_on("nil 2", suspended(setfenv(loadstring "answer = 1 return question + 1", sandbox)))
end)

test("a_loop_over_gmatch_goes_on", function()
  local function words() for word in ("one two three"):gmatch "%a+" do yield(word) end end
  goes_on("two three nil", suspended(words))
  goes_on("nil", suspended(words, 3))
  goes_on("2 3 nil", suspended(function() for at in ("ab"):gmatch "()" do yield(at) end end))
end)

test("jumps_and_generators_within_generators_go_on", function()
  goes_on("2a 2b 3a 3b nil", suspended(function()
    local n = 1
    ::again::
    for _, letter in ipairs { "a", "b" } do
      yield(n .. letter)
      if n == 1 then goto continue end
    end
    ::continue::
    n = n + 1
    if n <= 3 then goto again end
  end))
  local function tree(depth)
    return wrap(function()
      for side = 1, depth > 0 and 2 or 0 do
        for leaf in tree(depth - 1) do yield(leaf) end
        if side == 1 then yield(depth) end
      end
    end)
  end
  goes_on("1 3 1 2 1 nil", suspended(function() for leaf in tree(3) do yield(leaf) end end, 2))
end)

test("a_hot_loop_goes_on_from_its_stitched_trace", function()
  goes_on("499500 500500 nil", suspended(function()
    local sum = 0
    for i = 1, 1000 do sum = sum + i yield(sum) end
  end, 998))
end)

local function keys_in_order(co)
  local names = {}
  while true do
    local _, name = assert(resume(co))
    if not name then return names end
    names[#names + 1] = name
  end
end

test("a_loop_over_pairs_gives_the_keys_that_remained_in_their_order", function()
  local items = { "one", "two", [0] = "zero", [0.5] = "half", [true] = "true" }
  for i = 1, 300 do items[{}], items["key" .. i] = "object " .. i, "string " .. i end
  local function hidden(t) return next, t end
  for _, body in ipairs {
    function() for _, name in pairs(items) do yield(name) end end,
    function() for _, name in hidden(items) do yield(name) end end,
  } do
    for _, steps in ipairs { 1, 2, 300, 605 } do
      local co = suspended(body, steps)
      local first, second = copy(co), copy(copy(co))
      local expected = keys_in_order(co)
      equal(#expected, 605 - steps)
      same(keys_in_order(first), expected)
      same(keys_in_order(second), expected)
    end
  end
end)

test("a_loop_over_pairs_sees_what_changes_after_the_copy", function()
  local items = { 1, 2, 3, 4 }
  local both = copy { items, suspended(function() for _, item in pairs(items) do yield(item) end end) }
  both[1][2], both[1][3] = nil, "new"
  equal(rest(both[2]), "new 4 nil")
end)

test("a_loop_goes_on_where_the_receiver_has_compiled_it", function()
  local function total(items, pauses)
    local sum = 0
    for _, item in pairs(items) do sum = sum + (pauses and yield() or 1) * item end
    return sum
  end
  local items, arrived = {}, copy(total)
  for i = 1, 100 do items[{}] = i end
  for _ = 1, 20 do equal(arrived(items), 5050) end
  equal(rest(copy(suspended(function() return total(items, true) end, 98, 1))), "nil nil 5050")
  equal(arrived(items), 5050)
end)

test("closures_share_a_frames_variable_whichever_is_written_first", function()
  for _, order in ipairs { { 1, 2, 3 }, { 2, 3, 1 }, { 1, 3, 2 } } do
    local add, get
    local co = suspended(function()
      local n = 1
      add, get = function() n = n + 5 end, function() return n end
      yield()
      n = n * 10
      yield()
      return n
    end)
    local list = copy { [order[1]] = add, [order[2]] = get, [order[3]] = co }
    local its_add, its_get, its_co = list[order[1]], list[order[2]], list[order[3]]
    its_add()
    resume(its_co)
    equal(its_get(), 60)
    its_add()
    equal(rest(its_co), "65")
    its_add()
    same({ its_get(), get() }, { 70, 1 })
  end
end)

test("a_compiled_loop_sees_writes_to_a_variable_that_the_copy_captures_again", function()
  local function counter(steps, first)
    local set, get
    local co = suspended(function()
      local n = 0
      set, get = function(value) n = value end, function() return n end
      yield()
      yield(function() return n end)
    end, steps)
    local copied = copy(first and { co, set, get, co } or { set, set, get, co })
    resume(copied[4])
    return { set = copied[2], get = copied[3] }
  end
  local function total(set, get)
    local sum = 0
    for i = 1, 200 do set(i) sum = sum + get() end
    return sum
  end
  local ended, waiting = counter(3), counter(1, true)
  for _ = 1, 2 do
    jit.flush()
    equal(total(ended.set, waiting.get), 0)
    for _, each in ipairs { counter(3), counter(1), counter(1, true) } do equal(total(each.set, each.get), 20100) end
    waiting = counter(1)
  end
end)

test("a_variable_may_hold_the_closure_and_the_coroutine_that_have_it", function()
  local get
  suspended(function()
    local own = { co = coroutine.running() }
    get = function() return own end
    own.get = get
    yield()
    own = "changed"
  end)
  local its_get = copy(get)
  equal(its_get().get, its_get)
  resume(its_get().co)
  equal(its_get(), "changed")
end)

test("a_variable_outlives_a_copy_that_is_collected", function()
  local count
  local co = suspended(function() local n = { 1 } count = function() n = { n[1] + 1 } return n[1] end yield() end)
  local its_count = copy({ co, count })[2]
  for expected = 2, 5 do collectgarbage() equal(its_count(), expected) end
end)

test("coroutines_that_hold_each_other_stay_a_pair", function()
  local function body(other) yield() yield(other) end
  local first, second = create(body), create(body)
  resume(first, second)
  resume(second, first)
  local one = copy(first)
  equal(select(2, resume(select(2, resume(one)))), one)
  local draw
  draw = wrap(function() while true do yield(draw) end end)
  draw()
  local its_draw = copy(draw)
  equal(its_draw(), its_draw)
end)

test("a_wrapped_one_travels_in_jobs_results_globals_and_files", function()
  local draw = wrap(function() for i = 1, 9 do yield(i * i) end error("spent", 0) end)
  draw()
  local pool = holdall.pool { workers = 1 }
  local sum, returned = pool:submit(function() return draw() + draw(), draw end):wait()
  pool:close()
  same({ sum, returned(), draw() }, { 13, 16, 4 })
  local path = harness.temporary_path()
  holdall.save(path, draw)
  local loaded = holdall.load(path, { trusted = true })
  for i = 3, 9 do equal(loaded(), i * i) end
  raises(loaded, "spent")
  transit.check("draw = coroutine.wrap(function() coroutine.yield(1) return 2 end) draw() "
    .. "return function() return draw() end", "equal(receive()(), 2)")
end)

test("it_goes_on_in_turn_on_each_side_of_a_channel", function()
  for _, processes in ipairs { false, true } do
    local pool = holdall.pool { workers = 1, processes = processes, strip = true }
    local there, back, items, seen = holdall.channel(), holdall.channel(), {}, {}
    for i = 1, 20 do items[{}] = i end
    local future = pool:submit(function()
      for draw in there:values() do back:send { draw(), draw } end
    end)
    local draw = wrap(function() for _, item in pairs(items) do yield(item) end end)
    for _ = 1, 10 do
      seen[#seen + 1] = draw()
      there:send(draw)
      seen[#seen + 1], draw = unpack(back:receive(60))
    end
    there:close()
    future:wait(60)
    pool:close()
    local expected = {}
    for _, item in pairs(items) do expected[#expected + 1] = item end
    same(seen, expected)
  end
end)

test("its_own_globals_travel", function()
  local co = suspended(function() yield() return getfenv(0).answer end)
  goes_on("42", debug.setfenv(co, { answer = 42 }))
end)

test("what_is_never_read_again_does_not_travel", function()
  local co = suspended(function(file, ...)
    local bulk = ("x"):rep(1e5) .. select("#", ...)
    file:write(#bulk)
    local size = yield(file)
    bulk = size + 1
    return bulk
  end, 1, io.tmpfile(), io.tmpfile())
  harness.at_most(#holdall.encode(co), 1000)
  goes_on("2", co)
end)

test("a_frame_keeps_its_code_while_its_calls_find_the_updated_module", function()
  local source = "local quest = {} function quest.reward() return %d end "
    .. "function quest.run() %s coroutine.yield() return '%s', quest.reward(), quest.run end return quest"
  for _, options in ipairs { "nil", "{ code = 'receiver' }" } do
    transit.check(transit.modules { quest = source:format(1, "", "old") } .. [[local quest = require "quest"
      local co = coroutine.create(quest.run) coroutine.resume(co) return { quest.run, co, quest.run }, ]] .. options,
      transit.modules { quest = source:format(2, "print(1, 2, 3)", "new") } .. [[
      local value, run = receive(), require("quest").run
      harness.same({ coroutine.resume(value[2]) }, { true, "old", 2, run }) equal(value[1], run) equal(value[3], run)]])
  end
end)

test("a_registered_one_goes_by_name", function()
  local co = create(print)
  holdall.register("coroutine_test.scheduler", co)
  equal(holdall.decode(holdall.encode(co)), co)
end)

test("hooks_may_resume_it_and_run_the_collector", function()
  local Meddler, co = {}, nil
  holdall.register("coroutine_test.Meddler", Meddler, {
    save = function() rest(co) return wrap(function() return 7 end) end,
    restore = function(draw) collectgarbage() return draw() end,
  })
  local function down(n, first)
    local text = { "level " .. n }
    local function get() return text[1] end
    return (n == 0 and yield() or down(n - 1, first)) .. get() .. (type(first) == "number" and first or "")
  end
  co = suspended(down, 1, 40, setmetatable({}, Meddler))
  contains(rest(copy(co)), "1level 07level 17", "level 407")
end)

test("what_cannot_be_rebuilt_is_refused_with_its_path", function()
  wrap(function()
    local outer = coroutine.running()
    raises(function() holdall.encode { me = outer } end, "holdall: unsendable: a running coroutine at value.me;")
    wrap(raises)(function() holdall.encode { outer } end, "a running coroutine at value[1];")
  end)()
  local each = suspended(table.foreach, 1, { a = 1, b = 2 }, yield)
  raises(function() holdall.encode { job = each } end, "unsendable", "a frame that cannot be rebuilt at value.job")
  local file = harness.temporary_file "one\ntwo\n"
  local reading = suspended(function() for line in io.lines(file) do yield(line) end end)
  raises(function() holdall.encode(reading) end, "unsendable: an iterator over the lines of a file", "string.gmatch")
  local logging = suspended(function(log) yield() log:close() end, 1, io.tmpfile())
  raises(function() holdall.encode { job = logging } end,
    "a file handle at value.job -> local log (coroutine_test.lua:")
  local items, hidden = { a = 1 }, function(t) return next, t end
  local lost = suspended(function() for _ in hidden(items) do yield() end end)
  items.a = nil
  for i = 1, 9 do items[i + 0.5] = true end
  raises(function() holdall.encode(lost) end, "unsendable", "lost the loop's key")
end)

test("one_that_depends_on_the_order_of_next_is_refused", function()
  local step = next
  local function successor(t, key) return next(t, key) end
  local function keys(t) local key return function() key = step(t, key) return key end end
  local function upper(draw) return function() local key = draw() return key and key:upper() end end
  for _, body in ipairs {
    function(t) local key = next(t) while key do yield() key = next(t, key) end end,
    function(t) local key = step(t) while key do yield() key = step(t, key) end end,
    function(t) local at = {} repeat at.key = next(t, at.key) yield() until not at.key end,
    function(t) local f, _, key = pairs(t) repeat key = f(t, key) yield() until not key end,
    function(t) local first = next(t) yield() for key in next, t, first do yield(key) end end,
    function(t) local key = next(t) while key do yield() key = successor(t, key) end end,
    function(t)
      local function after(list, key) return (next(list, key)) end
      local key = after(t)
      while key do yield() key = after(t, key) end
    end,
    function(t) for _ in successor, t do yield() end end,
    function(t) for _ in keys(t) do yield() end end,
    function(t) for _ in upper(keys(t)) do yield() end end,
  } do
    for _, code in ipairs { body, copy(body, { strip = true }) } do
      local co = suspended(code, 1, { a = 1, b = 2 })
      raises(function() holdall.encode { job = co } end, "unsendable", "by calling `next` at value.job", "`pairs`")
    end
  end
end)

test("one_that_calls_next_between_its_yields_travels", function()
  goes_on("2 2 nil", suspended(function(t)
    for _ = 1, 3 do
      local count, key = 0, next(t)
      while key do count, key = count + 1, next(t, key) end
      yield(count)
    end
  end, 1, { a = 1, b = 2 }))
  goes_on("nil nil", suspended(function(t) while next(t) do t[next(t)] = nil yield() end end, 1, { a = 1, b = 2 }))
end)

test("the_audit_weighs_frames_and_names_their_variables", function()
  local function load(...) local pixels = holdall.tensor("uint8", { 1e6 }) yield() return pixels, ... end
  local line = debug.getinfo(load, "S").linedefined
  local draw = wrap(function() pcall(load, ("v"):rep(5000)) end)
  draw()
  local report, found = holdall.audit { draw = draw }, {}
  equal(report.bytes, #holdall.encode { draw = draw })
  for _, object in ipairs(report.objects) do found[object.path] = object end
  equal(found["value.draw -> local pixels"].kind, "tensor")
  equal(found["value.draw -> vararg #1"].kind, "string")
  equal(found["value.draw -> frame 3"].kind, "frame")
  assert(found["value.draw -> frame 3"].retained > 1005000)
  contains(tostring(report), "local pixels", "frame, coroutine_test.lua:" .. line)
  contains(report:html(), "coroutine, 3 frames")
end)

test("it_needs_trust_and_the_tuned_path", function()
  local bytes = holdall.encode(create(print))
  raises(function() holdall.decode(bytes) end, "holdall: untrusted: a coroutine")
  local script = harness.temporary_file [[
    local holdall, harness = require "holdall", require "harness"
    print(pcall(holdall.encode, { job = coroutine.create(print) }))
    print(pcall(holdall.decode, harness.read_file(arg[1]), { trusted = true }))]]
  contains(harness.shell(("HOLDALL_PORTABLE=1 %s %s %s"):format(harness.luajit, script, harness.temporary_file(bytes))),
    "holdall: unsendable: a coroutine at value.job; copying one needs a LuaJIT with GC64",
    "holdall: incompatible: a coroutine cannot be rebuilt")
end)

-- Where the VM has integers beside doubles, a trace of such a loop takes the counters' types for granted.
test("a_compiled_loop_with_constant_bounds_takes_up_a_copy_where_it_was", function()
  local loops = { "1, 400", "400, 1, -1", "1, 400.5", "1, 200, 0.5", "-3e9, 0, 1e7", "2147483300, 2147483647",
    "-1e10, 0, 1e7" }
  for _, bounds in ipairs(loops) do
    local source = "local yield, sum = ..., 0 for i = %s do sum = sum + i if i %% 4 == 0 then yield(sum) end end"
    local body = assert(loadstring(source:format(bounds)))
    jit.off(body) -- Debian 12's LuaJIT for arm64 can end the loops from beyond the integers early, by itself
    local original = suspended(body, 1, yield)
    local heir = copy(original)
    while status(original) ~= "dead" do
      heir = copy(heir)
      same({ resume(heir) }, { resume(original) })
    end
  end
end)
