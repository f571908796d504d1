-- Stopping, addressed workers and seeds, on threads and in processes alike.

local holdall = require "holdall"
local t = require "harness"

local ENDLESS = {
  interpreted_code = function(started)
    jit.off(true, true)
    started:send(true)
    while true do pcall(function() while true do end end) end
  end,
  a_coroutine_and_an_error_handler = function(started)
    jit.off(true, true)
    local function spin() while true do end end
    started:send(true)
    while true do xpcall(coroutine.wrap(spin), tostring) end
  end,
  a_compiled_loop_that_asks = function(started)
    for i = 1, math.huge do
      if holdall.is_stopped() then return end
      if i == 1e5 then started:send(true) end
    end
  end,
  a_receive = function(started)
    started:send(true)
    while true do pcall(function() holdall.channel():receive() end) end
  end,
  a_send = function(started)
    local full = holdall.channel { capacity = 1 }
    full:send(1)
    started:send(true)
    full:send(2)
  end,
  a_wait_for_another_pool = function(started)
    local inner, gate = holdall.pool { workers = 1 }, holdall.channel()
    local future = inner:submit(function() gate:receive(1) end)
    started:send(true)
    while true do pcall(future.wait, future) holdall.wait_any { gate } end
  end,
}

local function draws(options, torch)
  local pool = holdall.pool(options)
  local function draw() return torch and require(torch).uniform() or math.random() end
  local list = { pool:submit(draw):wait(), pool:broadcast(draw)[1], pool:submit(draw):wait() }
  for _, number in ipairs(pool:map(draw, { ("."):rep(50):byte(1, -1) })) do list[#list + 1] = number end
  for _, number in pool:imap(draw, { 1, 2, 3 }) do list[#list + 1] = number end
  pool:close()
  return list
end

local function count_distinct(...)
  local seen, count = {}, 0
  for _, list in ipairs { ... } do
    for _, number in ipairs(list) do
      if not seen[number] then seen[number], count = true, count + 1 end
    end
  end
  return count
end

for _, processes in ipairs { false, true } do
  local function test(name, body) t.test(name .. (processes and " in processes" or " on threads"), body) end
  local function new_pool(workers)
    return holdall.pool { workers = workers, processes = processes, init = function(n) rawset(_G, "own", { n }) end }
  end
  local function number() return rawget(_G, "own")[1] end

  for name, job in pairs(ENDLESS) do
    test("stop_ends_" .. name, function()
      local pool, started = new_pool(1), holdall.channel()
      for _ = 1, 2 do
        local future = pool:submit(job, started)
        started:receive(60)
        t.raises(function() future:wait(0) end, "holdall: timeout:", "stop it")
        t.same({ future:cancel(), future:stop(), future:stop() }, { false, true, false })
        t.raises(function() future:wait(60) end, "holdall: cancelled:")
        t.same({ pool:submit(function() return number(), holdall.is_stopped() end):wait(60) }, { 1, false })
      end
      pool:close()
    end)
  end

  test("stop_cancels_a_waiting_job_and_leaves_an_ended_one", function()
    local pool, gate = new_pool(1), holdall.channel()
    local first, second = pool:submit(function() return gate:receive() end), pool:submit(error)
    t.equal(second:stop(), true)
    gate:send "done"
    holdall.wait_any { first }
    t.same({ first:stop(), first:wait(), holdall.is_stopped() }, { false, "done", false })
    t.raises(function() second:wait(0) end, "holdall: cancelled:")
    pool:close()
  end)

  test("close_can_stop_the_running_jobs", function()
    local pool, started = new_pool(2), holdall.channel()
    local future, results = pool:submit(ENDLESS.interpreted_code, started), pool:imap(ENDLESS.a_send, { started })
    started:receive(60)
    started:receive(60)
    pool:close { stop = true }
    t.raises(function() future:wait(0) end, "holdall: cancelled:")
    t.raises(results, "holdall: closed:")
  end)

  test("a_module_that_was_stopped_while_it_loaded_loads_later", function()
    local pool, started = new_pool(1), holdall.channel()
    local function load_slow(waits)
      package.preload.slow = function()
        started:send(true)
        return waits and holdall.channel():receive() or "loaded"
      end
      return require "slow"
    end
    local future = pool:submit(load_slow, true)
    started:receive(60)
    future:stop()
    t.equal(pool:submit(load_slow, false):wait(60), "loaded")
    pool:close()
  end)

  test("broadcast_runs_on_every_worker_and_addressed_jobs_run_in_order", function()
    local pool, futures = new_pool(3), {}
    t.same(pool:broadcast(function(factor) return number() * factor, "more" end, 10), { 10, 20, 30 })
    for i = 1, 200 do
      futures[i] = pool:worker(2):submit(function() table.insert(rawget(_G, "own"), i) return #rawget(_G, "own") end)
      pool:submit(type, i)
    end
    for i = 1, 200 do t.equal(futures[i]:wait(60), i + 1) end
    t.raises(function() pool:broadcast(function() assert(number() ~= 3, "boom") end) end, "boom", "on worker 3")
    for _, wrong in ipairs { 0, 4, 1.5, "1" } do t.raises(function() pool:worker(wrong) end, "from 1 to 3") end
    local worker = pool:worker(1)
    pool:close()
    t.raises(function() worker:submit(type, 1) end, "holdall: closed:")
  end)

  test("a_busy_workers_inbox_holds_up_no_other_job", function()
    local pool, gate = new_pool(2), holdall.channel()
    pool:worker(1):submit(function() gate:receive() end)
    local queued = pool:worker(1):submit(number)
    t.same({ pool:submit(number):wait(60), queued:ready() }, { 2, false })
    pool:close { stop = true }
    t.raises(function() queued:wait(0) end, "holdall: cancelled:")
  end)

  test("a_seed_fixes_every_stream_for_any_number_of_workers", function()
    local expected = draws { workers = 1, seed = 7 }
    t.same(draws { workers = 3, seed = 7, processes = processes }, expected)
    t.equal(count_distinct(expected, draws { workers = 1, seed = 8, processes = processes }), 2 * #expected)
  end)

  test("a_seed_fixes_torchs_streams", function()
    if not package.searchpath("torch", package.path) then t.skip "Torch7 is not installed" end
    local expected = draws({ workers = 1, seed = 7 }, "torch")
    t.same(draws({ workers = 3, seed = 7, processes = processes }, "torch"), expected)
    t.equal(count_distinct(expected), #expected)
  end)

  test("without_a_seed_workers_draw_different_numbers", function()
    local one, other = new_pool(2), new_pool(2)
    t.equal(count_distinct(one:broadcast(math.random), other:broadcast(math.random)), 4)
    one:close()
    other:close()
  end)

  test("a_program_that_a_job_starts_gets_its_signals", function()
    local pool = new_pool(1)
    local command = "timeout 20 sh -c 'sleep 0.01 & wait' && kill -TERM $$; echo survived"
    t.same({ pool:submit(function()
      local pipe = assert(io.popen(command))
      local output = pipe:read "*a"
      pipe:close()
      return output, (os.execute "kill -TERM $$; exit 0")
    end):wait(60) }, { "", (os.execute "kill -TERM $$; exit 0") })
    pool:close()
  end)
end

t.test("a_worker_survives_stops_that_come_while_it_compiles", function()
  local pool, started, random = holdall.pool { workers = 1 }, holdall.channel(), t.generator(3)
  local function compile_for_ever()
    started:send(true)
    while not holdall.is_stopped() do
      assert(load "local list = {} for i = 1, 200 do list[i] = i % 3 == 0 and tostring(i) or { i } end")()
    end
  end
  for round = 1, 200 do
    local future = pool:submit(compile_for_ever)
    started:receive(60)
    t.raises(function() future:wait(random() * 0.001) end, "holdall: timeout:")
    future:stop()
    t.raises(function() future:wait(60) end, "holdall: cancelled:")
    t.equal(pool:submit(function() return round end):wait(60), round)
  end
  pool:close()
end)

t.test("a_loop_that_asks_is_stopped_is_compiled", function()
  if not jit.status() then t.skip "the compiler is off" end
  local pool = holdall.pool { workers = 1 }
  t.equal(pool:submit(function()
    local util, loops = require "jit.util", 0
    holdall.is_stopped()
    jit.flush()
    for _ = 1, 1000 do assert(not holdall.is_stopped()) end
    for trace = 1, 10 do loops = loops + ((util.traceinfo(trace) or {}).linktype == "loop" and 1 or 0) end
    return loops
  end):wait(), 1)
  pool:close()
end)

t.test("a_worker_survives_a_job_that_runs_out_of_memory", function()
  t.skip_if_sanitized "limits the address space"
  t.equal(t.shell(("ulimit -v 600000; timeout 120 %s %s"):format(t.luajit, t.temporary_file [[
    jit.off()
    local pool = require "holdall".pool { workers = 1 }
    local function small() return #("x"):rep(1e6) end
    pool:submit(small):wait()
    local futures = {
      pool:submit(function(list) while true do list = { list, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14 } end end),
      pool:submit(small),
    }
    local length = futures[2]:wait()
    io.write(select(2, pcall(futures[1].wait, futures[1])):match "not enough memory", " ", length)]])),
    "not enough memory 1000000")
end)

t.test("a_dictionary_is_no_list", function()
  local pool = holdall.pool { workers = 1 }
  t.raises(function() pool:map(type, { name = 1 }) end, "bad argument #2 to 'map'", "'name'")
  t.raises(function() pool:imap(type, { n = 0, name = 1 }) end, "bad argument #2 to 'imap'", "'name'")
  t.same({ pool:map(type, { n = 0 }), pool:map(type, { 1, name = 2 }) }, { {}, { "number" } })
  pool:close()
end)

t.test("imap_takes_an_iterator_with_a_state", function()
  local pool, file = holdall.pool { workers = 2 }, assert(io.open(t.temporary_file "a\nb\n"))
  local function results(...)
    local list = {}
    for index, result in pool:imap(string.upper, ...) do list[index] = result end
    return list
  end
  t.same(results(function(state) return state:read() end, file), { "A", "B" })
  t.same(results(pairs { key = 1 }), { "KEY" })
  t.same(results(ipairs { "x", "y" }), { "1", "2" })
  file:close()
  pool:close()
end)
