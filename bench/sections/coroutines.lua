-- Round trips of scripted agents, beside closures that hold the same variables.

local holdall = require "holdall"

local TRUSTED = { trusted = true }

local function wait(ticks)
  for _ = 1, ticks do coroutine.yield() end
end

---Suspended in `wait`, under `pcall`, in a loop.
---@param id integer
---@return function
local function scripted(id)
  local act = coroutine.wrap(function(name, bag, coins)
    for round = 1, 100 do
      pcall(wait, 3)
      bag[name], coins = round, coins + 1
    end
  end)
  act("agent " .. id, { id }, id)
  return act
end

---The same agent as a state machine.
---@param id integer
---@return function
local function closure(id)
  local name, bag, coins, round, waited = "agent " .. id, { id }, id, 1, 1
  return function()
    waited = waited % 3 + 1
    if waited == 1 then bag[name], coins, round = round, coins + 1, math.min(round + 1, 100) end
    return bag
  end
end

---@param make fun(id: integer): function
---@param count integer
---@return function
local function round_trip(make, count)
  local agents = {}
  for id = 1, count do agents[id] = make(id) end
  return function() return holdall.decode(holdall.encode(agents), TRUSTED) end
end

---@param measure table
---@return bench.Row[]
return function(measure)
  if not require("holdall.core").tuned then return { { work = "coroutines", skipped = "they need the tuned path" } } end
  local rows = {}
  for _, size in ipairs { { 1, "a coroutine" }, { 1000, "1,000 coroutines" } } do
    local field = { coroutines = round_trip(scripted, size[1]), closures = round_trip(closure, size[1]) }
    local seconds = measure.alternate(field)
    rows[#rows + 1] = {
      work = "round trip " .. size[2],
      figure = seconds.coroutines / seconds.closures,
      unit = "x the time for closures",
      target = { at_most = 5 },
      note = measure.duration(seconds.coroutines),
    }
  end
  return rows
end
