-- The future that `pool:submit` gives.

local errors = require "holdall.errors"
local outcome = require "holdall.pool.outcome"

local future = {}

---@class holdall.Future
---@field package ticket any until the job has been received
---@field package pool? holdall.Pool keeps the workers alive until then
---@field package message? holdall.Message from then until it has been decoded
---@field package outcome? table after that
---@field package fault? string instead, for a job that did not run
local Future = {}
Future.__index = Future

local CANCELLED = "holdall: cancelled: the job did not start before it was cancelled or its pool was closed"

---@param pool holdall.Pool
---@param ticket any
---@return holdall.Future
function future.new(pool, ticket)
  return setmetatable({ pool = pool, ticket = ticket }, Future)
end

---@param self any
---@param name string
local function check_self(self, name)
  if getmetatable(self) ~= Future then errors.argument(1, name, "future expected; call it as future:%s()", name) end
end

---@param self holdall.Future whose ticket has settled
local function receive(self)
  local ok, received = pcall(self.ticket.receive, self.ticket)
  if ok and received then
    self.message = received
  else
    self.fault = received or CANCELLED
  end
  self.ticket, self.pool = nil, nil
end

---Returns the job's results or raises its error, the same ones each time.
---@param seconds? number after which it raises `timeout`, and the job goes on
---@return any ...
function Future:wait(seconds)
  check_self(self, "wait")
  if seconds ~= nil and not (type(seconds) == "number" and seconds >= 0) then
    errors.argument(1, "wait", "seconds must be a number that is not negative")
  end
  if self.ticket then
    if not self.ticket:wait(seconds) then
      errors.raise("timeout", "the job has not ended after %s s; wait again, or cancel it", seconds)
    end
    receive(self)
  end
  if self.message then self.outcome, self.message = outcome.open(self.message), nil end
  local list = self.outcome or error(self.fault, 0)
  if not list[1] then error(outcome.error(list, "a job"), 0) end
  return unpack(list, 2, list[1] + 1)
end

---Whether `wait` would return or raise at once.
---@return boolean
function Future:ready()
  check_self(self, "ready")
  return not self.ticket or self.ticket:wait(0)
end

---Drops the job if it has not started, and says whether this call did so.
---@return boolean
function Future:cancel()
  check_self(self, "cancel")
  return self.ticket ~= nil and self.ticket:cancel()
end

---@return string
function Future:__tostring()
  return self:ready() and "future (ready)" or "future (pending)"
end

return future
