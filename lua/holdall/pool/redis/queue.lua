-- What the owner of a pool on Redis shares with its relay.

local address = require "holdall.pool.redis.address"
local core = require "holdall.core"
local errors = require "holdall.errors"
local protocol = require "holdall.pool.protocol"

local ticket = core.ticket

---@class holdall.RelaySettings
---@field address holdall.RedisAddress
---@field most_jobs integer under way at once
---@field has_init boolean
---@field compact boolean
---@field storages? string
---@field workers holdall.Tensor whose one element the relay sets
---@field cancels holdall.Channel of questions: a job's `series`, and a channel for the `answer`

---@class holdall.Queue
---@field shown string its URL, without secrets
---@field private workers holdall.Tensor
---@field private most_workers integer
---@field private cancels holdall.Channel
local Queue = {}
Queue.__index = Queue

---@param options holdall.PoolOptions
---@param most_workers integer of any pool
---@return holdall.Queue
---@return holdall.Message settings for the relay
function Queue.new(options, most_workers)
  local place, complaint = address.parse(options.redis)
  if not place then errors.argument(1, "pool", "option 'redis': %s", complaint) end
  ---@cast place holdall.RedisAddress
  if options.processes or options.storages == "share" then
    errors.argument(1, "pool", "option 'redis' rules out %s", options.processes and "'processes'" or "shared storages")
  end
  local self = setmetatable({ shown = place.shown, workers = core.tensor("int32", { 1 }), cancels = core.channel(),
    most_workers = options.workers or most_workers }, Queue)
  ---@type holdall.RelaySettings
  local settings = { address = place, most_jobs = options.workers or most_workers * protocol.JOBS_PER_WORKER,
    has_init = options.init ~= nil, compact = options.compact ~= false, storages = options.storages,
    workers = self.workers, cancels = self.cancels }
  return self, core.share { settings }
end

---How many workers the pool can keep busy now.
---@return integer
function Queue:count_workers() return math.min(self.workers[1], self.most_workers) end

---Takes a future's job back from Redis, unless a worker has started it.
---@param future holdall.Future
---@return boolean
function Queue:cancel(future)
  local answer = core.channel()
  self.cancels:send { series = ticket.series(future), answer = answer }
  core.wait_any { answer, future }
  return answer:try_receive() == true and ticket.wait(future)
end

return Queue
