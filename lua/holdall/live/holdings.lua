-- How many references to each storage of ours this state's objects have, garbage included. Any more are held outside.

local core = require "holdall.core"

-- Leaving compiled code can start a stopped collector.
require "holdall.interpreted"()

local holdings = {}

---A tensor or a message in C, as core.holding gives it. A message lists its tensors.
---@class holdall.Held
---@field address number
---@field references integer
---@field storage? integer the id of a tensor's storage
---@field shared? integer the id of the storage in which a message object offers itself to other processes
---@field [integer] holdall.Held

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

---@return table<integer, integer> references by storage id, that last only as long as this state's objects do
function holdings.count_references()
  local objects, counts, references = {}, {}, {}
  for object in next, core.holders do objects[#objects + 1] = object end -- first, as a finalizer may change that table
  for _, object in ipairs(objects) do
    local held = core.holding(object)
    if held then count(counts, references, held) end
    if held and held.shared then references[held.shared] = 1 end
  end
  return references
end

return holdings
