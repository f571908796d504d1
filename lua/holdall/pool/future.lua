-- The methods of the future that `pool:submit` gives, which is a ticket with one job.

local errors = require "holdall.errors"
local protocol = require "holdall.pool.protocol"
local ticket = require("holdall.core").ticket

local Future = {}

---@param self any
---@param name string
local function check_future(self, name)
  if getmetatable(self) ~= ticket.metatable then
    errors.argument(1, name, "future expected; call it as future:%s()", name)
  end
end

---Returns the job's results or raises its error, the same ones each time.
---@param seconds? number after which it raises `timeout`, and the job goes on
---@return any ...
function Future:wait(seconds)
  check_future(self, "wait")
  if seconds ~= nil and not (type(seconds) == "number" and seconds >= 0) then
    errors.argument(1, "wait", "seconds must be a number that is not negative")
  end
  local list = ticket.outcome(self, seconds)
  if list == false then
    errors.raise("timeout", "the job has not ended after %s s; wait again, or stop it", seconds)
  elseif not list then
    errors.raise("cancelled", "the job was cancelled or stopped, or its pool closed before it started")
  end
  ---@cast list table
  if list[1] == 1 then return list[2] end -- as `unpack` would end the caller's trace
  local failure = protocol.failure(list)
  if failure then error(protocol.error(failure, "a job"), 0) end
  return unpack(list, 2, list[1] + 1)
end

---Whether `wait` would return or raise at once.
---@return boolean
function Future:ready()
  check_future(self, "ready")
  return ticket.wait(self, 0)
end

---Drops the job if it has not started, and says whether this call did so.
---@return boolean
function Future:cancel()
  check_future(self, "cancel")
  if ticket.cancel(self) then return true end
  local queue = not ticket.wait(self, 0) and debug.getfenv(self).queue -- until it has ended, that is its pool's state
  return queue and queue:cancel(self) or false
end

---As `cancel`, and also ends a job that runs.
---@return boolean
function Future:stop()
  check_future(self, "stop")
  return ticket.cancel(self, true)
end

ticket.metatable.__index = Future

---@param self holdall.Future
---@return string
function ticket.metatable.__tostring(self)
  return self:ready() and "future (ready)" or "future (pending)"
end
