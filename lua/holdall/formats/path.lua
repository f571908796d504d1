-- Words the path to a value that a foreign format cannot express.

local steps = require "holdall.steps"

local path = {}

local STEPS_AT_EACH_END = 8

local Arrow = {}

---The key that stands for a step that is no field, such as a function's upvalue.
---@param step string
---@param name? string
---@return table
function path.arrow(step, name) return setmetatable({ step = step, name = name }, Arrow) end

---@param key any
---@return string
local function step(key) return debug.getmetatable(key) == Arrow and steps.arrow(key.step, key.name) or steps.key(key) end

---`value.rows[3]`. A very long path is cut in the middle.
---@param keys any[]
---@return string
function path.word(keys)
  local words, level, depth = { "value" }, 1, #keys
  while level <= depth do
    if level == STEPS_AT_EACH_END + 1 and depth > 3 * STEPS_AT_EACH_END then
      words[#words + 1] = steps.gap(depth - 2 * STEPS_AT_EACH_END)
      level = depth - STEPS_AT_EACH_END + 1
    end
    words[#words + 1] = step(keys[level])
    level = level + 1
  end
  return table.concat(words)
end

return path
