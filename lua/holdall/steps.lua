-- How the steps of a path are worded, in every report and error.

local wording = require "holdall.wording"

local steps = {}

local LONGEST_KEY = 100
local STEPS_AT_EACH_END = 8

local KEYWORDS = {}
for word in ([[and break do else elseif end false for function goto if in local nil not or repeat return then true
  until while]]):gmatch "%a+" do
  KEYWORDS[word] = true
end

---A string as Lua source would have it, cut at `limit` bytes.
---@param text string
---@param limit integer
---@return string
function steps.quote(text, limit)
  return '"' .. wording.printable(text:sub(1, limit + 1):gsub('["\\]', "\\%0"), limit) .. '"'
end

---@param number number
---@return string
local function exactly(number)
  if number % 1 == 0 and math.abs(number) < 2 ^ 53 then return ("%d"):format(number) end
  local short = ("%.14g"):format(number)
  return tonumber(short) == number and short or ("%.17g"):format(number)
end

---The step to the value of a key that is an object of some kind: `[<table>]`.
---@param kind string
---@return string
function steps.object_key(kind) return "[<" .. kind .. ">]" end

---The step to the value of any key: `.name`, `[3]`, `["a b"]` or `[<table>]`.
---@param key any
---@return string
function steps.key(key)
  if type(key) == "number" then return "[" .. exactly(key) .. "]" end
  if type(key) == "boolean" then return "[" .. tostring(key) .. "]" end
  if type(key) ~= "string" then return steps.object_key(type(key)) end
  if #key <= LONGEST_KEY and key:find "^[A-Za-z_][A-Za-z0-9_]*$" and not KEYWORDS[key] then return "." .. key end
  return "[" .. steps.quote(key, LONGEST_KEY) .. "]"
end

---A step that is no indexing: ` -> metatable`, or with a name ` -> upvalue cache`.
---@param step string
---@param name? string|integer
---@return string
function steps.arrow(step, name)
  return " -> " .. step .. (name and " " .. wording.printable(tostring(name), LONGEST_KEY) or "")
end

---What stands for the middle of a long path.
---@param count integer of the steps that are left out
---@return string
function steps.gap(count) return (" ... %s ... "):format(wording.count(count, "step")) end

local Arrow = {}

---The key that stands for a step that is no field, such as a function's upvalue.
---@param step string
---@param name? string
---@return table
function steps.arrow_key(step, name) return setmetatable({ step = step, name = name }, Arrow) end

---The path through some keys: `value.rows[3]`. A very long path is cut in the middle.
---@param keys any[]
---@return string
function steps.path(keys)
  local words, level, depth = { "value" }, 1, #keys
  while level <= depth do
    if level == STEPS_AT_EACH_END + 1 and depth > 3 * STEPS_AT_EACH_END then
      words[#words + 1] = steps.gap(depth - 2 * STEPS_AT_EACH_END)
      level = depth - STEPS_AT_EACH_END + 1
    end
    local key = keys[level]
    words[#words + 1] = debug.getmetatable(key) == Arrow and steps.arrow(key.step, key.name) or steps.key(key)
    level = level + 1
  end
  return table.concat(words)
end

return steps
