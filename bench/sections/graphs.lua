-- Round trips of values with cycles or functions, beside the peers that can carry them.

local holdall = require "holdall"
local peers = require "peers"

local TRUSTED = { trusted = true }

---@param measure table
---@param workload bench.Workload
---@param rows bench.Row[]
local function compare(measure, workload, rows)
  local value, work = workload.build(), "round trip " .. workload.name
  local others = peers.able_to_carry(workload, value)
  local field = { holdall = function() return holdall.decode(holdall.encode(value), TRUSTED) end }
  for _, peer in ipairs(others) do
    field[peer.name] = function() return peer.decode(peer.encode(value)) end
  end
  local seconds, best = measure.alternate(field, 9), math.huge
  for _, peer in ipairs(others) do best = math.min(best, seconds[peer.name]) end
  local own = measure.duration(seconds.holdall)
  if #others == 0 then
    rows[#rows + 1] = { work = work, skipped = own .. "; no peer that can carry it is installed" }
    return
  end
  rows[#rows + 1] = {
    work = work,
    figure = best / seconds.holdall,
    unit = "x the fastest peer's speed",
    target = { at_least = 1 },
    note = own .. "; " .. peers.ratios(others, seconds),
  }
  if seconds.Torch7 then
    local figure = seconds.Torch7 / seconds.holdall
    rows[#rows + 1] = { work = work, figure = figure, unit = "x Torch7's speed", target = { at_least = 30 } }
  end
end

---@param measure table
---@return bench.Row[]
return function(measure)
  local rows = {}
  for _, workload in ipairs(require "workloads") do
    if not workload.plain then compare(measure, workload, rows) end
  end
  return rows
end
