-- What keeps an object alive, and the storage of a tensor.

local core = require "holdall.core"
local graphs = require "holdall.live.graph"
local paths = require "holdall.live.paths"
local storages = require "holdall.live.storages"
local wording = require "holdall.wording"

-- Compiled code would keep what it saw alive.
require "holdall.interpreted"()

local why = {}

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

---@param boundary function
---@param object any
---@return holdall.Why
function why.explain(boundary, object)
  local heap = graphs.take(boundary, { subject = object })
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

return why
