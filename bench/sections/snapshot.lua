-- What a printed snapshot of a million tables costs, beside a full collection and the size of the heap.
local holdall = require "holdall"

local MILLION = 1000000

local Class = {}

local HEAPS = {
  { name = "records", row = function(i) return { id = i, weight = i / 7 } end },
  { name = "empty tables", row = function() return {} end },
  { name = "empty instances", row = function() return setmetatable({}, Class) end },
  {
    name = "records linked at random",
    row = function(i, rows) return { id = i, friend = rows[1 + i * 16807 % 2147483647 % i] } end,
  },
}

local function print_snapshot() return tostring(holdall.snapshot()) end

local function collect() collectgarbage() end

local function measure_heap(measure, heap, results)
  local rows = {}
  for i = 1, MILLION do rows[i] = heap.row(i, rows) end
  local seconds = measure.alternate({ snapshot = print_snapshot, collect = collect }, 5)
  local heap_bytes = holdall.snapshot().lua_bytes
  results[#results + 1] = {
    work = "snapshot and print a million " .. heap.name, figure = seconds.snapshot / seconds.collect,
    unit = "x a collection", target = { at_most = 8 },
  }
  results[#results + 1] = {
    work = "its memory", figure = measure.peak(print_snapshot) / heap_bytes, unit = "x the heap",
    target = { at_most = 1 },
  }
  return rows
end

return function(measure)
  local results = {}
  for _, heap in ipairs(HEAPS) do measure_heap(measure, heap, results) end
  return results
end
