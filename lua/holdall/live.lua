-- Live memory: what this state holds, which storages exist, and what keeps any of it alive.

local core = require "holdall.core"
local errors = require "holdall.errors"
local graphs = require "holdall.live.graph"
local leaks = require "holdall.live.leaks"
local paths = require "holdall.live.paths"
local snapshots = require "holdall.live.snapshot"
local storages = require "holdall.live.storages"
local text = require "holdall.live.text"
local wording = require "holdall.wording"

-- Compiled code would keep what it saw alive.
require "holdall.interpreted"()

local live = {}

local LEAST_BULK = 1024 * 1024
local IS_OBJECT = { table = true, ["function"] = true, userdata = true, thread = true, cdata = true }

local Census = { __tostring = text.census, by_path = text.by_path, is_holdall_report = true }
local Why = { __tostring = text.why, is_holdall_report = true }

---@param object any
---@param name string
local function check_object(object, name)
  if IS_OBJECT[type(object)] then return end
  errors.argument(1, name, "table, function, userdata, cdata or coroutine expected, got %s", type(object))
end

---The audit of memory: of all that this state holds, or all that an object reaches.
---@param ... table|function|userdata|thread|ffi.cdata* the object, if any
---@return holdall.Snapshot
function live.snapshot(...)
  if select("#", ...) > 0 then check_object(..., "snapshot") end
  local heap = graphs.take(live.snapshot, { root = ... })
  if select("#", ...) > 0 and heap.graph:node(0) == "roots" then
    errors.argument(1, "snapshot", "a light userdata holds no memory")
  end
  local was_collecting, snapshot = graphs.is_collecting(), snapshots.new(heap)
  if not was_collecting then collectgarbage "stop" end -- leaving compiled code may have started it
  return snapshot
end

---@param graph holdall.HeapGraph
---@return holdall.LuaBulk[]
local function list_bulk(graph)
  local list = {}
  for node, bytes in pairs(graph:bulk(LEAST_BULK)) do
    local route = assert(paths.first(graph, node))
    list[#list + 1] = { path = route.path, closure = route.closure, bytes = bytes }
  end
  table.sort(list, function(a, b) return a.bytes > b.bytes or (a.bytes == b.bytes and a.path < b.path) end)
  return list
end

---@return holdall.Census
local function take_census()
  local lua_bytes, heap = collectgarbage "count" * 1024, graphs.take(live.census, {})
  local list, bytes = storages.find(heap, false), 0
  local described = {}
  for index, listed in ipairs(list) do
    described[index] = storages.describe(heap, listed)
    bytes = bytes + described[index].bytes
  end
  local census = {
    count = #list, bytes = bytes, storages = storages.sort(described), lua_bytes = lua_bytes,
    lua_bulk = list_bulk(heap.graph),
  }
  heap.graph:free()
  return census
end

---Lists the storages of the process, and where this state's own memory piles up. It collects nothing.
---@return holdall.Census
function live.census() return setmetatable(graphs.without_collector(take_census), Census) end

---Runs `work`, collects, and says what it left behind.
---@param work function
---@return holdall.Leaks
function live.leaks(work)
  errors.check_type(work, "function", 1, "leaks")
  local before = leaks.before(live.leaks)
  work()
  ---@diagnostic disable-next-line: cast-local-type
  work = nil -- luacheck: ignore 311 (what only its upvalues hold is no leak)
  return (leaks.since(live.leaks, before)) -- no tail call, as this frame is the boundary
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

---The routes to the other holders of a tensor's storage, and whether it is held outside this state too.
---@param heap holdall.Heap
---@return holdall.Route[]
---@return boolean
local function follow_storage(heap)
  local graph, routes, is_listed = heap.graph, {}, { [heap.subject] = true }
  local storage = graph:node(heap.subject) == "tensor" and graph:view(heap.subject)
  if not storage then return routes, false end
  for _, link in ipairs(graph:links_into(storage)) do
    local holder = graph:link(link)
    if not is_listed[holder] then routes[#routes + 1], is_listed[holder] = paths.first(graph, holder), true end
  end
  for _, listed in ipairs(storages.find(heap, true)) do
    if listed.is_outside and listed.found and listed.found.node == storage then return routes, true end
  end
  return routes, false
end

---@param object any
---@return holdall.Why
local function explain(object)
  local heap = graphs.take(live.why, { subject = object })
  local answer = { left_out = 0, object = describe(object), sharers = {}, closures = {}, outside = false }
  if heap.subject then -- a light userdata is no object
    local routes, sharers
    routes, answer.left_out = paths.all(heap.graph, heap.subject)
    sharers, answer.outside = follow_storage(heap)
    add_routes(routes, answer, answer.closures)
    add_routes(sharers, answer.sharers, answer.closures)
    if answer.object == "userdata" and heap.graph:node(heap.subject) == "tensor" then
      answer.object = wording.printable(heap.graph:detail(heap.subject))
    end
  end
  heap.graph:free()
  return answer
end

---The paths that keep an object alive.
---@param object table|function|userdata|thread|ffi.cdata*
---@return holdall.Why
function live.why(object)
  check_object(object, "why")
  -- The portable path cannot count the garbage that still refers to a storage of Torch7's.
  if not core.tuned and package.loaded.torch and type(object) == "userdata" then leaks.collect() end
  return setmetatable(graphs.without_collector(explain, object), Why)
end

return live
