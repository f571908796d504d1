-- `pool:map`. Items go in batches, sized by what the last batch took: quick items share the cost of a job, and slow
-- ones go alone, which keeps the workers evenly busy.

local new_table = require "table.new"
local protocol = require "holdall.pool.protocol"
local stream = require "holdall.pool.stream"

local BATCH_SECONDS = 0.001
local BATCH_BYTES = 2 ^ 20
local BATCH_ITEMS = 2048
local HEADER = protocol.APPLY_HEADER

---@class holdall.Mapping
---@field jobs holdall.Stream
---@field list any[]
---@field unsent integer[][] ranges of indices; the last goes first
---@field quick_size number how many items would take BATCH_SECONDS
---@field light_size number how many would take BATCH_BYTES
---@field largest_size number

---@param state holdall.Mapping
local function send_batch(state)
  local range = state.unsent[#state.unsent]
  local first, last = range[1], range[2]
  local count = math.floor(math.min(last - first + 1, state.quick_size, state.light_size, state.largest_size))
  count = math.max(count, 1)
  local ok, request, bytes = pcall(state.jobs.pack, state.jobs, first, count,
    unpack(state.list, first, first + count - 1))
  if not ok then
    -- Smaller batches either fit, or single out the item that is to blame.
    if count == 1 then error(request, 0) end
    state.largest_size = count / 2
    return
  end
  state.jobs:send(request, first, count)
  state.light_size = BATCH_BYTES * count / bytes
  range[1] = first + count
  if range[1] > last then state.unsent[#state.unsent] = nil end
end

---@param state holdall.Mapping
---@param results any[]
local function receive_batch(state, results)
  local first, count, outcome = state.jobs:receive()
  local failure = protocol.failure(outcome)
  if failure then error(stream.error(first, count, failure), 0) end
  local done, seconds = outcome[1], outcome[2]
  for i = 1, done do results[first + i - 1] = outcome[HEADER + i] end
  if done < count then state.unsent[#state.unsent + 1] = { first + done, first + count - 1 } end
  state.quick_size = BATCH_SECONDS * done / seconds
end

---@param jobs holdall.Stream
---@param list any[]
---@return any[]
local function run(jobs, list)
  local count = #list
  local results = new_table(count, 0)
  ---@type holdall.Mapping
  local state = {
    jobs = jobs,
    list = list,
    unsent = { count > 0 and { 1, count } or nil },
    quick_size = 1,
    light_size = 1,
    largest_size = math.min(math.ceil(count / jobs:window()), BATCH_ITEMS),
  }
  while state.unsent[1] or jobs:pending() > 0 do
    if state.unsent[1] and jobs:pending() < jobs:window() then
      send_batch(state)
    elseif jobs:is_due() then
      receive_batch(state, results)
    end
  end
  return results
end

---@param jobs holdall.Stream which this closes
---@param list any[]
---@return any[]
return function(jobs, list)
  local ok, results = pcall(run, jobs, list)
  jobs:close()
  if not ok then error(results, 0) end
  return results
end
