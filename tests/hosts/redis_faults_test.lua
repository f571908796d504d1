-- A pool on Redis when workers, owners, connections and the server fail.

local jobs = require "jobs"
local rig = require "redis_rig"
local t = require "harness"

local SHORT = 2 -- seconds, the least timeout

local function double(number) return number * 2 end

rig.test("the_job_of_a_killed_worker_runs_again", function(redis)
  local doomed, pool, job, runs, gate = redis:worker(redis:url(SHORT)), redis:pool(), rig.gated_job()
  local future = pool:submit(job)
  rig.await_lines(runs, 1)
  doomed:kill()
  redis:worker()
  rig.await_lines(runs, 2)
  rig.append(gate)
  t.same({ future:wait(60), #rig.lines(runs), #redis:call("XINFO", "CONSUMERS", "holdall:test:jobs", "workers") },
    { "done", 2, 1 })
end)

rig.test("a_job_that_kills_its_worker_gives_crashed_after_three_runs", function(redis)
  redis:worker()
  local pool, runs = redis:pool(), rig.new_file()
  local function crash(survives) return rig.append(runs) == survives or jobs.exit(3) end
  t.raises(function() pool:submit(crash, 0):wait(60) end, "holdall: crashed:", "3 times", "exited with status 3")
  t.equal(#rig.lines(runs), 3)
  t.same(pool:map(crash, { 6 }), { true })
end)

rig.test("a_job_that_takes_down_three_machines_gives_crashed", function(redis)
  local is_worker = {}
  for _ = 1, 4 do is_worker[redis:worker(redis:url(SHORT)).id] = true end
  local pool, runs = redis:pool(), rig.new_file()
  local future = pool:submit(function()
    rig.append(runs)
    local parent = jobs.status "PPid"
    jobs.kill(assert(is_worker[parent]) and parent, 9)
    jobs.sleep(60)
  end)
  t.raises(function() future:wait(60) end, "holdall: crashed:", "3 times", "fell silent")
  t.same({ pool:submit(double, 1):wait(60), #rig.lines(runs) }, { 2, 3 })
end)

rig.test("a_worker_that_is_interrupted_hands_its_job_back", function(redis)
  local worker, pool, job, runs, gate = redis:worker(redis:url(3600)), redis:pool(), rig.gated_job()
  local future = pool:submit(job)
  rig.await_lines(runs, 1)
  worker:signal "INT"
  worker:wait()
  rig.append(gate)
  redis:worker()
  t.equal(future:wait(60), "done")
end)

rig.test("a_slow_job_is_not_taken_for_a_dead_one", function(redis)
  local TIMEOUT, runs = 4, rig.new_file()
  for _ = 1, 3 do redis:worker(redis:url(TIMEOUT)) end
  local pool = redis:pool()
  local in_c = pool:submit(function() jobs.sleep(rig.append(runs) and 1.5 * TIMEOUT) end)
  local compiled = pool:submit(function()
    rig.append(runs)
    local ffi = require "ffi"
    ffi.cdef "long time(long *);"
    local deadline = ffi.C.time(nil) + 1.5 * TIMEOUT
    while ffi.C.time(nil) <= deadline do end
  end)
  in_c:wait(60)
  compiled:wait(60)
  t.equal(#rig.lines(runs), 2)
end)

rig.test("a_worker_that_wakes_from_the_dead_doubles_no_result", function(redis)
  local frozen, pool, job, runs, gate = redis:worker(redis:url(SHORT)), redis:pool(), rig.gated_job()
  local results = pool:imap(job, { 1 })
  rig.await_lines(runs, 1)
  frozen:signal "STOP"
  local other = redis:worker()
  rig.await_lines(runs, 2)
  rig.append(gate)
  t.same({ results() }, { 1, "done" })
  other:signal "INT"
  frozen:signal "CONT"
  t.same({ pool:submit(double, 2):wait(60), pool:poll(), results() == nil }, { 4, 2, true })
end)

-- Runs an imap in which `disturb` is called now and then, and checks that each result comes once.
local function check_imap(redis, disturb)
  redis:worker()
  redis:worker()
  local COUNT, offset, drawn, seen = 300, { 1000 }, 0, {}
  local function draw()
    drawn = drawn + 1
    return drawn <= COUNT and drawn or nil
  end
  for index, result in redis:pool():imap(function(item) return item + offset[1] end, draw, { ordered = false }) do
    t.equal(result, index + 1000)
    seen[#seen + 1] = index
    if #seen % 100 == 50 then disturb() end
  end
  table.sort(seen)
  for i = 1, COUNT + 1 do t.equal(seen[i], i <= COUNT and i or nil) end
end

local function restart(redis)
  redis.server:kill()
  redis:start_server()
end

rig.test("lost_connections_are_made_again", function(redis)
  check_imap(redis, function() redis:call("CLIENT", "KILL", "TYPE", "normal") end)
end)

rig.test("an_idle_worker_outlasts_any_number_of_lost_connections", function(redis)
  redis:worker()
  for _ = 1, 7 do
    jobs.eventually(function() return redis:statistic "blocked_clients" == 1 end, "the worker waits")
    redis:call("CLIENT", "KILL", "TYPE", "normal")
  end
  t.equal(redis:pool():submit(double, 1):wait(60), 2)
end)

rig.test("a_server_that_restarts_empty_loses_no_result", function(redis)
  check_imap(redis, function() restart(redis) end)
end)

rig.test("a_server_that_restarts_from_an_old_snapshot_doubles_no_result", function(redis)
  local has_saved = false
  check_imap(redis, function()
    if has_saved then restart(redis) else has_saved = redis:call "SAVE" end
  end)
  redis:await_entries(0)
end)

rig.test("an_outage_longer_than_the_timeout_kills_no_job", function(redis)
  local TIMEOUT = 4
  redis:worker(redis:url(TIMEOUT))
  redis:worker(redis:url(TIMEOUT))
  local pool, job, runs, gate = redis:pool(), rig.gated_job()
  local future = pool:submit(job)
  rig.await_lines(runs, 1)
  redis.server:kill()
  jobs.sleep(TIMEOUT + 1)
  local meanwhile = pool:submit(double, 4)
  redis:start_server()
  t.equal(meanwhile:wait(60), 8)
  rig.append(gate)
  t.same({ future:wait(60), #rig.lines(runs) }, { "done", 1 })
end, "--appendonly yes --appendfsync always")

rig.test("jobs_fail_while_the_server_stays_away_and_work_once_it_is_back", function(redis)
  local worker, pool, futures = redis:worker(), redis:pool { redis = redis:url(SHORT) }, {}
  redis.server:kill()
  for i = 1, 50 do futures[i] = pool:submit(double, i) end
  assert(table.remove(futures, 1):cancel())
  for _, future in ipairs(futures) do
    t.raises(function() future:wait(60) end, "holdall: io: " .. redis:url(), "the pool has tried for 6 s")
  end
  redis:start_server()
  worker:await "connected to"
  jobs.eventually(function() return redis:call("EXISTS", "holdall:test:pools") == 1 end, "the pool is back")
  t.equal(pool:submit(double, 1):wait(60), 2)
end)

rig.test("what_the_server_will_not_take_fails_alone", function(redis)
  redis:worker()
  local pool = redis:pool()
  local job, result = pool:submit(string.len, ("x"):rep(2 ^ 21)), pool:submit(string.rep, "x", 2 ^ 21)
  local light = pool:submit(double, 1)
  t.raises(function() job:wait(60) end, "holdall: io:", "send the job", "proto-max-bulk-len")
  t.raises(function() result:wait(60) end, "holdall: io:", "send the result", "proto-max-bulk-len")
  t.equal(light:wait(60), 2)
end, "--proto-max-bulk-len 1mb")

rig.test("jobs_fail_while_the_server_stays_full", function(redis)
  redis:worker()
  local pool = redis:pool { redis = redis:url(SHORT) }
  redis:call("CONFIG", "SET", "maxmemory", 1)
  t.raises(function() pool:submit(double, 1):wait(60) end, "holdall: io:", "OOM")
  redis:call("CONFIG", "SET", "maxmemory", 0)
  jobs.eventually(function() return pcall(pool.map, pool, double, { 1 }) end, "the pool works again")
end)

-- Starts an owner whose first job never ends.
local function start_owner(redis, runs)
  local script = t.temporary_file [[
    local url, runs = ...
    local pool = require "holdall".pool { redis = url }
    pool:map(function()
      require "redis_rig".append(runs, require "jobs".process_id())
      while true do require "jobs".sleep(1) end
    end, { 1, 2, 3 })]]
  return redis:start(("%s %s %s %s"):format(t.luajit, t.quote(script), t.quote(redis:url(SHORT)), t.quote(runs)))
end

rig.test("a_killed_owners_jobs_are_stopped_and_removed", function(redis)
  local runs = rig.new_file()
  redis:worker()
  local owner = start_owner(redis, runs)
  local process = tonumber(rig.await_lines(runs, 1)[1])
  owner:kill()
  redis:await_entries(0)
  jobs.eventually(function() return not jobs.kill(process, 0) end, "the job is stopped")
  local keys = redis:call("KEYS", "*")
  table.sort(keys)
  t.same(keys, { "holdall:test:clock", "holdall:test:jobs", "holdall:test:workers" })
end)

rig.test("every_key_expires_when_all_are_killed", function(redis)
  local runs, worker = rig.new_file(), redis:worker(redis:url(SHORT))
  local owner = start_owner(redis, runs)
  rig.await_lines(runs, 1)
  owner:kill()
  worker:kill()
  local keys = redis:call("KEYS", "*")
  t.equal(#keys, 5)
  for _, key in ipairs(keys) do
    local left = redis:call("PTTL", key)
    assert(left ~= -1 and left <= 3 * SHORT * 1000, key)
  end
end)
