-- The jobs of one `map` or `imap`: runs of items for a function that each worker receives once. They have a ticket of
-- their own, so no result turns up anywhere else.

local errors = require "holdall.errors"
local names = require "holdall.item_names"
local protocol = require "holdall.pool.protocol"
local ticket = require("holdall.core").ticket

local stream = {}

local SECONDS_BETWEEN_LOOKS = 0.25

---@class holdall.Stream
---@field private state holdall.PoolState keeps the workers alive
---@field private ticket any
---@field private counts table<integer, integer> the size of each pending job, by its first index
local Stream = {}
Stream.__index = Stream

---@param state holdall.PoolState
---@param fn function
---@return holdall.Stream
function stream.new(state, fn)
  local own = ticket.new(state.pool, (state[1](protocol.ROUTINE, fn)))
  return setmetatable({ state = state, ticket = own, counts = {} }, Stream)
end

---How many pending jobs keep the workers busy. On a queue this changes, as they come and go.
---@return integer
function Stream:window()
  local queue = self.state.queue
  return protocol.JOBS_PER_WORKER * (queue and math.max(queue:count_workers(), 1) or self.state.workers)
end

---Encodes a run of items. An error names the item only if it is alone.
---@param first integer
---@param count integer
---@param ... any
---@return holdall.Message request
---@return integer bytes
function Stream:pack(first, count, ...)
  return self.state[1](count == 1 and { "count", names.items(first, 1) } or nil, count, ...)
end

---@param request holdall.Message
---@param first integer
---@param count integer
function Stream:send(request, first, count)
  ticket.submit(self.ticket, request, first)
  self.counts[first] = count
end

---How many jobs were sent and not yet received.
---@return integer
function Stream:pending() return ticket.pending(self.ticket) end

---Whether a job ends within the time.
---@param seconds number
---@return boolean
function Stream:wait(seconds)
  return ticket.wait(self.ticket, seconds)
end

---Whether to `receive` now. On a queue it waits for a while, and false asks for another look at the window.
---@return boolean
function Stream:is_due() return not self.state.queue or self:wait(SECONDS_BETWEEN_LOOKS) end

---Waits for whichever job ends first.
---@return integer first the index of its first item
---@return integer count how many items it had
---@return table outcome
function Stream:receive()
  local list, first = ticket.receive(self.ticket)
  if not list then errors.raise("closed", "the pool was closed before all items were done") end
  local count = self.counts[first]
  self.counts[first] = nil
  local done = list[1]
  if done and not (type(done) == "number" and done >= 1 and done <= count) then
    errors.raise("corrupt", "what came back for %s is not from a worker", names.items(first, count))
  end
  return first, count, list
end

---The value to raise for a job that failed.
---@param first integer
---@param count integer
---@param failure holdall.Failure
---@return any
function stream.error(first, count, failure)
  return protocol.error(failure, failure.item and names.items(failure.item, 1) or names.items(first, count))
end

---Cancels the jobs that have not started, and lets the workers drop the function.
function Stream:close()
  ticket.close(self.ticket)
end

return stream
