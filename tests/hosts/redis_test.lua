-- A pool on Redis does what one on threads does, or says why it cannot.

local holdall = require "holdall"
local jobs = require "jobs"
local rig = require "redis_rig"
local t = require "harness"

local function range(count)
  local list = {}
  for i = 1, count do list[i] = i end
  return list
end

local function double(number) return number * 2 end

rig.test("the_example_prints_each_sum", function(redis)
  redis:worker()
  local output = t.shell(("timeout 60 %s examples/redis.lua %s"):format(t.luajit, redis:url()))
  t.equal(output, "row 1: 1000\nrow 2: 2000\nrow 3: 3000\nrow 4: 4000\nrow 5: 5000\nrow 6: 6000\n")
end)

rig.test("submit_map_and_imap_give_their_results", function(redis)
  redis:worker()
  redis:worker()
  local pool, bytes = redis:pool(), ("\0\r\n\255"):rep(2 ^ 18)
  t.same({ pool:submit(function(...) return select("#", ...), ... end, bytes, nil, 3):wait() }, { 3, bytes, nil, 3 })
  local doubled = pool:map(double, range(5000))
  for i = 1, 5000 do t.equal(doubled[i], 2 * i) end
  local count = 0
  for index, result in pool:imap(double, range(200)) do
    count = count + 1
    t.same({ index, result }, { count, 2 * count })
  end
  t.equal(count, 200)
  t.equal(tostring(pool), "pool (2 workers on " .. redis:url() .. ")")
end)

rig.test("a_future_wakes_wait_any_and_the_descriptor_without_being_asked", function(redis)
  local pool = redis:pool()
  local future = pool:submit(double, 21)
  t.raises(function() future:wait(0.05) end, "holdall: timeout:")
  assert(not jobs.is_readable(pool:fd(), 0))
  redis:worker()
  assert(jobs.is_readable(pool:fd(), 60))
  t.same({ pool:poll(), holdall.wait_any { holdall.channel(), future }, future:wait() }, { 1, 2, 42 })
end)

rig.test("workers_that_join_during_a_map_get_its_items", function(redis)
  local pool, runs = redis:pool(), rig.new_file()
  local late_worker = ("sleep 0.3; exec %s worker %s"):format(rig.command, t.quote(redis:url()))
  for _ = 1, 3 do redis:start("sh -c " .. t.quote(late_worker)) end
  t.same(pool:map(function(item)
    rig.append(runs)
    rig.await_lines(runs, 3)
    return item
  end, range(3)), range(3))
end)

rig.test("the_option_workers_bounds_the_jobs_under_way", function(redis)
  redis:worker()
  redis:worker()
  local pool, job, runs, gate = redis:pool { workers = 1 }, rig.gated_job()
  local first, second = pool:submit(job), pool:submit(job)
  rig.await_lines(runs, 1)
  t.equal(redis:pool():submit(double, 1):wait(), 2) -- which would come after the second
  t.equal(#rig.lines(runs), 1)
  rig.append(gate)
  t.same({ first:wait(), (second:wait()) }, { "done", "done" })
end)

rig.test("a_function_and_its_storages_go_to_each_worker_once", function(redis)
  redis:worker()
  redis:worker()
  local pool, data, SIZE = redis:pool(), holdall.tensor("uint8", { 2 ^ 22 }):fill(3), 2 ^ 22
  for _, result in pool:imap(function(item) return data[item] end, range(100)) do t.equal(result, 3) end
  t.at_most(redis:statistic "total_net_input_bytes", 1.5 * SIZE)
  t.at_most(redis:statistic "total_net_output_bytes", 2.5 * SIZE)
  jobs.eventually(function() return redis:statistic "used_memory" < SIZE end, "Redis drops the function")
end)

rig.test("a_storage_is_a_snapshot_that_jobs_may_write_only_as_a_copy", function(redis)
  local data, pool = holdall.tensor("int32", { 2 }, { shared = true }):fill(1), redis:pool()
  local read = pool:submit(function() return data:clone() end)
  data:fill(2)
  redis:worker()
  t.same(read:wait():totable(), { 1, 1 })
  read:wait():fill(9)
  local function write() return data:fill(7)[1] end
  t.raises(function() pool:submit(write):wait() end, "read-only")
  t.equal(redis:pool { storages = "copy" }:submit(write):wait(), 7)
  t.equal(data[1], 2)
end)

rig.test("errors_have_their_item_worker_and_traceback", function(redis)
  redis:worker()
  local pool = redis:pool()
  local function fails(item) return item == 7 and error "seven" end
  t.raises(function() pool:map(fails, range(9)) end, "seven", "in item 7, on worker 1", "stack traceback", "redis_test")
  t.same(t.raises(function() pool:submit(error, { code = 5 }):wait() end), { code = 5 })
  t.raises(function() pool:submit(function() return io.tmpfile() end):wait() end, "holdall: unsendable: a file")
  local large = holdall.tensor("uint8", { 5000 })
  t.raises(function() redis:pool { max_bytes = 4000 }:submit(function() return large end) end, "holdall: too_large:")
end)

rig.test("init_runs_once_in_each_worker_and_its_globals_are_the_workers", function(redis)
  local runs = rig.new_file()
  local function init(number) _G.mine = rig.append(runs, number) and "the worker's" end
  local early = redis:pool { init = init } -- before there is a worker to say what init defines
  redis:worker()
  rawset(_G, "mine", "the owner's")
  local job = loadstring "return mine"
  t.equal(early:submit(job):wait(), "the worker's")
  rawset(_G, "mine", io.tmpfile())
  local pool = redis:pool { init = init }
  t.equal(pool:submit(job):wait(), "the worker's")
  rawset(_G, "mine", nil)
  redis:worker()
  pool:map(function() return rig.await_lines(runs, 3) end, range(2))
  t.same(rig.lines(runs), { "1", "1", "2" })
end)

rig.test("an_error_of_init_is_the_pools_or_else_each_jobs", function(redis)
  local options = { init = function() error "no licence" end }
  local early = redis:pool(options)
  redis:worker()
  t.raises(function() redis:pool(options) end, "no licence", "in init")
  for _ = 1, 2 do t.raises(function() early:submit(double, 1):wait() end, "no licence") end
end)

rig.test("a_seed_gives_the_numbers_that_it_gives_on_threads", function(redis)
  redis:worker()
  local function draw(pool)
    local function random() return math.random() end
    local drawn = { pool:submit(random):wait(), pool:map(random, range(20)) }
    drawn.first = pool:submit(loadstring "return first"):wait()
    pool:close()
    return drawn
  end
  local function init() _G.first = math.random() end
  t.same(draw(redis:pool { seed = 7, init = init }), draw(holdall.pool { seed = 7, init = init, workers = 1 }))
end)

rig.test("pools_on_one_queue_have_their_own_globals_and_results", function(redis)
  redis:worker()
  local pools, count = { redis:pool(), redis:pool() }, loadstring "total = (total or 0) + step * ... return total"
  rawset(_G, "step", 10)
  local futures = {}
  for i = 1, 6 do futures[i] = pools[i % 2 + 1]:submit(count, i % 2 + 1) end
  rawset(_G, "step", nil)
  for i = 1, 6 do t.equal(futures[i]:wait(), 10 * (i % 2 + 1) * math.ceil(i / 2)) end
end)

rig.test("results_are_data_unless_the_pool_is_trusted", function(redis)
  redis:worker()
  local Point = {}
  Point.__index = Point
  function Point:norm() return self.x end
  local function make() return setmetatable({ x = 3 }, Point) end
  local pool, trusted = redis:pool(), redis:pool { trusted = true }
  t.raises(function() pool:submit(make):wait() end, "holdall: untrusted:", "trusted = true")
  t.raises(function() pool:map(function() return double end, { 1 }) end, "holdall: untrusted:")
  t.equal(pool:submit(function() return setmetatable({}, { __index = { x = 4 } }) end):wait().x, 4)
  t.equal(getmetatable(trusted:submit(make):wait()), Point)
  t.equal(trusted:submit(function() return double end):wait()(4), 8)
end)

rig.test("a_forged_outcome_is_an_error", function(redis)
  local pool = redis:pool()
  local outcomes = "holdall:test:" .. redis:call("ZRANGE", "holdall:test:pools", 0, -1)[1] .. ":outcomes"
  for _, forged in ipairs { "noise", holdall.encode(5) } do
    local future = pool:submit(double, 1)
    redis:await_entries(1)
    local entry = redis:call("XRANGE", "holdall:test:jobs", "-", "+")[1]
    redis:call("XADD", outcomes, "*", "job", entry[2][4], "entry", entry[1], "outcome", forged)
    t.raises(function() future:wait(60) end, "holdall: corrupt:")
    redis:await_entries(0)
  end
  redis:call("XADD", outcomes, "*", "what", "ever")
  redis:call("XADD", "holdall:test:jobs", "*", "what", "ever")
  redis:worker()
  t.equal(pool:submit(double, 1):wait(60), 2)
end)

rig.test("a_worker_gets_the_modules_that_its_machine_lacks", function(redis)
  redis:worker()
  local pool, path, folder = redis:pool(), package.path, t.temporary_path()
  t.equal(pool:submit(double, 1):wait(), 2)
  t.shell("mkdir " .. t.quote(folder))
  t.write_file(folder .. "/only_here.lua", "local M = {} function M.triple(x) return 3 * x end return M")
  package.path = folder .. "/?.lua;" .. path
  local module = require "only_here"
  holdall.encode(module.triple) -- by which holdall learns of it
  os.remove(folder .. "/only_here.lua")
  package.path = path
  t.equal(pool:submit(function() return module.triple(2) end):wait(), 6)
end)

rig.test("cancel_takes_back_a_job_that_no_worker_has_started", function(redis)
  local pool, job, runs, gate = redis:pool(), rig.gated_job()
  local futures = { pool:submit(job), pool:submit(job), pool:submit(job) }
  redis:await_entries(2)
  for _, i in ipairs { 3, 2 } do
    t.same({ futures[i]:cancel(), futures[i]:ready(), futures[i]:cancel() }, { true, true, false })
    t.raises(function() futures[i]:wait() end, "holdall: cancelled:")
  end
  for _ = 1, 50 do assert(pool:submit(job):cancel()) end
  redis:worker()
  rig.await_lines(runs, 1)
  t.equal(futures[1]:cancel(), false)
  rig.append(gate)
  t.same({ futures[1]:wait(), futures[1]:cancel() }, { "done", false })
  t.same({ pool:submit(double, 1):wait(), #rig.lines(runs) }, { 2, 1 })
end)

rig.test("stop_ends_a_job_in_any_loop", function(redis)
  redis:worker()
  local pool, runs = redis:pool(), rig.new_file()
  local future = pool:submit(function()
    rig.append(runs)
    while true do end
  end)
  rig.await_lines(runs, 1)
  assert(future:stop())
  t.raises(function() future:wait() end, "holdall: cancelled:")
  t.same({ pool:submit(double, 1):wait(60), #rig.lines(runs) }, { 2, 1 })
end)

rig.test("close_cancels_what_waits_and_waits_for_what_runs", function(redis)
  local worker, runs = redis:worker(), rig.new_file()
  local pool, port = redis:pool(), redis.port
  local running = pool:submit(function()
    local client = require "redis".connect("127.0.0.1", port)
    local function await(count)
      jobs.eventually(function() return client:raw_cmd "XLEN holdall:test:jobs" == count end, "the stream changes")
    end
    await(2)
    rig.append(runs, jobs.process_id())
    await(1)
    return "done"
  end)
  local waiting = pool:submit(double, 1)
  local process = tonumber(rig.await_lines(runs, 1)[1])
  pool:close()
  t.equal(running:wait(0), "done")
  t.raises(function() waiting:wait(0) end, "holdall: cancelled:")
  t.raises(function() pool:submit(double, 1) end, "holdall: closed:")
  jobs.eventually(function() return not jobs.kill(process, 0) end, "the worker ends the pool's process")
  t.same({ redis:call "DBSIZE", (redis:call("XLEN", "holdall:test:jobs")) }, { 3, 0 })
  worker:signal "INT"
  worker:wait()
  t.equal(redis:call "DBSIZE", 0)
end)

rig.test("what_cannot_work_on_redis_says_so", function(redis)
  redis:worker()
  local pool = redis:pool { trusted = true }
  t.raises(function() pool:broadcast(double, 1) end, "holdall: incompatible: pool:broadcast() cannot work on Redis")
  t.raises(function() pool:worker(1) end, "holdall: incompatible: pool:worker() cannot work on Redis")
  local CHANNEL = "holdall: unsendable: a channel cannot go to another machine"
  t.raises(function() pool:submit(double, { holdall.channel() }) end, CHANNEL)
  t.raises(function() pool:submit(function() return holdall.channel() end):wait() end, CHANNEL)
  t.raises(function() redis:pool { processes = true } end, "rules out 'processes'")
  t.raises(function() redis:pool { storages = "share" } end, "rules out shared storages")
  t.raises(function() holdall.pool { trusted = false } end, "only with 'redis'")
end)
