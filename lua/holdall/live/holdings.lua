-- Which storages this state's objects hold, and which of those something else holds too.

local core = require "holdall.core"

-- Leaving compiled code can start a stopped collector.
require "holdall.interpreted"()

local holdings = {}

---A tensor or a message in C, as core.holding gives it. A message lists its tensors.
---@class holdall.Held
---@field address number
---@field references integer
---@field storage? integer the id of a tensor's storage
---@field data? number the address of that storage's bytes
---@field shared? integer the id of the storage in which a message object offers itself to other processes
---@field [integer] holdall.Held

---@class holdall.Holdings
---@field holders table<integer, userdata[]> by storage id: the objects that hold it, garbage or not
---@field references table<integer, integer> by storage id: how many of its references last only as long as they do

---@param held holdall.Held
---@return holdall.Held[]
local function tensors_of(held) return held.storage and { held } or held end

---Counts one reference to a tensor or message. Once all of them are this state's, so are those that it has itself.
---@param counts table<number, integer> by address
---@param references table<integer, integer>
---@param held holdall.Held
local function count(counts, references, held)
  counts[held.address] = (counts[held.address] or 0) + 1
  if counts[held.address] ~= held.references then return end
  if held.storage then references[held.storage] = (references[held.storage] or 0) + 1 end
  for _, tensor in ipairs(held) do count(counts, references, tensor) end
end

---@param holders table<integer, userdata[]>
---@param storage integer
---@param object userdata
local function add_holder(holders, storage, object)
  local list = holders[storage] or {}
  if not rawequal(list[#list], object) then list[#list + 1] = object end
  holders[storage] = list
end

---@return holdall.Holdings
function holdings.survey()
  local objects, counts, references, holders = {}, {}, {}, {}
  for object in next, core.holders do objects[#objects + 1] = object end -- first, as a finalizer may change that table
  for _, object in ipairs(objects) do
    local held = core.holding(object)
    if held then
      count(counts, references, held)
      for _, tensor in ipairs(tensors_of(held)) do add_holder(holders, tensor.storage, object) end
    end
    if held and held.shared then
      add_holder(holders, held.shared, object)
      references[held.shared] = 1
    end
  end
  return { holders = holders, references = references }
end

---@param held holdall.Holdings
---@param entry { id: integer, references: integer } from core.live_storages
---@return boolean
function holdings.is_outside(held, entry) return entry.references > (held.references[entry.id] or 0) end

---Whether an object is a tensor whose storage would outlive all the objects of this state.
---@param object any
---@return boolean
function holdings.has_storage_outside(object)
  local tensor = core.holding(object)
  for _, entry in ipairs(tensor and core.live_storages() or {}) do
    if entry.id == tensor.storage then return holdings.is_outside(holdings.survey(), entry) end
  end
  return false
end

---Those of `objects` that hold the storage of a tensor, ours or Torch7's. Torch7's are known only by their memory.
---@param subject any
---@param objects any[]
---@return userdata[]
function holdings.sharers(subject, objects)
  local own, sharers = core.holding(subject) or {}, {}
  local data = own.data or core.torch_storage_address(subject)
  for _, object in ipairs(data and objects or {}) do
    if type(object) == "userdata" and not rawequal(object, subject) then
      local shares = core.torch_storage_address(object) == data
      for _, tensor in ipairs(tensors_of(core.holding(object) or {})) do
        shares = shares or tensor.storage == own.storage or (not own.storage and tensor.data == data)
      end
      if shares then sharers[#sharers + 1] = object end
    end
  end
  return sharers
end

return holdings
