-- How a round trip's time and memory grow with ten times the objects.

local holdall = require "holdall"
local wording = require "holdall.wording"

local TRUSTED = { trusted = true }

---@type { [1]: string, [2]: fun(count: integer): fun(i: integer): any }[]
local KINDS = {
  { "tables", function() return function(i) return { id = i, tags = { i } } end end },
  { "closures", function() return function(i) return function() return i end end end },
  { "views", function(count)
    local rows = holdall.tensor("float32", { count, 4 }):fill(1)
    return function(i) return rows:select(1, i) end
  end },
}

---@param maker fun(count: integer): fun(i: integer): any
---@param count integer
---@return function
local function round_trip_of(maker, count)
  local make, list = maker(count), {}
  for i = 1, count do list[i] = make(i) end
  return function() return holdall.decode(holdall.encode(list), TRUSTED) end
end

---In a state of its own, where no scratch memory or free block is left from an earlier run.
---@param kind integer
---@param count integer
---@return number bytes
local function peak_in_new_process(kind, count)
  local template = "package.path = %q require [[sections.scaling]](require [[measure]], %d, %d)"
  local script = template:format(package.path, kind, count)
  local pipe = assert(io.popen(("%q -e '%s'"):format(arg[-1], script)))
  local bytes = assert(tonumber(pipe:read "*a"), "the measuring process failed")
  pipe:close()
  return bytes
end

---@param measure table
---@param kind integer
---@param count integer
---@return bench.Row time, bench.Row memory
local function compare(measure, kind, count)
  local name, maker = KINDS[kind][1], KINDS[kind][2]
  local work = ("%s against %s"):format(wording.count(10 * count) .. " " .. name, wording.count(count))
  -- Ten small trips leave as much garbage as a large one. A few would leave theirs to the collection between samples.
  local small_trip = round_trip_of(maker, count)
  local function ten_small_trips() for _ = 1, 10 do small_trip() end end
  local seconds = measure.alternate({ small = ten_small_trips, large = round_trip_of(maker, 10 * count) }, 5)
  local small, large = peak_in_new_process(kind, count), peak_in_new_process(kind, 10 * count)
  local growth = seconds.large / (seconds.small / 10)
  local time = { work = work, figure = growth, unit = "x the time", target = { at_most = 15 } }
  local memory = { work = work, figure = large / small, unit = "x the memory", target = { at_most = 11 } }
  time.note, memory.note = measure.duration(seconds.large), wording.size(large)
  return time, memory
end

---With a kind and a count, only prints the peak memory of that round trip.
---@param measure table
---@param only_kind? integer
---@param only_count? integer
---@return bench.Row[]?
return function(measure, only_kind, only_count)
  if only_kind and only_count then return print(measure.peak(round_trip_of(KINDS[only_kind][2], only_count))) end
  local rows = {}
  for _, count in ipairs { 10000, 100000 } do
    for kind in ipairs(KINDS) do rows[#rows + 1], rows[#rows + 2] = compare(measure, kind, count) end
  end
  return rows
end
