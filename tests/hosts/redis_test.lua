local t = require "harness"
local jobs = require "jobs"

local started = {}

local function start(command)
  local pipe = assert(io.popen("echo $$; exec " .. command .. " 2>&1"))
  started[#started + 1] = { pipe = pipe, id = pipe:read "*l" }
  return started[#started]
end

-- A process keeps its number until its pipe is closed, even after it has ended.
local function signal(process, name) os.execute(("kill -%s %s"):format(name, process.id)) end

local function start_server()
  local probe = assert(require "socket".bind("127.0.0.1", 0))
  local _, port = probe:getsockname()
  probe:close()
  local server = start(("redis-server --bind 127.0.0.1 --port %d --save '' --appendonly no"):format(port))
  for line in server.pipe:lines() do
    if line:find "[Rr]eady to accept connections" then return port end
  end
  error "redis-server did not start"
end

local function start_example(name, port)
  return start(("%s examples/redis/%s.lua 127.0.0.1 %d"):format(t.luajit, name, port))
end

-- Runs `body` with a server of its own and two workers that wait for a job, and ends them all afterwards.
local function with_workers(body)
  if select(2, t.shell "command -v redis-server") ~= 0 then t.skip "redis-server is not installed" end
  if not package.searchpath("redis", package.path) then t.skip "lua-redis is not installed" end
  local ok, fault = xpcall(function()
    local port = start_server()
    local server, workers = require "redis".connect("127.0.0.1", port), {}
    for i = 1, 2 do
      workers[i] = start_example("worker", port)
      jobs.eventually(function() return tonumber(server:info().clients.blocked_clients) == i end, "a worker waits")
    end
    body(port, workers, server)
  end, debug.traceback)
  while started[1] do
    local process = table.remove(started)
    signal(process, "KILL")
    process.pipe:close()
  end
  assert(ok, fault)
end

-- Checks the results, and returns how many workers made them.
local function count_workers(output)
  local seen, count = {}, 0
  for id = 1, 6 do
    local worker = assert(output:match(("job %d, on worker (%%d+): %d\n"):format(id, id * 1000)), output)
    if not seen[worker] then count = count + 1 end
    seen[worker] = true
  end
  return count
end

t.test("jobs_and_results_go_through_lists_to_two_worker_processes", function()
  with_workers(function(port) t.equal(count_workers(start_example("submit", port).pipe:read "*a"), 2) end)
end)

t.test("a_job_whose_worker_is_killed_runs_again", function()
  with_workers(function(port, workers, server)
    signal(workers[1], "STOP") -- it has waited longest, so the server hands it the first job
    local submitter = start_example("submit", port)
    jobs.eventually(function() return server:keys "holdall:taken:*"[1] end, "a job is taken")
    signal(workers[1], "KILL")
    t.equal(count_workers(t.contains(submitter.pipe:read "*a", "died; its job will run again")), 1)
  end)
end)
