-- Finds the classes that a module keeps in locals, by way of its functions' upvalues. Its code compares metatables with
-- them, so an instance that arrived with a copy would be a stranger there.

local origins = require "holdall.codec.origins"

local locals = {}

local getmetatable, getupvalue = debug.getmetatable, debug.getupvalue

require "holdall.interpreted"()

local METATABLE = "(metatable)" -- the key that leads from a table to its metatable
local MOST_DEPTH = 16
local MOST_STEPS = 8192 -- in one module, which may hold a whole dataset

---Where a key leads: to a function's upvalue of that name, or to a table's metatable or field.
---@param holder any
---@param key string
---@param get fun(holder: any, key: string): any reads a field
---@return any
function locals.follow(holder, key, get)
  if key == METATABLE then return getmetatable(holder) end
  if type(holder) ~= "function" then return get(holder, key) end
  for slot = 1, math.huge do
    local name, value = getupvalue(holder, slot)
    if name == key or not name then return value end
  end
end

---@param object table
---@return boolean
function locals.is_class(object)
  return (rawget(object, "__index") or rawget(object, "__call") or rawget(object, "__eq")
    or rawget(object, "__tostring")) and true or false
end

---@class holdall.Trail
---@field object table|function
---@field depth integer
---@field key string? from the parent
---@field parent holdall.Trail?
---@field is_private boolean? whether an upvalue or a metatable lies on the way

---@param trail holdall.Trail
---@return string[]
local function keys_of(trail)
  if not trail.parent then return {} end
  local keys = keys_of(trail.parent)
  keys[#keys + 1] = trail.key
  return keys
end

---Calls `visit(key, value, is_private)` for what an object holds, until that returns false.
---@param object table|function
---@param visit fun(key: string, value: any, is_private: boolean): boolean
local function each_part(object, visit)
  if type(object) == "function" then
    for slot = 1, math.huge do
      local name, value = getupvalue(object, slot)
      if not name or (name ~= "" and not visit(name, value, true)) then return end
    end
  end
  visit(METATABLE, getmetatable(object), true)
  for key, value in next, object --[[@as table]] do
    if not visit(key, value, false) then return end
  end
end

---Calls `found` with each such class, and each empty table, which may serve as one. It goes through the module's own
---functions and classes only, as other tables hold what the program put there.
---@param name string
---@param module table|function
---@param is_module table<any, boolean>
---@param found fun(class: table, keys: string[])
function locals.each_class(name, module, is_module, found)
  local queue, seen, steps, at = { { object = module, depth = 0 } }, {}, 0, 1
  local is_own = origins.home_test(name)
  local function visit(key, value, is_private)
    steps = steps + 1
    local kind = type(value)
    local is_class = kind == "table" and (locals.is_class(value) or next(value) == nil)
    local leads_on = is_class or (kind == "table" and key == "__index") or (kind == "function" and is_own(value))
    if leads_on and type(key) == "string" and not seen[value] and not is_module[value] then
      local parent = queue[at]
      local trail = { object = value, depth = parent.depth + 1, key = key, parent = parent }
      trail.is_private = is_private or parent.is_private
      seen[value], queue[#queue + 1] = true, trail
      if is_class and trail.is_private then found(value, keys_of(trail)) end
    end
    return steps < MOST_STEPS
  end
  while queue[at] and queue[at].depth < MOST_DEPTH and steps < MOST_STEPS do
    each_part(queue[at].object, visit)
    at = at + 1
  end
end

return locals
