-- The future that `pool:submit` gives: a ticket with one job. Its environment is at first the pool's, which keeps the
-- workers alive, and then the job's outcome.

local errors = require "holdall.errors"
local outcome = require "holdall.pool.outcome"
local ticket = require("holdall.core").ticket

local future = {}

local Future = {}

---Submits a request, and empties its message.
---@param state holdall.PoolState
---@param request holdall.Message
---@return holdall.Future
function future.new(state, request)
  local self = ticket.new(state.pool)
  debug.setfenv(self, state)
  ticket.submit(self, request)
  return self
end

---@param self any
---@param name string
---@return table? outcome if it has been received
local function outcome_of(self, name)
  if getmetatable(self) ~= ticket.metatable then
    errors.argument(1, name, "future expected; call it as future:%s()", name)
  end
  local environment = debug.getfenv(self)
  return not environment.pool and environment or nil
end

---@param self holdall.Future
---@param seconds? number
---@return table outcome
local function receive(self, seconds)
  local list = ticket.receive(self, seconds)
  if list == false then
    errors.raise("timeout", "the job has not ended after %s s; wait again, or cancel it", seconds)
  elseif not list then
    errors.raise("cancelled", "the job was cancelled, or its pool closed, before it started")
  end
  ---@cast list table
  debug.setfenv(self, list)
  return list
end

---Returns the job's results or raises its error, the same ones each time.
---@param seconds? number after which it raises `timeout`, and the job goes on
---@return any ...
function Future:wait(seconds)
  local list = outcome_of(self, "wait")
  if seconds ~= nil and not (type(seconds) == "number" and seconds >= 0) then
    errors.argument(1, "wait", "seconds must be a number that is not negative")
  end
  list = list or receive(self, seconds)
  if not list[1] then error(outcome.error(list, "a job"), 0) end
  return unpack(list, 2, list[1] + 1)
end

---Whether `wait` would return or raise at once.
---@return boolean
function Future:ready()
  return outcome_of(self, "ready") ~= nil or ticket.wait(self, 0)
end

---Drops the job if it has not started, and says whether this call did so.
---@return boolean
function Future:cancel()
  return not outcome_of(self, "cancel") and ticket.cancel(self)
end

ticket.metatable.__index = Future

---@param self holdall.Future
---@return string
function ticket.metatable.__tostring(self)
  return self:ready() and "future (ready)" or "future (pending)"
end

return future
