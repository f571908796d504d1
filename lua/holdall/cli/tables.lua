-- A loaded table as the command sees it: its keys in a fixed order, and its class.

local tables = {}

local RANKS = { number = 1, string = 2, boolean = 3 }

---@param left any
---@param right any
---@return boolean
local function comes_first(left, right)
  local left_rank, right_rank = RANKS[type(left)], RANKS[type(right)]
  if left_rank ~= right_rank then return left_rank < right_rank end
  if type(left) == "boolean" then return right and not left end
  return left < right
end

---Numbers, strings and booleans, each in order, then the keys that are objects.
---@param object table
---@return any[]
function tables.keys(object)
  local keys, objects = {}, {}
  for key in next, object do
    local list = RANKS[type(key)] and keys or objects
    list[#list + 1] = key
  end
  table.sort(keys, comes_first)
  return table.move(objects, 1, #objects, #keys + 1, keys)
end

---The name of the Torch7 class that a table stands for.
---@param object table
---@return string?
function tables.class(object)
  local metatable = debug.getmetatable(object)
  local name = metatable and rawget(metatable, "__typename")
  return type(name) == "string" and name or nil
end

return tables
