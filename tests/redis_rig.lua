-- A redis-server of one's own on loopback, with `holdall worker` commands and pools, for the tests and the benchmark.

local holdall = require "holdall"
local jobs = require "jobs"
local t = require "harness"

local rig = {}

local Rig = {}
Rig.__index = Rig

local root = debug.getinfo(1, "S").source:match "^@(.*)tests/redis_rig%.lua$"

rig.command = ("%s %s"):format(t.luajit, t.quote(root .. "bin/holdall"))

-- What is not installed, if anything.
function rig.lack()
  if select(2, t.shell "command -v redis-server") ~= 0 then return "redis-server is not installed" end
  if not package.searchpath("redis", package.path) then return "lua-redis is not installed" end
end

local Process = {}
Process.__index = Process

-- A process keeps its number until its pipe is closed, even after it has ended.
function Process:signal(name) os.execute(("kill -%s %d"):format(name, self.id)) end

function Process:output() return t.read_file(self.log) end

function Process:await(text) jobs.eventually(function() return self:output():find(text) end, "it prints " .. text) end

function Process:wait()
  if self.pipe then self.pipe:close() end
  self.pipe = nil
end

function Process:kill()
  if self.pipe then self:signal "KILL" end
  self:wait()
end

function Rig:start(command)
  local log = t.temporary_file ""
  local pipe = assert(io.popen(("echo $$; exec %s >%s 2>&1"):format(command, t.quote(log))))
  local process = setmetatable({ pipe = pipe, id = tonumber(pipe:read "*l"), log = log }, Process)
  self.processes[#self.processes + 1] = process
  return process
end

-- Also starts it again, on the same port and with what it saved.
function Rig:start_server()
  self.server = self:start(("redis-server --bind 127.0.0.1 --port %d --dir %s --save '' %s"):format(self.port,
    t.quote(self.folder), self.server_options))
  self.server:await "[Rr]eady to accept connections"
end

-- One command, over a connection of its own.
function Rig:call(name, ...)
  local redis = require "redis"
  local client = redis.connect("127.0.0.1", self.port)
  if self.password then client:auth(self.password) end
  local reply = redis.command(name)(client, ...)
  client.network.socket:close()
  return reply
end

function Rig:statistic(name) return tonumber(self:call("INFO", "everything"):match("\n" .. name .. ":([%d.]+)")) end

function Rig:url(timeout, login)
  return ("redis://%s127.0.0.1:%d/test%s"):format(login or "", self.port, timeout and "?timeout=" .. timeout or "")
end

-- Returns once it has joined the queue. `prefix` is for `env`.
function Rig:worker(url, prefix)
  local worker = self:start(("env %s %s worker %s"):format(prefix or "", rig.command, t.quote(url or self:url())))
  worker:await "serves"
  return worker
end

function Rig:pool(options)
  options = options or {}
  options.redis = options.redis or self:url()
  local pool = holdall.pool(options)
  self.pools[#self.pools + 1] = pool
  return pool
end

function Rig:await_entries(count)
  jobs.eventually(function() return self:call("XLEN", "holdall:test:jobs") == count end, count .. " jobs are in Redis")
end

-- Runs `body` with a new rig, and ends all that it started.
function rig.run(body, server_options)
  -- It never listens, so the server can have its port, and nobody else gets that while the server is down.
  local reservation = assert(require "socket".tcp4())
  assert(reservation:setoption("reuseaddr", true))
  assert(reservation:bind("127.0.0.1", 0))
  local self = setmetatable({ port = tonumber((select(2, reservation:getsockname()))), folder = t.temporary_path(),
    server_options = server_options or "", processes = {}, pools = {} }, Rig)
  t.shell("mkdir " .. t.quote(self.folder))
  local ok, fault = xpcall(function()
    self:start_server()
    body(self)
  end, debug.traceback)
  for _, pool in ipairs(self.pools) do pool:close { stop = true } end
  for i = #self.processes, 1, -1 do self.processes[i]:kill() end
  reservation:close()
  if not ok then error(fault, 0) end
end

function rig.test(name, body, server_options)
  t.test(name, function()
    if rig.lack() then t.skip(rig.lack()) end
    rig.run(body, server_options)
  end)
end

-- Files, through which a test and its jobs signal each other.

function rig.new_file() return t.temporary_file "" end

-- Returns how many lines it then has.
function rig.append(path, line)
  local file = assert(io.open(path, "a"))
  file:write(line or "", "\n")
  file:close()
  return #rig.lines(path)
end

function rig.lines(path)
  local lines = {}
  for line in io.lines(path) do lines[#lines + 1] = line end
  return lines
end

function rig.await_lines(path, count)
  jobs.eventually(function() return #rig.lines(path) >= count end, "a file has " .. count .. " lines")
  return rig.lines(path)
end

-- A job that notes its process in `runs` as it starts, and returns "done" once `gate` has a line.
function rig.gated_job()
  local runs, gate = rig.new_file(), rig.new_file()
  return function()
    rig.append(runs, jobs.process_id())
    rig.await_lines(gate, 1)
    return "done"
  end, runs, gate
end

return rig
