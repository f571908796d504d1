-- What a feature costs, against the same work without it.

local ffi = require "ffi"
local holdall = require "holdall"

local COUNT, TRUSTED = 20000, { trusted = true }

---@param make fun(i: integer): any
---@param count? integer
---@return any[]
local function list_of(make, count)
  local list = {}
  for i = 1, count or COUNT do list[i] = make(i) end
  return list
end

---@param value any
---@return function
local function round_trip(value) return function() return holdall.decode(holdall.encode(value), TRUSTED) end end

---@param work string
---@param seconds { with: number, without: number }
---@param unit string
---@param most number
---@return bench.Row
local function row(work, seconds, unit, most)
  return { work = work, figure = seconds.with / seconds.without, unit = unit, target = { at_most = most } }
end

---Nothing unloads Torch7, so before and after are each measured against plain tables.
---@param measure table
---@param rows bench.Row[]
local function add_instances(measure, rows)
  local Class = { __index = {} }
  local instances = list_of(function(i) return setmetatable({ x = i, y = i + 0.5 }, Class) end)
  local plain = list_of(function(i) return { x = i, y = i + 0.5 } end)
  local function cost()
    local seconds = measure.alternate {
      instances = function() return holdall.encode(instances) end, plain = function() return holdall.encode(plain) end,
    }
    return seconds.instances / seconds.plain
  end
  local before = cost()
  for i = 1, 1000 do holdall.register("bench." .. i, {}) end
  rows[#rows + 1] = row("encode instances, 1,000 names registered", { with = cost(), without = before }, "x none", 1.2)
  rows[#rows + 1] = not pcall(require, "torch") and { work = "encode instances, Torch7 loaded", skipped = "no Torch7" }
    or row("encode instances, Torch7 loaded", { with = cost(), without = before }, "x without", 1.2)
end

---@param measure table
---@return bench.Row[]
return function(measure)
  local Pair, rows = ffi.typeof "struct { int id; double weight; }", {}
  holdall.register("bench.Pair", Pair)
  rows[1] = row("round trip of registered structs", measure.alternate {
    with = round_trip(list_of(function(i) return Pair(i, i + 0.5) end)),
    without = round_trip(list_of(function(i) return { id = i, weight = i + 0.5 } end)),
  }, "x tables", 3)

  local records = list_of(function(i) return { id = i, name = "user" .. i, score = i / 7, tags = { "a", "b" } } end)
  local packed, encoded = holdall.msgpack.encode(records), holdall.encode(records)
  rows[2] = row("msgpack.encode", measure.alternate {
    with = function() return holdall.msgpack.encode(records) end,
    without = function() return holdall.encode(records) end,
  }, "x encode", 2)
  rows[3] = row("msgpack.decode", measure.alternate {
    with = function() return holdall.msgpack.decode(packed) end,
    without = function() return holdall.decode(encoded) end,
  }, "x decode", 2)

  local tensors = list_of(function() return holdall.tensor("float32", { 4 }) end, 100000)
  local seconds = measure.alternate({ trip = round_trip(tensors) }, 5).trip
  rows[4] = { work = "round trip of 100,000 small tensors", figure = 1e6 * seconds / #tensors, unit = "us each" }
  add_instances(measure, rows)
  return rows
end
