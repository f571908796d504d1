local holdall = require "holdall"
local t = require "harness"
local jobs = require "jobs"

local PRELUDE = 'local holdall, jobs = require "holdall", require "jobs"\n'

local function run(source, expected_code)
  local output, code = t.run_lua(PRELUDE .. source)
  t.equal(code, expected_code or 0, output .. "exit code")
  return output
end

local function no_storage_is_left()
  jit.flush() -- a trace here may hold a closure of an earlier test
  collectgarbage()
  return holdall.census().count == 0
end

t.test("close_waits_for_running_jobs_and_cancels_the_rest", function()
  local pool, started = holdall.pool { workers = 1 }, jobs.gate()
  local descriptor = pool:fd()
  local running = pool:submit(function()
    jobs.open(started)
    jobs.eventually(function() return jobs.is_readable(descriptor, 0) end, "close has closed the descriptor")
    return "finished"
  end)
  local waiting = pool:submit(type, 1)
  jobs.wait_for(started)
  pool:close()
  pool:close()
  t.equal(running:wait(0), "finished")
  t.raises(function() waiting:wait(0) end, "holdall: cancelled:")
  for _, method in ipairs { "submit", "map", "imap" } do
    t.raises(function() pool[method](pool, type, {}) end, "holdall: closed:")
  end
  t.equal(tostring(pool), "pool (1 worker, closed)")
end)

t.test("a_future_keeps_its_pool_alive_and_a_job_needs_no_future", function()
  local gate, ran = jobs.gate(), jobs.gate()
  local future = (function()
    local pool = holdall.pool { workers = 1 }
    pool:submit(jobs.wait_for, gate)
    pool:submit(jobs.open, ran)
    return pool:submit(math.abs, -2)
  end)()
  collectgarbage()
  collectgarbage()
  jobs.open(gate)
  t.same({ future:wait(), ran[1] }, { 2, true })
end)

t.test("a_collected_pool_cancels_its_jobs_and_its_threads_end", function()
  collectgarbage()
  local threads, gate, ran = jobs.status "Threads", jobs.gate(), jobs.gate();
  (function()
    local pool = holdall.pool { workers = 2 }
    jobs.occupy(pool, 2, gate)
    pool:submit(jobs.open, ran)
  end)()
  collectgarbage()
  jobs.open(gate)
  jobs.eventually(function() return jobs.status "Threads" <= threads end, "the workers end")
  t.equal(ran[1], false)
end)

t.test("an_idle_pool_keeps_no_storage_of_a_finished_job", function()
  local pool = holdall.pool { workers = 2 }
  local function summer()
    local data = holdall.tensor("float64", { 1000 })
    local function at(i) return data[i] end
    return function()
      local sum = 0
      for i = 1, 1000 do sum = sum + at(i) end
      return sum
    end
  end
  local futures = {}
  for name, work in pairs {
    captured = function() futures[1] = pool:submit(summer()) end,
    argument = function() futures[2] = pool:submit(type, holdall.tensor("uint8", { 10 })) end,
    made_there = function() futures[3] = pool:submit(function() holdall.tensor("uint8", { 10 }) end) end,
    pointer = function() pool:submit(function(data) return data:data()[0] end, holdall.tensor("uint8", { 10 })) end,
    result = function() pool:submit(holdall.tensor, "uint8", { 10 }):wait() end,
    unread_result = function() pool:submit(holdall.tensor, "uint8", { 10 }) end,
    failed = function() futures[4] = pool:submit(error, "boom", holdall.tensor("uint8", { 10 })) end,
    compiled = function()
      pool:submit(function(data)
        local function at(i) return data[i] end
        for i = 1, 1000 do at(i) end
      end, holdall.tensor("uint8", { 1000 })):wait()
    end,
    map = function() pool:map(summer(), { 1, 2, 3, 4, 5 }) end,
    abandoned_imap = function() pool:imap(summer(), function() return 1 end)() end,
  } do
    work()
    jobs.eventually(no_storage_is_left, "storages are let go after: " .. name)
  end
  t.equal(futures[1]:wait(), 0)
  pool:close()
end)

t.test("small_jobs_do_not_each_cost_a_full_collection", function()
  local pool, data, start = holdall.pool { workers = 1 }, holdall.tensor("uint8", { 10 }), os.time()
  pool:submit(function()
    local watch = { ballast = (" "):rep(2 ^ 23), cycles = 0 } -- so that allocation alone starts no cycle
    local function count_cycles()
      watch.cycles = watch.cycles + 1
      jobs.sleep(0.01)
      getmetatable(newproxy(true)).__gc = not watch.is_over and count_cycles or nil
    end
    count_cycles()
    rawset(_G, "watch", watch)
  end):wait()
  for _ = 1, 500 do pool:submit(type, data):wait() end
  local cycles = pool:submit(function()
    local watch = rawget(_G, "watch")
    watch.is_over = true
    return watch.cycles
  end):wait()
  -- A collection is two cycles, so it takes 20 ms here, and earns a rest of more than half a second.
  t.at_most(cycles, 10 + 4 * (os.time() - start + 1), "the number of cycles")
  pool:close()
end)

t.test("many_more_jobs_than_the_backlog_can_be_submitted_before_any_wait", function()
  local pool, futures = holdall.pool { workers = 2 }, {}
  for i = 1, 10000 do futures[i] = pool:submit(math.abs, -i) end
  for i = 1, 10000 do t.equal(futures[i]:wait(), i) end
  pool:close()
end)

t.test("submit_waits_while_the_backlog_is_full", function()
  local pool, started = holdall.pool { workers = 1, backlog = 3 }, holdall.tensor("int32", { 1 })
  for i = 1, 30 do
    pool:submit(function()
      started[1] = i
      jobs.sleep(0.002)
    end)
    t.at_most(i - started[1], 3 + 1, "the number of jobs that have not begun")
  end
  pool:close()
end)

t.test("neither_a_shared_dataset_nor_an_endless_backlog_makes_submit_wait", function()
  local dataset = holdall.tensor("uint8", { 100, 2 ^ 20 })
  for count, backlog in pairs { [1000] = false, [5000] = math.huge } do
    local pool, gate = holdall.pool { workers = 1, backlog = backlog or nil }, jobs.gate()
    local blocker = jobs.occupy(pool, 1, gate)[1]
    for i = 1, count do pool:submit(type, dataset[i % 100 + 1]) end
    t.equal(blocker:ready(), false)
    jobs.open(gate)
    pool:close()
  end
end)

t.test("memory_stays_bounded_when_jobs_come_faster_than_they_finish", function()
  t.skip_if_sanitized "measures memory"
  for name, submit in pairs {
    strings = [[pool:submit(jobs.sleep, 0.004, text)]],
    tensors = [[pool:submit(jobs.sleep, 0.004, holdall.tensor("uint8", { 2 ^ 22 }):fill(1))]],
  } do
    local peak = run([[
      local pool, text = holdall.pool { workers = 1 }, ("x"):rep(2 ^ 22)
      for _ = 1, 120 do ]] .. submit .. [[ end
      pool:submit(type, 1):wait()
      print(jobs.peak_mebibytes())]])
    t.at_most(tonumber(peak), 240, "with 480 MiB of " .. name .. ", the peak")
  end
end)

t.test("results_of_dropped_futures_go_while_the_owner_waits_or_polls", function()
  for _, await in ipairs {
    function(_, future) future:wait() end,
    function(pool, future)
      jobs.eventually(function() return pool:poll() > 0 and future:ready() end, "the job ends")
      future:wait()
    end,
  } do
    local pool, gate, futures = holdall.pool { workers = 1 }, jobs.gate(), {}
    jobs.occupy(pool, 1, gate)
    for i = 1, 20 do futures[i] = pool:submit(holdall.tensor, "uint8", { 2 ^ 23 }) end
    local last = pool:submit(function()
      jobs.eventually(function() return holdall.census().bytes < 2 ^ 25 end, "the results are let go")
    end)
    collectgarbage()
    require "table.clear"(futures)
    jobs.open(gate)
    await(pool, last)
    pool:close()
  end
end)

t.test("pools_that_are_dropped_do_not_pile_up_threads", function()
  t.at_most(tonumber((run [[
    local most = 0
    for _ = 1, 20 do
      holdall.pool { workers = 4 }
      most = math.max(most, jobs.status "Threads")
    end
    print(most)]])), 30, "the number of threads")
end)

local BUSY_POOL = [[
  local pool, started = holdall.pool { workers = 2 }, jobs.gate()
  pool:submit(function()
    jobs.open(started)
    while true do holdall.decode(holdall.encode { holdall.tensor("uint8", { 10 }) }) end
  end)
  for _ = 1, 1000 do pool:submit(jobs.sleep, 0.05) end
  jobs.wait_for(started)
  io.write "end"
]]

t.test("a_process_ends_cleanly_with_jobs_running_and_pending", function()
  t.skip_if_sanitized "leaves a thread running"
  t.equal(run(BUSY_POOL), "end")
  t.equal(run(BUSY_POOL .. "os.exit(3)", 3), "end")
  t.equal(run(BUSY_POOL .. "os.exit(4, true)", 4), "end")
  t.contains(run(BUSY_POOL .. "error 'boom'", 1), "boom")
end)

t.test("ctrl_c_interrupts_a_wait", function()
  t.skip_if_sanitized "needs the luajit program's own handler"
  t.contains(run [[
    local pool, gate, SIGINT = holdall.pool { workers = 1 }, jobs.gate(), 2
    local function interrupt()
      local C = require "ffi".C
      require "ffi".cdef "int kill(int, int); int getpid(void);"
      jobs.sleep(0.2)
      C.kill(C.getpid(), SIGINT)
      jobs.wait_for(gate)
    end
    print(pcall(function() pool:submit(interrupt):wait() end))
    jobs.open(gate)]], "interrupted!")
end)

t.test("workers_block_the_signals_that_the_host_handles", function()
  local function blocks_sigint()
    local status = assert(io.open "/proc/thread-self/status")
    local last_digit = status:read "*a":match "SigBlk:%s*%x*(%x)"
    status:close()
    return bit.band(tonumber(last_digit, 16), 2) ~= 0
  end
  local before, pool = blocks_sigint(), holdall.pool { workers = 1 }
  t.same({ pool:submit(blocks_sigint):wait(), blocks_sigint() }, { true, before })
  pool:close()
end)

t.test("a_forked_child_gets_an_error_from_its_parents_pool_and_can_end", function()
  t.skip_if_sanitized "forks with threads running"
  t.contains(run [[
    local ffi = require "ffi"
    ffi.cdef "int fork(void); int wait(int *);"
    local pool = holdall.pool { workers = 1 }
    if ffi.C.fork() == 0 then return print(pcall(pool.submit, pool, type, 1)) end
    ffi.C.wait(nil)
    print(pool:submit(type, 1):wait())]], "holdall: closed:", "forked", "\nnumber")
end)

t.test("workers_find_holdall_where_the_search_paths_no_longer_lead", function()
  t.equal(run [[
    require "holdall.pool"
    package.path, package.cpath = "", ""
    io.write(holdall.pool { workers = 1 }:submit(math.abs, -1):wait())]], "1")
end)

t.test("a_worker_that_cannot_load_holdall_is_an_error", function()
  local broken = t.temporary_file("error 'a broken copy'", ".lua")
  t.contains(run(([[
    require "holdall.pool"
    package.path = %q
    print(pcall(holdall.pool))]]):format(broken)), "holdall: missing:", "a broken copy")
end)

-- The limit leaves no room for one more stack, and some for malloc: libgcc crashes when the JIT compiler finds none.
t.test("too_many_threads_are_an_error", function()
  t.skip_if_sanitized "limits the address space"
  t.contains(run [[
    local ffi = require "ffi"
    ffi.cdef "int setrlimit(int, const unsigned long *);"
    holdall.pool { workers = 1 }:close()
    local RLIMIT_AS, used = 9, jobs.status "VmSize" * 1024
    assert(ffi.C.setrlimit(RLIMIT_AS, ffi.new("unsigned long[2]", used + 7 * 2 ^ 20)) == 0)
    print(pcall(holdall.pool, { workers = 1000 }))
    print(holdall.pool { workers = 1 }:submit(type, 1):wait())]], "holdall: too_large:", "fewer workers", "\nnumber")
end)

t.test("a_finalizer_may_wait_for_the_future_that_is_being_waited_for", function()
  t.equal(run [[
    jit.off()
    local pool, future, nested = holdall.pool { workers = 1 }, nil, 0
    local model = newproxy(true)
    getmetatable(model).__gc = function()
      if not pool then return end
      newproxy(model)
      if future then nested = nested + select("#", future:wait()) end
    end
    newproxy(model)
    collectgarbage("setpause", 0)
    collectgarbage("setstepmul", 0)
    for i = 1, 100 do
      local sent = pool:submit(function() return ("a"):rep(20) .. i, ("b"):rep(20) .. i, i % 2 == 0 and { i } end)
      repeat until sent:ready()
      collectgarbage "step"
      future = sent
      local first, second, third = sent:wait()
      future = nil
      assert(first == ("a"):rep(20) .. i and second == ("b"):rep(20) .. i and (i % 2 == 1 or third[1] == i))
    end
    pool = pool:close()
    io.write(tostring(nested > 0))]], "true")
end)
