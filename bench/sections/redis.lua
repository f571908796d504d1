-- A pool on a Redis of its own, on loopback: jobs a second, and what each costs the server.

package.path = debug.getinfo(1, "S").source:match "^@(.*)sections/redis%.lua$" .. "../tests/?.lua;" .. package.path

local rig = require "redis_rig"

local JOBS, ROUNDS = 2000, 5

local function double(number) return number * 2 end

local function server_seconds(redis) return redis:statistic "used_cpu_sys" + redis:statistic "used_cpu_user" end

-- Returns the median of the jobs a second, and the server's mean CPU time for a job.
local function run_jobs(measure, redis)
  local pool, rounds = redis:pool(), 0
  local before = server_seconds(redis)
  local seconds = measure.alternate({
    submit = function()
      local futures = {}
      for i = 1, JOBS do futures[i] = pool:submit(double, i) end
      for i = 1, JOBS do assert(futures[i]:wait() == i * 2) end
      rounds = rounds + 1
    end,
  }, ROUNDS)
  pool:close()
  return JOBS / seconds.submit, (server_seconds(redis) - before) / (rounds * JOBS)
end

return function(measure)
  if rig.lack() then return { { work = "small jobs through Redis", skipped = rig.lack() } } end
  local rows = {}
  rig.run(function(redis)
    local rate, cost
    for i, workers in ipairs { "1 worker", "2 workers" } do
      redis:worker()
      rate, cost = run_jobs(measure, redis)
      rows[i] = { work = "small jobs through Redis, " .. workers, figure = rate, unit = "jobs/s" }
    end
    rows[3] = { work = "Redis's CPU time for one of them", figure = cost * 1e6, unit = "us",
      note = ("so one server is full at %.0f jobs/s"):format(1 / cost) }
  end)
  return rows
end
