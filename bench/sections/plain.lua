-- Encoding and decoding of data, beside string.buffer at its best: one buffer that is reused, and knows the metatables.

local holdall = require "holdall"
local peers = require "peers"
local wording = require "holdall.wording"

local UNIT, TRUSTED = "x string.buffer's speed", { trusted = true }

---The value is dropped before decoding, or all its strings would be interned already. For encoding all get the same
---one, as two that were built alike may still lie very differently in memory.
---@param direction "encode"|"decode"
---@param shape bench.Shape
---@param others bench.Peer[]
---@return table<string, function>
local function contestants(direction, shape, others)
  local value, metatables = shape.build()
  local buffer = require("string.buffer").new { metatable = metatables }
  local own, theirs, calls = holdall.encode(value), buffer:encode(value):tostring(), {}
  for _, peer in ipairs(others) do
    local input = direction == "encode" and value or peer.encode(value)
    calls[peer.name] = function() return peer[direction](input) end
  end
  if direction == "encode" then
    calls.holdall = function() return holdall.encode(value) end
    calls.buffer = function() return buffer:reset():encode(value):tostring() end
  else
    calls.holdall = pcall(holdall.decode, own) and function() return holdall.decode(own) end
      or function() return holdall.decode(own, TRUSTED) end
    calls.buffer = function() return buffer:set(theirs):decode() end
  end
  return calls
end

---@param measure table
---@param direction "encode"|"decode"
---@param shape bench.Shape|bench.Workload
---@param floor number
---@return bench.Row
local function compare(measure, direction, shape, floor)
  local work = direction .. " " .. shape.name
  if shape.needs and not (pcall(require, shape.needs) and pcall(shape.build)) then
    return { work = work, skipped = "needs " .. shape.needs .. ", and its data" }
  end
  local others = shape.plain and { unpack(peers.able_to_carry(shape, shape.build()), 2) } or {}
  local calls = contestants(direction, shape, others)
  local seconds = measure.alternate { holdall = calls.holdall, buffer = calls.buffer }
  local note = ("%s, peak %s against %s"):format(measure.duration(seconds.holdall),
    wording.size(measure.peak(calls.holdall)), wording.size(measure.peak(calls.buffer)))
  calls.buffer = nil
  if others[1] then note = note .. "; " .. peers.ratios(others, measure.alternate(calls, 3)) end
  local figure = seconds.buffer / seconds.holdall
  return { work = work, figure = figure, unit = UNIT, target = { at_least = floor }, note = note }
end

---@param measure table
---@return bench.Row[]
return function(measure)
  if not pcall(require, "string.buffer") then return { { work = "plain data", skipped = "no string.buffer" } } end
  local rows, generated = {}, {}
  for _, workload in ipairs(require "workloads") do generated[#generated + 1] = workload.plain and workload or nil end
  local groups = {
    { "everyday shapes", require "everyday" }, { "bulk data", generated }, { "real data", require "real_data" },
  }
  for _, direction in ipairs { "encode", "decode" } do
    for _, group in ipairs(groups) do
      local log_sum, count = 0, 0
      for _, shape in ipairs(group[2]) do
        local row = compare(measure, direction, shape, shape.small and 0.35 or 0.6)
        rows[#rows + 1] = row
        if row.figure then log_sum, count = log_sum + math.log(row.figure), count + 1 end
      end
      rows[#rows + 1] = count > 0 and { work = ("%s %s, mean of %d"):format(direction, group[1], count),
        figure = math.exp(log_sum / count), unit = UNIT, target = { at_least = 1 } } or nil
    end
  end
  return rows
end
