local holdall = require "holdall"
local t = require "harness"
local jobs = require "jobs"

local pool = holdall.pool { workers = 2 }

local function pack(...) return { n = select("#", ...), ... } end

t.test("a_job_sees_its_upvalues_and_arguments", function()
  local scale = 3
  t.equal(pool:submit(function(a, b) return (a + b) * scale end, 1, 2):wait(), 9)
end)

t.test("nil_arguments_and_results_keep_their_places", function()
  t.same(pack(pool:submit(function(...) return select("#", ...), ... end, nil, 2, nil):wait()), pack(3, nil, 2, nil))
  t.same(pack(pool:submit(function() end):wait()), { n = 0 })
  t.same(pack(pool:submit(function() return nil end):wait()), { n = 1 })
  t.same(pack(pool:submit(function() return false, "why" end):wait()), pack(false, "why"))
end)

t.test("thousands_of_arguments_travel_both_ways", function()
  local numbers = {}
  for i = 1, 3898 do numbers[i] = i end
  t.same({ pool:submit(function(...) return ... end, unpack(numbers)):wait() }, numbers)
  t.raises(function() pool:submit(type, unpack({}, 1, 5000)) end, "holdall: too_large:", "in a table")
  t.raises(function() pool:submit(unpack, {}, 1, 5000):wait() end, "holdall: too_large:", "in a table")
end)

t.test("builtins_and_callable_tables_are_jobs", function()
  t.equal(pool:submit(math.max, 1, 5, 2):wait(), 5)
  local adder = setmetatable({ amount = 2 }, { __call = function(self, x) return x + self.amount end })
  t.equal(pool:submit(adder, 1):wait(), 3)
end)

t.test("wait_gives_the_same_results_each_time", function()
  local future = pool:submit(function() return {} end)
  t.equal(future:wait(), future:wait())
  t.equal(future:ready(), true)
  t.equal(future:cancel(), false)
end)

t.test("an_error_carries_the_workers_traceback_each_time", function()
  local function inner() error "boom" end
  local future = pool:submit(function() inner() end)
  local raised = t.raises(function() future:wait() end, "boom", "on worker", "stack traceback:", "'inner'")
  t.equal(raised:find("worker.lua", 1, true), nil)
  t.equal(t.raises(function() future:wait() end), raised)
end)

t.test("an_error_that_is_not_a_string_arrives_as_it_is", function()
  t.same(t.raises(function() pool:submit(error, { code = 7 }):wait() end), { code = 7 })
  t.same(pack(pcall(function() pool:submit(error):wait() end)), pack(false, nil))
end)

t.test("an_error_that_cannot_be_sent_is_described", function()
  local future = pool:submit(function()
    error(setmetatable({ at = newproxy() }, { __tostring = function() return "my fault" end }))
  end)
  t.raises(function() future:wait() end, "holdall: unsendable:", "error.at", "my fault", "stack traceback:")
end)

t.test("an_unsendable_job_or_argument_raises_at_once_with_its_path", function()
  local proxy = newproxy()
  t.raises(function() pool:submit(function() return proxy end) end, "holdall: unsendable:", "job -> upvalue proxy")
  t.raises(function() pool:submit(print, 1, { log = proxy }) end, "holdall: unsendable:", "argument 2.log")
  t.equal(pool:submit(math.abs, -1):wait(), 1)
end)

t.test("a_pool_or_a_future_is_unsendable_as_a_whole", function()
  local future = pool:submit(type, 1)
  future:wait()
  for object, name in pairs { [pool] = "pool", [future] = "future" } do
    local raised = t.raises(function() pool:submit(type, object) end, "a holdall " .. name .. " at argument 1;")
    t.equal(raised:find "more", nil)
  end
end)

t.test("an_unsendable_result_is_the_jobs_error", function()
  local future = pool:submit(function() return 1, { at = newproxy() } end)
  t.raises(function() future:wait() end, "holdall: unsendable:", "result 2.at")
end)

t.test("a_job_that_the_worker_cannot_decode_is_an_error", function()
  local Known = {}
  holdall.register("pool_test.only_here", Known)
  t.raises(function() pool:submit(type, Known):wait() end, "holdall: missing:", "pool_test.only_here", "on worker")
end)

t.test("a_job_that_yields_or_overflows_its_stack_leaves_the_worker_usable", function()
  local alone = holdall.pool { workers = 1 }
  local function recurse() return 1 + recurse() end
  t.raises(function() alone:submit(function() coroutine.yield() end):wait() end, "attempt to yield")
  t.raises(function() alone:submit(recurse):wait() end, "stack overflow")
  t.equal(alone:submit(function() return coroutine.wrap(function() coroutine.yield(4) end)() end):wait(), 4)
  alone:close()
end)

t.test("an_error_is_not_held_back_behind_a_slow_job", function()
  local gate = jobs.gate()
  local slow = pool:submit(jobs.wait_for, gate)
  t.raises(function() pool:submit(error, "quick"):wait(30) end, "quick")
  t.equal(slow:ready(), false)
  jobs.open(gate)
  slow:wait()
end)

t.test("a_timeout_leaves_the_job_running", function()
  local gate = jobs.gate()
  local future = pool:submit(function() return jobs.wait_for(gate) or "done" end)
  t.raises(function() future:wait(0) end, "holdall: timeout:")
  t.raises(function() future:wait(0.15) end, "holdall: timeout:", "0.15 s")
  jobs.open(gate)
  t.equal(future:wait(math.huge), "done")
end)

t.test("only_a_job_that_has_not_started_is_cancelled", function()
  local gate, marks = jobs.gate(), holdall.tensor("int32", { 3 })
  local running = jobs.occupy(pool, 2, gate)
  local waiting = {}
  for i = 1, 3 do waiting[i] = pool:submit(function() marks[i] = i end) end
  t.same({ running[1]:cancel(), waiting[2]:cancel(), waiting[2]:cancel() }, { false, true, false })
  t.equal(waiting[2]:ready(), true)
  jobs.open(gate)
  waiting[1]:wait()
  waiting[3]:wait()
  for _ = 1, 2 do t.raises(function() waiting[2]:wait() end, "holdall: cancelled:") end
  t.same(marks:totable(), { 1, 0, 3 })
end)

t.test("storages_are_shared_and_do_not_count_towards_max_bytes", function()
  local strict, data = holdall.pool { workers = 1, max_bytes = 2000 }, holdall.tensor("float64", { 1000 })
  strict:submit(function() data[7] = 1.5 end):wait()
  t.equal(data[7], 1.5)
  t.raises(function() strict:submit(string.len, ("x"):rep(3000)) end, "holdall: too_large:", "argument 1")
  t.equal(#strict:submit(string.rep, "x", 3000):wait(), 3000)
  strict:close()
end)

t.test("a_job_may_copy_64_mebibytes_by_default", function()
  t.raises(function() pool:submit(string.len, ("x"):rep(2 ^ 26)) end, "holdall: too_large:", "64.0 MiB")
end)

t.test("copied_storages_are_snapshots_in_both_directions", function()
  local copying = holdall.pool { workers = 1, storages = "copy", max_bytes = 2000 }
  local data = holdall.totensor { 1, 2, 3 }
  local future = copying:submit(function(whole, part)
    part[1] = 20
    rawset(_G, "kept", whole)
    return whole
  end, data, data:narrow(1, 2, 1))
  data[1] = 10
  t.same(future:wait():totable(), { 1, 20, 3 })
  t.same(data:totable(), { 10, 2, 3 })
  future:wait():fill(0)
  t.equal(copying:submit(function() return rawget(_G, "kept")[3] end):wait(), 3)

  local large = holdall.tensor("float64", { 1000 })
  t.raises(function() copying:submit(type, large) end, "holdall: too_large:", "argument 1")
  t.equal(copying:submit(function(row) return row:count() end, large:narrow(1, 1, 10)):wait(), 10)
  copying:close()
end)

t.test("init_runs_once_in_each_worker_with_its_number", function()
  local calls = holdall.tensor("int32", { 3 })
  holdall.pool { workers = 3, init = function(number) calls[number] = calls[number] + number end }:close()
  t.same(calls:totable(), { 1, 2, 3 })
end)

t.test("a_global_that_init_defined_is_the_workers_and_others_travel", function()
  rawset(_G, "place", "owner")
  rawset(_G, "unit", "m")
  local own = holdall.pool { workers = 1, init = loadstring "place = 'worker'" }
  t.equal(own:submit(loadstring "return place .. ' ' .. unit"):wait(), "worker m")
  own:close()
  rawset(_G, "place", nil)
  rawset(_G, "unit", nil)
end)

t.test("a_failing_init_is_the_error_of_pool", function()
  local function init(number) assert(number ~= 2, "no disk") end
  t.raises(function() holdall.pool { workers = 3, init = init } end, "no disk", "in init, on worker 2", "traceback")
  local proxy = newproxy()
  t.raises(function() holdall.pool { init = function() return proxy end } end, "unsendable", "init -> upvalue proxy")
end)

t.test("workers_inherit_the_search_paths", function()
  local path = t.temporary_file("return { answer = 42 }", "_found.lua")
  local before = package.path
  package.path = path:gsub("found", "?") .. ";" .. before
  local own = holdall.pool { workers = 1 }
  package.path = before
  t.equal(own:submit(function() return require "found".answer end):wait(), 42)
  t.equal(own:submit(function() return package.cpath end):wait(), package.cpath)
  own:close()
end)

t.test("encoding_options_apply_to_jobs", function()
  local proxy = newproxy()
  local own = holdall.pool {
    workers = 1,
    globals = "receiver",
    strip = true,
    replace = function(object) return object == proxy and "replaced" or object end,
  }
  rawset(_G, "unit", "m")
  t.equal(own:submit(loadstring "return unit"):wait(), nil)
  rawset(_G, "unit", nil)
  t.equal(own:submit(tostring, proxy):wait(), "replaced")
  t.equal(t.raises(function() own:submit(function() error "boom" end):wait() end):find "pool_test", nil)
  own:close()
end)

t.test("a_hook_may_use_the_pool_whose_job_it_is_encoding", function()
  local own, proxy = nil, newproxy()
  local function replace(object) return object == proxy and own:submit(math.abs, -5):wait() or object end
  own = holdall.pool { workers = 1, replace = replace }
  for i = 1, 3 do t.equal(own:submit(math.min, proxy, 10 + i):wait(), 5) end
  own:close()
end)

t.test("a_worker_can_make_a_pool", function()
  local sum = pool:submit(function()
    local inner = holdall.pool { workers = 2 }
    local squares = inner:map(function(x) return x * x end, { 1, 2, 3 })
    return squares[1] + squares[2] + squares[3]
  end):wait()
  t.equal(sum, 14)
end)

t.test("the_descriptor_is_readable_from_the_end_of_a_job_until_poll", function()
  local own = holdall.pool { workers = 1 }
  t.equal(own:poll(), 0)
  own:submit(type, 1):wait()
  local descriptor = own:fd()
  t.equal(jobs.is_readable(descriptor, 0), true)
  t.equal(own:poll(), 1)

  local gate = jobs.gate()
  local futures = { own:submit(jobs.wait_for, gate), own:submit(type, 1) }
  t.equal(jobs.is_readable(descriptor, 0), false)
  jobs.open(gate)
  t.equal(jobs.is_readable(descriptor, 30), true)
  t.equal(futures[1]:ready(), true)
  futures[2]:wait()
  t.same({ own:poll(), jobs.is_readable(descriptor, 0), own:fd() }, { 2, false, descriptor })
  own:close()
  t.raises(function() own:fd() end, "holdall: closed:")
end)

t.test("wrong_arguments_are_named", function()
  t.raises(function() holdall.pool { worker = 2 } end, "pool_test.lua", "unknown option 'worker'")
  for _, workers in ipairs { 0, 1.5, 1e9, 0 / 0 } do
    t.raises(function() holdall.pool { workers = workers } end, "option 'workers' must be a whole number from 1 to")
  end
  t.raises(function() holdall.pool { storages = "move" } end, "option 'storages'")
  t.raises(function() holdall.pool { backlog = 0 } end, "option 'backlog'")
  t.raises(function() pool:submit "print" end, "bad argument #1 to 'submit' (function expected, got string)")
  t.raises(function() pool.submit(print) end, "pool:submit(")
  t.raises(function() pool:map(print) end, "bad argument #2 to 'map'")
  t.raises(function() pool:imap(print, 3) end, "bad argument #2 to 'imap'")
  t.raises(function() pool:imap(print, {}, { prefetch = 0 }) end, "option 'prefetch'")
  t.raises(function() pool:submit(type, 1):wait(-1) end, "bad argument #1 to 'wait'")
  t.raises(function() pool:submit(type, 1).wait() end, "future:wait()")
end)

pool:close()
