-- The storages of the process, and the places where this state's own memory piles up.

local graphs = require "holdall.live.graph"
local paths = require "holdall.live.paths"
local storages = require "holdall.live.storages"

-- Compiled code would keep what it saw alive.
require "holdall.interpreted"()

local census = {}

local LEAST_BULK = 1024 * 1024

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

---@param boundary function
---@return holdall.Census
function census.take(boundary)
  local lua_bytes, heap = collectgarbage "count" * 1024, graphs.take(boundary, {})
  local list, bytes = storages.find(heap, false), 0
  local described = {}
  for index, listed in ipairs(list) do
    described[index] = storages.describe(heap, listed)
    bytes = bytes + described[index].bytes
  end
  local result = {
    count = #list, bytes = bytes, storages = storages.sort(described), lua_bytes = lua_bytes,
    lua_bulk = list_bulk(heap.graph),
  }
  heap.graph:free()
  return result
end

return census
