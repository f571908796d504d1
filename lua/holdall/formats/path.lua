-- Words the path to a value that a foreign format cannot express.

local wording = require "holdall.wording"

local path = {}

local STEPS_AT_EACH_END = 8

local Upvalue = {}

---The key that stands for a function's upvalue.
---@param name string
---@return table
function path.upvalue(name) return setmetatable({ name = name }, Upvalue) end

---@param key any
---@return string
local function step(key)
  if debug.getmetatable(key) == Upvalue then return " -> upvalue " .. wording.printable(key.name, 60) end
  if type(key) == "string" then
    if #key <= 60 and key:find "^[%a_][%w_]*$" then return "." .. key end
    return '["' .. wording.printable(key, 60) .. '"]'
  end
  local is_plain = type(key) == "number" or type(key) == "boolean"
  return "[" .. (is_plain and tostring(key) or "a " .. type(key)) .. "]"
end

---`value.rows[3]`. A very long path is cut in the middle.
---@param keys any[]
---@return string
function path.word(keys)
  local steps, level, depth = { "value" }, 1, #keys
  while level <= depth do
    if level == STEPS_AT_EACH_END + 1 and depth > 3 * STEPS_AT_EACH_END then
      steps[#steps + 1] = (" ... %s ... "):format(wording.count(depth - 2 * STEPS_AT_EACH_END, "step"))
      level = depth - STEPS_AT_EACH_END + 1
    end
    steps[#steps + 1] = step(keys[level])
    level = level + 1
  end
  return table.concat(steps)
end

return path
