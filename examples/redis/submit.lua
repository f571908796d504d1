-- Sends closures to worker.lua through a Redis list, and gathers their results: luajit submit.lua HOST PORT

local holdall = require "holdall"
local redis = require "redis"

local host, port = ...
assert(tonumber(port), "usage: luajit submit.lua HOST PORT")
redis.commands.connection = redis.command "CLIENT"
local server = redis.connect(host, tonumber(port))
local replies = "holdall:replies:" .. server:connection "ID"

-- Puts back the job of each worker whose connection has gone.
local function rescue_jobs()
  for _, taken in ipairs(server:keys "holdall:taken:*") do
    local worker = taken:match "%d+$"
    if server:connection("LIST", "ID", worker) == "" and server:rpoplpush(taken, "holdall:jobs") then
      print(("worker %s died; its job will run again"):format(worker))
    end
  end
end

local JOBS, COLUMNS = 6, 1000
local samples = holdall.tensor("float64", { JOBS, COLUMNS })

for id = 1, JOBS do
  local row = samples[id]:fill(id) -- only this row's bytes are sent
  local work = holdall.encode(function()
    local sum = 0
    for i = 1, COLUMNS do sum = sum + row[i] end
    return sum
  end)
  server:lpush("holdall:jobs", holdall.encode { id = id, reply_to = replies, work = work })
end

for _ = 1, JOBS do
  local popped
  repeat
    popped = server:brpop(replies, 1)
    if not popped then rescue_jobs() end
  until popped
  local reply = holdall.decode(popped[2]) -- as data only, so a worker cannot run code here
  print(("job %d, on worker %d: %s"):format(reply.id, reply.worker, reply.fault or reply.result))
end
