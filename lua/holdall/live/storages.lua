-- The storages that are alive: ours, which the process lists, and Torch7's, which only a walk of the heap finds.

local core = require "holdall.core"
local holdings = require "holdall.live.holdings"
local paths = require "holdall.live.paths"
local wording = require "holdall.wording"

-- Leaving compiled code can start a stopped collector.
require "holdall.interpreted"()

local storages = { SURPLUS = "more references than Lua explains" }

---One of ours, as core.live_storages lists them, oldest first.
---@class holdall.StorageEntry
---@field id integer
---@field data number the address of its bytes
---@field bytes integer
---@field references integer
---@field kind holdall.StorageKind
---@field is_in_c_heap boolean
---@field made_here boolean by this thread
---@field source string?

---@class holdall.ListedStorage
---@field entry holdall.StorageEntry? nil for Torch7's
---@field found holdall.FoundStorage? nil if no object of this state holds it
---@field is_outside boolean

---A storage of Torch7's that has the bytes of one of ours is that one.
---@param heap holdall.Heap
---@param is_collected boolean whether there is no garbage, which the portable path would take for a holder outside
---@return holdall.ListedStorage[]
function storages.find(heap, is_collected)
  local all_found, list, by_id, by_data, has_surplus, is_listed = heap.graph:storages(), {}, {}, {}, {}, {}
  for _, found in ipairs(all_found) do
    if found.id then by_id[found.id] = found else by_data[found.data] = found end
    has_surplus[found.node] = has_surplus[found.node] or found.has_surplus and (heap.is_exact or is_collected)
  end
  local references = holdings.count_references()
  for index, entry in ipairs(core.live_storages()) do
    local found = by_id[entry.id] or entry.bytes > 0 and by_data[entry.data] or nil
    local is_outside = entry.references > (references[entry.id] or 0) or found ~= nil and has_surplus[found.node]
    list[index], is_listed[found and found.node or 0] = { entry = entry, found = found, is_outside = is_outside }, true
  end
  for _, found in ipairs(all_found) do
    if not found.id and not is_listed[found.node] and found.bytes > 0 then
      list[#list + 1], is_listed[found.node] = { found = found, is_outside = has_surplus[found.node] }, true
    end
  end
  return list
end

---@param heap holdall.Heap
---@param listed holdall.ListedStorage
---@return holdall.LiveStorage
function storages.describe(heap, listed)
  local entry, found = listed.entry, listed.found
  local route = found and paths.first(heap.graph, (heap.graph:step(found.node)))
  return {
    id = entry and entry.id,
    bytes = (entry or found --[[@as holdall.FoundStorage]]).bytes,
    kind = entry and entry.kind or "torch",
    source = entry and entry.source and wording.printable(entry.source),
    description = found and not entry and found.description or nil,
    state = route and "reachable" or listed.is_outside and "outside" or "waiting",
    outside = listed.is_outside,
    path = route and route.path,
    closure = route and route.closure,
  }
end

---Largest first.
---@param list holdall.LiveStorage[]
---@return holdall.LiveStorage[] list
function storages.sort(list)
  table.sort(list, function(left, right)
    if left.bytes ~= right.bytes then return left.bytes > right.bytes end
    if left.id ~= right.id then return (left.id or math.huge) < (right.id or math.huge) end
    return (left.path or "") < (right.path or "")
  end)
  return list
end

return storages
