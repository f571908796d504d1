-- Stand-ins for the parts of a host's API that a worker cannot have. A module may put them in its locals as it loads,
-- and whoever uses one gets an error that names it. Constants are real.

local errors = require "holdall.errors"

local stand_ins = {}

require "holdall.interpreted"()

local MOST_DEPTH = 3

---The shape of a table, as plain data.
---@class holdall.Sketch
---@field constants table<string, any>
---@field functions table<string, true>
---@field tables table<string, holdall.Sketch>
---@field others "unknown"|"functions"|nil what its other keys give, if not nil

---@param others "unknown"|"functions"|nil
---@return holdall.Sketch
function stand_ins.blank(others) return { constants = {}, functions = {}, tables = {}, others = others } end

---@param value any
---@return boolean
local function is_constant(value)
  local kind = type(value)
  return kind == "string" or kind == "number" or kind == "boolean"
    or (kind == "userdata" and ("%p"):format(value) == "NULL")
end

---@param api table
---@param depth integer?
---@return holdall.Sketch
function stand_ins.sketch(api, depth)
  depth = depth or 1
  if type(api) ~= "table" or depth > MOST_DEPTH then return stand_ins.blank "unknown" end
  local sketch = stand_ins.blank(debug.getmetatable(api) and "unknown" or nil)
  for key, value in next, api do
    if type(key) ~= "string" then
      sketch.others = "unknown"
    elseif type(value) == "function" then
      sketch.functions[key] = true
    elseif is_constant(value) then
      sketch.constants[key] = value
    else
      sketch.tables[key] = stand_ins.sketch(value, depth + 1)
    end
  end
  return sketch
end

---@param path string
---@param reason string
---@return function
local function refusal(path, reason)
  return function()
    local user = debug.getinfo(2, "Sl")
    local place = user and user.currentline > 0 and (" (%s:%d)"):format(user.short_src, user.currentline) or ""
    errors.raise("missing", "%s%s %s", path, place, reason)
  end
end

---@param sketch holdall.Sketch
---@param path string such as "vim.api"
---@param reason string ends each error
---@return table
function stand_ins.build(sketch, path, reason)
  local made = {}
  for key, value in next, sketch.constants do made[key] = value end
  for key in next, sketch.functions do made[key] = refusal(path .. "." .. key, reason) end
  for key, part in next, sketch.tables do made[key] = stand_ins.build(part, path .. "." .. key, reason) end
  if not sketch.others then return made end
  local function field(_, key) return refusal(path .. "." .. tostring(key), reason) end
  local function refuse_field(_, key) return field(_, key)() end
  return setmetatable(made, { __index = sketch.others == "functions" and field or refuse_field,
    __newindex = refuse_field, __call = refusal(path, reason) })
end

return stand_ins
