-- Runs the jobs of a Redis list, on any machine that reaches the server: luajit worker.lua HOST PORT
--
-- WHOEVER CAN WRITE TO THAT LIST CAN RUN ANY CODE HERE. Keep the server private.

local holdall = require "holdall"
local redis = require "redis"

local host, port = ...
assert(tonumber(port), "usage: luajit worker.lua HOST PORT")
redis.commands.connection = redis.command "CLIENT"
local server = redis.connect(host, tonumber(port))

-- A job stays in this list until its result is in, so submit.lua can tell what a dead worker was doing.
local name = server:connection "ID"
local taken = "holdall:taken:" .. name

local function run(job)
  return holdall.encode { id = job.id, worker = name, result = holdall.decode(job.work, { trusted = true })() }
end

while true do
  local job = holdall.decode(server:brpoplpush("holdall:jobs", taken, 0))
  local ok, reply = pcall(run, job)
  if not ok then reply = holdall.encode { id = job.id, worker = name, fault = tostring(reply) } end
  server:transaction(function(together)
    together:lpush(job.reply_to, reply)
    together:del(taken)
  end)
end
