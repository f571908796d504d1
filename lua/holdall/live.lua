-- Live memory: which storages exist, and what keeps them, or any other object, alive.

local bulk = require "holdall.live.bulk"
local core = require "holdall.core"
local errors = require "holdall.errors"
local heaps = require "holdall.live.heap"
local holdings = require "holdall.live.holdings"
local paths = require "holdall.live.paths"
local references = require "holdall.live.references"
local text = require "holdall.live.text"
local wording = require "holdall.wording"

-- Compiled code would keep what it saw alive.
require "holdall.interpreted"()

local live = {}

local Census = { __tostring = text.census, by_path = text.by_path }
local Leaks, Why = { __tostring = text.leaks }, { __tostring = text.why }

---@param heap holdall.Heap
---@param holders userdata[]
---@return holdall.Route?
local function nearest_route(heap, holders)
  local nearest = math.huge
  for _, holder in ipairs(holders) do nearest = math.min(nearest, heap.numbers[holder] or nearest) end
  return paths.first(heap, heap.objects[nearest])
end

---@param heap holdall.Heap
---@param keep fun(entry: table, state: holdall.StorageState): boolean
---@return holdall.LiveStorage[]
local function list_storages(heap, keep)
  local held, storages = holdings.survey(), {}
  for _, entry in ipairs(core.live_storages()) do
    local route, outside = nearest_route(heap, held.holders[entry.id] or {}), holdings.is_outside(held, entry)
    local state = route and "reachable" or outside and "outside" or "waiting"
    storages[#storages + 1] = keep(entry, state) and {
      id = entry.id,
      bytes = entry.bytes,
      kind = entry.kind,
      source = entry.source and wording.printable(entry.source),
      state = state,
      outside = outside,
      path = route and route.path,
      closure = route and route.closure,
    } or nil
  end
  table.sort(storages, function(left, right)
    if left.bytes ~= right.bytes then return left.bytes > right.bytes end
    return left.id < right.id
  end)
  return storages
end

---@param object any
---@return boolean
local function is_bookkeeping(object) return debug.getmetatable(object) == Census or rawequal(object, core.holders) end

---Lists the storages of the process, and where this state's own memory piles up. It collects nothing.
---@return holdall.Census
function live.census()
  local lua_bytes = collectgarbage "count" * 1024
  local census = heaps.inspect(live.census, nil, function(heap)
    return { storages = list_storages(heap, function() return true end), lua_bulk = bulk.find(heap, is_bookkeeping) }
  end)
  census.count, census.bytes, census.lua_bytes = #census.storages, 0, lua_bytes
  for _, storage in ipairs(census.storages) do census.bytes = census.bytes + storage.bytes end
  return setmetatable(census, Census)
end

---@param id integer
---@return boolean
local function has_storages_after(id)
  local storages = core.live_storages()
  return #storages > 0 and storages[#storages].id > id
end

---One cycle is not enough: what a finalizer or a weak key lets go of is freed only by the next.
---@param last_id integer of the storages that do not matter
local function collect_thoroughly(last_id)
  local was_collecting, least, idle_cycles = heaps.is_collecting(), math.huge, 0
  while idle_cycles < 2 and has_storages_after(last_id) do
    collectgarbage()
    local used = collectgarbage "count"
    least, idle_cycles = math.min(least, used), used < least and 0 or idle_cycles + 1
  end
  if not was_collecting then collectgarbage "stop" end
end

---Runs `work`, collects, and lists the storages that it made and that are still alive.
---@param work function
---@return holdall.LiveStorage[]
function live.leaks(work)
  errors.check_type(work, "function", 1, "leaks")
  local last_id = core.last_storage_id()
  work()
  ---@diagnostic disable-next-line: cast-local-type
  work = nil -- luacheck: ignore 311 (what only its upvalues hold is no leak)
  collect_thoroughly(last_id)
  local leaks = not has_storages_after(last_id) and {} or heaps.inspect(live.leaks, nil, function(heap)
    -- What another thread made and keeps to itself is no doing of `work`.
    return list_storages(heap, function(entry, state)
      return entry.id > last_id and (entry.made_here or state ~= "outside")
    end)
  end)
  return setmetatable(leaks, Leaks)
end

---@param object any
---@return string
local function describe(object)
  if type(object) == "thread" then return "coroutine" end
  local held = core.holding(object)
  return held and held.storage and tostring(object) or type(object)
end

---@param routes holdall.Route[]
---@param list string[]
---@param closures table<string, string>
local function add_routes(routes, list, closures)
  for index, route in ipairs(routes) do list[index], closures[route.path] = route.path, route.closure end
end

---@param heap holdall.Heap
---@return holdall.Why
local function explain(heap)
  local routes, left_out = paths.all(heap)
  local answer = { left_out = left_out, object = describe(heap.subject), sharers = {}, closures = {} }
  local sharer_routes = {}
  for index, sharer in ipairs(holdings.sharers(heap.subject, heap.objects)) do
    sharer_routes[index] = paths.first(heap, sharer)
  end
  add_routes(routes, answer, answer.closures)
  add_routes(sharer_routes, answer.sharers, answer.closures)
  answer.outside = holdings.has_storage_outside(heap.subject)
  return answer
end

---The paths that keep an object alive.
---@param object table|function|userdata|thread|ffi.cdata*
---@return holdall.Why
function live.why(object)
  if not references.is_object(object) then
    errors.argument(1, "why", "table, function, userdata, cdata or coroutine expected, got %s", type(object))
  end
  return setmetatable(heaps.inspect(live.why, object, explain), Why)
end

return live
