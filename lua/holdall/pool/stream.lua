-- The jobs of one `map` or `imap`: runs of items for a function that each worker receives once. They have a ticket of
-- their own, so no result turns up anywhere else.

local errors = require "holdall.errors"
local names = require "holdall.item_names"
local protocol = require "holdall.pool.protocol"
local ticket = require("holdall.core").ticket

local stream = {}

---@class holdall.Stream
---@field pool holdall.Pool keeps the workers alive
---@field private pack_list holdall.Pack
---@field private ticket any
---@field private counts table<integer, integer> the size of each pending job, by its first index
local Stream = {}
Stream.__index = Stream

---@param pool holdall.Pool
---@param pack holdall.Pack
---@param fn function
---@return holdall.Stream
function stream.new(pool, pack, fn)
  local own = ticket.new(pool, (pack(protocol.ROUTINE, fn)))
  return setmetatable({ pool = pool, pack_list = pack, ticket = own, counts = {} }, Stream)
end

---Encodes a run of items. An error names the item only if it is alone.
---@param first integer
---@param count integer
---@param ... any
---@return holdall.Message request
---@return integer bytes
function Stream:pack(first, count, ...)
  return self.pack_list(count == 1 and { "count", names.items(first, 1) } or nil, count, ...)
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

---Waits for whichever job ends first.
---@return integer first the index of its first item
---@return integer count how many items it had
---@return table outcome
function Stream:receive()
  local list, first = ticket.receive(self.ticket)
  if not list then errors.raise("closed", "the pool was closed before all items were done") end
  local count = self.counts[first]
  self.counts[first] = nil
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
