-- Remembers tables as they were when a `write` hook handed them to its file. Torch7 writes at once, so a hook may take
-- a field out, write, and put it back; the encoder comes to the tables only after the hook has returned.

local table_copies = {}

require "holdall.interpreted"()

---@class holdall.torch.TableCopies
---@field copies table<table, table> a shallow copy of each table that was reached
---@field holders table<table, table[]> the tables that hold each of them

---@return holdall.torch.TableCopies
function table_copies.new() return { copies = {}, holders = {} } end

---Copies every table that `root` reaches through tables that `enters` accepts.
---@param taken holdall.torch.TableCopies
---@param root any
---@param enters fun(candidate: table): boolean
function table_copies.take(taken, root, enters)
  local copies, holders, pending = taken.copies, taken.holders, {}
  local function reach(value, holder)
    if type(value) ~= "table" then return end
    if not holders[value] then
      if not enters(value) then return end
      holders[value], pending[#pending + 1] = {}, value
    end
    holders[value][#holders[value] + 1] = holder
  end
  reach(root, nil)
  while #pending > 0 do
    local original, copy = table.remove(pending), {}
    copies[original] = copy
    for key, value in next, original do copy[key] = value end
    for key, value in next, copy do
      reach(key, original)
      reach(value, original)
    end
  end
end

---@param original table
---@param copy table
---@return boolean
local function has_changed(original, copy)
  for key, value in next, copy do
    local now = rawget(original, key)
    local both_nan = type(now) == "number" and type(value) == "number" and now ~= now and value ~= value
    if not (rawequal(now, value) or both_nan) then return true end
  end
  for key in next, original do
    if type(copy[key]) == "nil" then return true end
  end
  return false
end

---What to send in the place of each table that has changed since, or that holds one that has. All other tables are
---sent themselves, and so stay shared with the rest of the value.
---@param taken holdall.torch.TableCopies
---@param keeps_metatable fun(changed: table): boolean
---@return table<table, table>
function table_copies.substitutes(taken, keeps_metatable)
  local substitutes, changed, pending = {}, {}, {}
  for original, copy in pairs(taken.copies) do
    if has_changed(original, copy) then changed[original], pending[#pending + 1] = true, original end
  end
  while #pending > 0 do
    local original = table.remove(pending)
    if not substitutes[original] then
      substitutes[original] = {}
      for _, holder in ipairs(taken.holders[original]) do pending[#pending + 1] = holder end
    end
  end
  for original, substitute in pairs(substitutes) do
    for key, value in next, taken.copies[original] do
      substitute[substitutes[key] or key] = substitutes[value] or value
    end
    if not changed[original] or keeps_metatable(original) then
      debug.setmetatable(substitute, debug.getmetatable(original))
    end
  end
  return substitutes
end

return table_copies
