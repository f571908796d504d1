-- `pool:imap`. Each item is a job of its own, encoded as soon as it is drawn, so a source may reuse its table.

local core = require "holdall.core"
local protocol = require "holdall.pool.protocol"
local stream = require "holdall.pool.stream"

-- How long an error waits for the items before it. Quick ones are then yielded in order, and a slow one hides nothing.
local ERROR_PATIENCE_SECONDS = 0.25

local RESULT = protocol.APPLY_HEADER + 1

---@class holdall.Flow
---@field jobs holdall.Stream
---@field draw? fun(index: integer): any gives nil at the end
---@field ordered boolean
---@field prefetch? integer
---@field drawn integer
---@field yielded integer
---@field held table<integer, table> outcomes that came before their turn
---@field failure? { index: integer, raised: any, deadline: number } the earliest so far

---@param flow holdall.Flow
---@param index integer
---@param raised any
local function note_failure(flow, index, raised)
  local failure = flow.failure or { index = math.huge, deadline = core.now() + ERROR_PATIENCE_SECONDS }
  if index < failure.index then failure.index, failure.raised = index, raised end
  flow.failure, flow.draw = failure, nil
end

---@param flow holdall.Flow
---@param index integer
local function send_item(flow, index)
  local item = flow.draw(index)
  if item == nil then
    flow.draw = nil
  else
    flow.jobs:send(flow.jobs:pack(index, 1, item), index, 1)
    flow.drawn = index
  end
end

---@param flow holdall.Flow
local function refill(flow)
  while flow.draw and flow.drawn - flow.yielded < (flow.prefetch or flow.jobs:window()) do
    local ok, raised = pcall(send_item, flow, flow.drawn + 1)
    if not ok then note_failure(flow, flow.drawn + 1, raised) end
  end
end

---@param flow holdall.Flow
---@return boolean
local function is_failure_due(flow)
  local failure = flow.failure
  if not failure then return false end
  if flow.jobs:pending() == 0 or (flow.ordered and failure.index == flow.yielded + 1) then return true end
  return not flow.jobs:wait(math.max(failure.deadline - core.now(), 0))
end

---@param flow holdall.Flow
---@return integer? index nil at the end
---@return any result
local function await_result(flow)
  while not flow.held[flow.yielded + 1] do
    if is_failure_due(flow) then error(flow.failure.raised, 0) end
    if flow.jobs:pending() == 0 then return nil end
    while not flow.failure and not flow.jobs:is_due() do refill(flow) end
    local index, _, outcome = flow.jobs:receive()
    local failure = protocol.failure(outcome)
    if failure then
      note_failure(flow, index, stream.error(index, 1, failure))
    elseif flow.ordered then
      flow.held[index] = outcome
    else
      return index, outcome[RESULT]
    end
  end
  local index = flow.yielded + 1
  local outcome = flow.held[index]
  flow.held[index] = nil
  return index, outcome[RESULT]
end

---@param jobs holdall.Stream which the iterator closes at its end
---@param draw fun(index: integer): any gives nil at the end
---@param ordered boolean
---@param prefetch? integer
---@return fun(): integer?, any
return function(jobs, draw, ordered, prefetch)
  ---@type holdall.Flow?
  local flow = {
    jobs = jobs,
    draw = draw,
    ordered = ordered,
    prefetch = prefetch,
    drawn = 0,
    yielded = 0,
    held = {},
  }
  refill(assert(flow))
  return function()
    if not flow then return nil end
    local ok, index, result = pcall(await_result, flow)
    if ok and index then
      flow.yielded = flow.yielded + 1
      refill(flow)
      return index, result
    end
    flow.jobs:close()
    flow = nil
    if not ok then error(index, 0) end
    return nil
  end
end
