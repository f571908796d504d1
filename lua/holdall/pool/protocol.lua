-- What a pool's owner and its workers send each other, over any transport. Each message is a list, as a list of scalars
-- is the quickest to encode.
--
--   job      request                    outcome
--   setup    init, encoded settings     1, the set of the globals that init defined
--   call     count, fn, arguments...    count, results...
--   apply    count, items...            how many were done, the seconds that took, results...
--   any that failed                     false, and the fields of a holdall.Failure in the order below
--
-- An apply also has a routine, which is a list of one function. A request or a routine may have one more item, for
-- worker_globals.lua. For a worker that gave no answer, pool_tickets.c makes a failure that has only `raised`.

local core = require "holdall.core"
local names = require "holdall.item_names"

local protocol = {}

---@class holdall.WorkerSettings
---@field encoding table the options for results
---@field packing holdall.Settings for results
---@field seed? number
---@field tensor_type? string Torch7's default, if the owner has loaded that

---@class holdall.Failure
---@field raised any
---@field worker? integer
---@field traceback? string
---@field item? integer the index of the one that failed

-- What errors call the items of each list.
protocol.SETUP = { "init" }
protocol.CALL = names.numbered({ "count", "job" }, "argument")
protocol.ROUTINE = { "job" }
protocol.RESULTS = names.numbered({ "count" }, "result")

---How many items come before the results of an apply.
protocol.APPLY_HEADER = 2

---How many jobs are kept under way for a worker, so that it need not wait for its next.
protocol.JOBS_PER_WORKER = 2

local FAILURE = { "outcome", "error" }

---@param pack holdall.Pack
---@param failure holdall.Failure
---@return holdall.Message
function protocol.pack_failure(pack, failure)
  return (pack(FAILURE, false, failure.raised, failure.worker, failure.traceback, failure.item))
end

---The outcome, as a string, of a job that no worker answered.
---@param text string
---@return string
function protocol.encode_fault(text) return core.encode { false, text } end

---@param outcome table
---@return holdall.Failure?
function protocol.failure(outcome)
  if outcome[1] then return nil end
  return { raised = outcome[2], worker = outcome[3], traceback = outcome[4], item = outcome[5] }
end

---The value to raise. A string gains the worker's traceback.
---@param failure holdall.Failure
---@param task string what the worker was doing
---@return any
function protocol.error(failure, task)
  if type(failure.raised) ~= "string" then return failure.raised end
  local place = failure.worker and ", on worker " .. failure.worker or ""
  return ("%s\nin %s%s%s"):format(failure.raised, task, place, failure.traceback and "\n" .. failure.traceback or "")
end

return protocol
