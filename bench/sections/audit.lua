-- What an audit and its printed report cost, beside encoding the same value.
local holdall = require "holdall"

local MILLION = 1000000

local function rows(count)
  local list = {}
  for i = 1, count - 1 do list[i] = { id = i, weight = i / 7 } end
  return list
end

local function linked_rows(count)
  local list, seed = {}, 1
  for i = 1, count - 1 do
    seed = seed * 16807 % 2147483647
    list[i] = { id = i, friend = list[1 + seed % i] }
  end
  return list
end

local function chain(length)
  local link = {}
  for _ = 2, length do link = { next = link } end
  return link
end

local function auditor(value)
  return function() return tostring(holdall.audit(value)) end
end

local function against_encode(measure, work, value)
  local seconds = measure.alternate({ audit = auditor(value), encode = function() return holdall.encode(value) end }, 5)
  return { work = work, figure = seconds.audit / seconds.encode, unit = "x encode", target = { at_most = 10 } }
end

local function cost_of_rows(measure, count)
  local audit = auditor(rows(count))
  collectgarbage()
  local bytes = measure.peak(audit)
  return measure.alternate({ audit = audit }, 3).audit, bytes
end

return function(measure)
  local results = {
    against_encode(measure, "audit and print a million tables", rows(MILLION)),
    against_encode(measure, "the same, linked at random", linked_rows(MILLION)),
    against_encode(measure, "a chain 300,000 deep", chain(300000)),
  }
  local seconds, bytes = cost_of_rows(measure, MILLION)
  local more_seconds, more_bytes = cost_of_rows(measure, 10 * MILLION)
  local linear = { at_most = 15 }
  results[4] = { work = "time for ten million", figure = more_seconds / seconds, unit = "x a million", target = linear }
  results[5] = { work = "memory for ten million", figure = more_bytes / bytes, unit = "x a million", target = linear }

  local audit = auditor(holdall.tensor("float64", { 60000, 784 }):fill(0.5))
  collectgarbage()
  results[6] = {
    work = "memory to audit a 376 MB tensor", figure = measure.peak(audit) / 1024, unit = "KiB",
    target = { at_most = 1024 },
  }
  return results
end
