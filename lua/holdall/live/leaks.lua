-- What a piece of work left behind: storages, objects in Lua's heap, and bytes in the C heap.

local LiveTree = require "holdall.live.tree"
local core = require "holdall.core"
local graphs = require "holdall.live.graph"
local growth = require "holdall.live.growth"
local nn_buffers = require "holdall.live.nn_buffers"
local storages = require "holdall.live.storages"
local text = require "holdall.live.text"

-- Leaving compiled code can start a stopped collector.
require "holdall.interpreted"()

local leaks = {}

local LEAST_GROWTH = 256 -- of a group that has no more objects than before: a status line may get longer
local LEAST_INCIDENTAL_GROWTH = 1024 * 1024
local LEAST_NATIVE_GROWTH = 16 * 1024 -- the C library makes some buffers on first use
local STORAGE_OVERHEAD = 512 -- at most, in the C heap: its record, and the header of a tensor

---One cycle is not enough: what a finalizer or a weak key lets go of is freed only by the next.
function leaks.collect()
  local was_collecting, least, idle_cycles = graphs.is_collecting(), math.huge, 0
  while idle_cycles < 2 do
    collectgarbage()
    local used = collectgarbage "count"
    least, idle_cycles = math.min(least, used), used < least and 0 or idle_cycles + 1
  end
  if not was_collecting then collectgarbage "stop" end
end

---@class holdall.Inventory
---@field heap holdall.Heap
---@field storages holdall.ListedStorage[]
---@field last_id integer
---@field native_bytes integer? in use in the C heap

---@param boundary function
---@return holdall.Inventory
local function take_inventory(boundary)
  local heap = graphs.take(boundary, {})
  return { heap = heap, storages = storages.find(heap, true), last_id = core.last_storage_id() }
end

---The first graph is in the C heap at both measurements, and the second at neither.
---@param boundary function
---@return holdall.Inventory
function leaks.before(boundary)
  -- What holdall makes on first use, and keeps: an index of the loaded modules can take megabytes.
  core.encode(function() return require end)
  require "table.new"
  leaks.collect()
  local inventory = take_inventory(boundary)
  inventory.native_bytes = core.c_heap_bytes()
  return inventory
end

---Torch7's storages have no id, and an address is soon used again. So one is old if there was one of its size before:
---at its address, or else anywhere, as when a step replaces its batch. One that gained a surplus reference is new.
---@param before holdall.ListedStorage[]
---@param after holdall.ListedStorage[]
---@return holdall.ListedStorage[]
local function new_torch_storages(before, after)
  local function size_of(listed) return (listed.is_outside and not listed.entry and -1 or 1) * listed.found.bytes end
  local sizes_by_address, spare, moved, new = {}, {}, {}, {}
  for _, listed in ipairs(before) do
    if listed.found and (not listed.entry or listed.entry.kind == "foreign") then
      local size = size_of(listed)
      sizes_by_address[listed.found.data], spare[size] = size, (spare[size] or 0) + 1
    end
  end
  for _, listed in ipairs(after) do
    local size = not listed.entry and size_of(listed)
    local old_size = size and sizes_by_address[listed.found.data]
    if old_size and (old_size == size or old_size == -size and size > 0) then
      spare[old_size] = spare[old_size] - 1
    elseif size then
      moved[#moved + 1] = listed
    end
  end
  for _, listed in ipairs(moved) do
    local size = size_of(listed)
    spare[size] = (spare[size] or 0) - 1
    if spare[size] < 0 then new[#new + 1] = listed end
  end
  return new
end

---@param before holdall.Inventory
---@param after holdall.Inventory
---@param buffers table<holdall.Node, true> tensors whose storages are no leaks
---@return holdall.LiveStorage[]
---@return integer buffer_bytes
local function list_storages(before, after, buffers)
  local list, buffer_bytes = {}, 0
  for _, listed in ipairs(after.storages) do
    local storage = listed.entry and listed.entry.id > before.last_id and storages.describe(after.heap, listed)
    -- What another thread made and keeps to itself is no doing of this work.
    if storage and (listed.entry.made_here or storage.state ~= "outside") then list[#list + 1] = storage end
  end
  for _, listed in ipairs(new_torch_storages(before.storages, after.storages)) do
    if not listed.is_outside and buffers[after.heap.graph:step(listed.found.node) or false] then
      buffer_bytes = buffer_bytes + listed.found.bytes
    else
      list[#list + 1] = storages.describe(after.heap, listed)
    end
  end
  return storages.sort(list), buffer_bytes
end

---@param inventory holdall.Inventory
---@return integer
local function storage_bytes_in_c_heap(inventory)
  local bytes = 0
  for _, listed in ipairs(inventory.storages) do
    local entry, found = listed.entry, listed.found
    local storage = entry and entry.is_in_c_heap and entry or found and found.is_in_c_heap and found
    bytes = bytes + STORAGE_OVERHEAD + (storage and storage.bytes or 0)
  end
  return bytes
end

---@param before holdall.Inventory
---@param after holdall.Inventory
---@return integer?
local function native_growth(before, after)
  if not before.native_bytes or not after.native_bytes then return nil end
  local explained = storage_bytes_in_c_heap(after) - storage_bytes_in_c_heap(before)
  local bytes = after.native_bytes - before.native_bytes - explained
    - STORAGE_OVERHEAD * math.max(#before.storages - #after.storages, 0) -- which was only a bound
  return bytes >= LEAST_NATIVE_GROWTH and bytes or 0
end

---A table that only lost a key moves to another group. That is no leak, unless there are more objects in all.
---@param old holdall.LiveTree
---@param new holdall.LiveTree
---@return holdall.GroupChange[]
local function grown_groups(old, new)
  local suspects, grown, added = {}, {}, 0
  for _, group in ipairs(growth.of_groups(old, new)) do
    added = added + (group.name == growth.INCIDENTAL and 0 or group.count)
    local least = group.name == growth.INCIDENTAL and LEAST_INCIDENTAL_GROWTH or group.count > 0 and 1 or LEAST_GROWTH
    if group.bytes >= least and group.name ~= "storage" then suspects[#suspects + 1] = group end
  end
  if #suspects == 0 then return suspects end
  growth.find_paths(suspects, old, new)
  for _, group in ipairs(suspects) do
    if group.path or added > 0 or group.name == growth.INCIDENTAL then grown[#grown + 1] = group end
  end
  return grown
end

---The totals are no keys of the result, so that it stays a list, and is empty if no storage leaked.
---@param boundary function
---@param before holdall.Inventory
---@return holdall.Leaks
function leaks.since(boundary, before)
  leaks.collect()
  local native_bytes = core.c_heap_bytes()
  local after = take_inventory(boundary)
  after.native_bytes = native_bytes
  local totals = { lua_bytes = 0, native_bytes = native_growth(before, after) }
  before.heap.graph:weigh()
  after.heap.graph:weigh()
  local old, new = LiveTree.of(before.heap), LiveTree.of(after.heap)
  local list, buffer_bytes = list_storages(before, after, nn_buffers.excuse(old, new))
  totals.groups = grown_groups(old, new)
  for _, group in ipairs(totals.groups) do totals.lua_bytes = totals.lua_bytes + group.bytes end
  before.heap.graph:free()
  after.heap.graph:free()
  local function render(result) return text.leaks(result, buffer_bytes) end
  return setmetatable(list, { __index = totals, __tostring = render, is_holdall_report = true })
end

return leaks
