-- What `holdall worker` keeps for one pool: a worker process, as a pool of one, to which it hands that pool's messages
-- undecoded. So no two pools share globals, and no job can hold up the lease.

local core = require "holdall.core"
local modules = require "holdall.pool.modules"
local start = require "holdall.pool.start"

local native, ticket = core.pool, core.ticket

---Is called while a job runs. It returns the seconds until its next call, or nil to stop the job.
---@alias holdall.Watcher fun(): number?

---The process's outcome as a string; a failure as a list, if it gave none; or nil for a job that was stopped.
---@alias holdall.RawOutcome string|table|nil

---@class holdall.Runner
---@field notices integer how many its pool had posted, at the last that it has
---@field routines table<number, any> tickets by series
---@field private pool holdall.Pool
---@field private compact boolean
local Runner = {}
Runner.__index = Runner

local SETUP_SERIES = 2048 -- and the worker's number, as in ticket.c

---Its first job must be the setup.
---@param facts holdall.JobFacts
---@return holdall.Runner
function Runner.new(facts)
  local pool = native.new(1, facts.storages == "copy", facts.compact)
  start.worker(pool, { processes = true, compact = facts.compact })
  return setmetatable({ pool = pool, compact = facts.compact, notices = 0, routines = {} }, Runner)
end

---This machine's search paths come before the owner's.
---@param bytes string
---@param count integer
function Runner:post_notice(bytes, count)
  local notice = core.decode(bytes)
  notice[1], notice[2] = modules.path() .. ";" .. notice[1], modules.cpath() .. ";" .. notice[2]
  local message = core.share(notice)
  native.post(self.pool, message)
  message:release()
  self.notices = count
end

---@param series number
---@param bytes string
function Runner:add_routine(series, bytes) self.routines[series] = ticket.new_proxy(self.pool, series, bytes) end

---@param series number
function Runner:drop_routine(series)
  ticket.close(self.routines[series])
  self.routines[series] = nil
end

---@param series number
---@param label number
---@param request string
---@param watch holdall.Watcher
---@return holdall.RawOutcome
---@return boolean? is_prepared
function Runner:run(series, label, request, watch)
  local own = self.routines[series] or ticket.new_proxy(self.pool, series)
  ticket.submit_string(own, request, label)
  for seconds in watch do
    if ticket.wait(own, seconds) then return ticket.receive_string(own, self.compact) end
  end
  ticket.cancel(own, true)
  ticket.wait(own)
  return ticket.receive_string(own, self.compact)
end

---@param number integer
---@param request string
---@param watch holdall.Watcher
---@return holdall.RawOutcome
---@return boolean? is_prepared
function Runner:set_up(number, request, watch) return self:run(SETUP_SERIES + number, number, request, watch) end

function Runner:close()
  for series in pairs(self.routines) do self:drop_routine(series) end
  native.close(self.pool, true)
end

return Runner
