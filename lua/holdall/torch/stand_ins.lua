-- Torch7's objects as data, for input that is not trusted: tables whose metatable has the class's name and version, as
-- those from a .t7 file have. No package is loaded and no hook runs. The functions mirror those of codec.lua.

local errors = require "holdall.errors"
local hooks = require "holdall.torch.hooks"
local wording = require "holdall.wording"

local stand_ins = {}

require "holdall.interpreted"()

---@param format string
---@param name any
local function refuse(format, name)
  errors.raise("untrusted", format .. "; pass { trusted = true } if you would run code from whoever wrote it",
    wording.printable(type(name) == "string" and name or "?", 80))
end

---@param _ table
---@param label string
---@param _modules string
---@param version string?
---@return table
function stand_ins.class(_, label, _modules, version)
  if label:find "[:(]" then refuse("'%s' is code of a Torch7 class", label) end
  return { __typename = label, __version = tonumber(version) or 1 }
end

---@param _ table
---@param _tag integer
---@param class table
---@return table
function stand_ins.create(_, _tag, class)
  if type(rawget(class, "__typename")) ~= "string" then refuse("the class %s needs Torch7", rawget(class, "name")) end
  return setmetatable({}, class)
end

---@param _ table
---@param _tag integer
---@param object table
---@param state any
function stand_ins.fill(_, _tag, object, state)
  if not hooks.is_fields(state) then
    refuse("the class %s wrote itself in a way of its own", rawget(debug.getmetatable(object), "__typename"))
  end
  for key, value in next, state do rawset(object, key, value) end
end

return stand_ins
