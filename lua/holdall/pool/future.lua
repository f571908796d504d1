-- The future that `pool:submit` gives: a ticket with one job.

local errors = require "holdall.errors"
local outcome = require "holdall.pool.outcome"
local ticket = require("holdall.core").ticket

local future = {}

---@class holdall.Future
local Future = {}

---A future's environment. Exactly one field is set.
---@class holdall.FutureState
---@field pool? holdall.Pool keeps the workers alive until the job has been received
---@field message? holdall.Message from then until it has been decoded
---@field outcome? table after that
---@field fault? string instead, for a job that did not run

local CANCELLED = "holdall: cancelled: the job was cancelled, or its pool closed, before it started"

---Submits a request, and empties its message.
---@param pool holdall.Pool
---@param request holdall.Message
---@return holdall.Future
function future.new(pool, request)
  local self = ticket.new(pool)
  debug.setfenv(self, { pool = pool })
  ticket.submit(self, request)
  return self
end

---@param self any
---@param name string
---@return holdall.FutureState
local function state_of(self, name)
  if getmetatable(self) ~= ticket.metatable then
    errors.argument(1, name, "future expected; call it as future:%s()", name)
  end
  return debug.getfenv(self)
end

---@param self holdall.Future whose job has ended or was cancelled
---@param state holdall.FutureState
local function receive(self, state)
  local ok, received = pcall(ticket.receive, self)
  if ok and received then
    state.message = received
  else
    state.fault = received or CANCELLED
  end
  state.pool = nil
end

---Returns the job's results or raises its error, the same ones each time.
---@param seconds? number after which it raises `timeout`, and the job goes on
---@return any ...
function Future:wait(seconds)
  local state = state_of(self, "wait")
  if seconds ~= nil and not (type(seconds) == "number" and seconds >= 0) then
    errors.argument(1, "wait", "seconds must be a number that is not negative")
  end
  if state.pool then
    if not ticket.wait(self, seconds) then
      errors.raise("timeout", "the job has not ended after %s s; wait again, or cancel it", seconds)
    end
    receive(self, state)
  end
  if state.message then state.outcome, state.message = outcome.open(state.message), nil end
  local list = state.outcome or error(state.fault, 0)
  if not list[1] then error(outcome.error(list, "a job"), 0) end
  return unpack(list, 2, list[1] + 1)
end

---Whether `wait` would return or raise at once.
---@return boolean
function Future:ready()
  return not state_of(self, "ready").pool or ticket.wait(self, 0)
end

---Drops the job if it has not started, and says whether this call did so.
---@return boolean
function Future:cancel()
  return state_of(self, "cancel").pool ~= nil and ticket.cancel(self)
end

ticket.metatable.__index = Future

---@param self holdall.Future
---@return string
function ticket.metatable.__tostring(self)
  return self:ready() and "future (ready)" or "future (pending)"
end

return future
