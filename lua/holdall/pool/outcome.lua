-- Reads what a worker sends back; lua/holdall/pool/worker.lua describes it.

local outcome = {}

---The value to raise for an outcome that is a failure. A string gains the worker's traceback.
---@param failure table
---@param task string what the worker was doing
---@return any
function outcome.error(failure, task)
  local raised, worker_number, traceback = failure[2], failure[3], failure[4]
  if type(raised) ~= "string" then return raised end
  return ("%s\nin %s, on worker %d%s"):format(raised, task, worker_number, traceback and "\n" .. traceback or "")
end

return outcome
