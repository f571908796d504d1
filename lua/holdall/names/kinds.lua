-- Tells classes, markers and resources from data, by their shape alone.

local core = require "holdall.core"
local standard = require "holdall.standard"
local util = require "jit.util"

local kinds = {}

local getmetatable, next, rawequal, rawget, type = debug.getmetatable, next, rawequal, rawget, type

require "holdall.interpreted"()

local STORAGE = debug.getregistry()["holdall.storage"]

---The metatables that a class keeps for its instances, if it is not one itself, by their keys in it.
---@param class table
---@return table<string, table>
function kinds.parts(class)
  local parts, metatable = {}, getmetatable(class)
  if rawget(class, "__index") or not metatable or not rawget(metatable, "__call")
    or rawequal(rawget(metatable, "__index"), metatable) then
    return parts
  end
  for prefix, holder in next, { [""] = class, ["(metatable)."] = metatable } do
    for key, value in next, holder do
      if type(key) == "string" and type(value) == "table" and rawget(value, "__index") then
        parts[prefix .. key] = value
      end
    end
  end
  return parts
end

---@param object any
---@return boolean
local function has_function(object)
  for _, value in next, type(object) == "table" and object or {} do
    if type(value) == "function" then return true end
  end
  return false
end

---A class has metamethods, or serves as a metatable, or makes instances with one. A metatable without code that only
---leads to a table of defaults, or makes its table weak, is data. So is an object that is its own metatable.
---@param object table
---@param is_metatable boolean?
---@return boolean
function kinds.is_class(object, is_metatable)
  if rawequal(getmetatable(object), object) then return rawget(object, "__call") ~= nil end
  local index = rawget(object, "__index")
  if index ~= nil then return rawequal(index, object) or has_function(object) or has_function(index) end
  for key, value in next, object do
    if type(value) == "function" and type(key) == "string" and key:sub(1, 2) == "__" then return true end
  end
  if is_metatable then return rawget(object, "__mode") == nil and rawget(object, "__newindex") == nil end
  return next(kinds.parts(object)) ~= nil
end

---Whether a table that looks like a class belongs to one object, whose state it holds: it has only metamethods,
---which lead to data of their own, as a proxy's do.
---@param object table
---@return boolean
function kinds.is_for_proxy(object)
  if rawget(object, "__eq") or rawget(object, "__lt") then return false end
  local has_data = type(rawget(object, "__newindex")) == "table"
  if not has_data and has_function(rawget(object, "__index")) then return false end
  for key, value in next, object do
    if type(key) ~= "string" or key:sub(1, 2) ~= "__" then return false end
    for slot = 1, type(value) == "function" and debug.getinfo(value, "u").nups or 0 do
      local _, upvalue = debug.getupvalue(value, slot)
      if rawequal(upvalue, object) then return false end
      has_data = has_data or type(upvalue) ~= "function"
    end
  end
  return has_data
end

---@param object table
---@return boolean
function kinds.has_only_functions(object)
  for key, value in next, object do
    if type(key) ~= "string" or type(value) ~= "function" then return false end
  end
  return next(object) ~= nil
end

---@param value any
---@return boolean
function kinds.has_weak_keys(value)
  local metatable = type(value) == "table" and getmetatable(value)
  return metatable and rawget(metatable, "__mode") == "k" or false
end

---The strings in a Lua function's own code, such as the names of fields and globals.
---@param fn function
---@return table<string, true>
function kinds.words_in(fn)
  local words = {}
  for number = 1, util.funcinfo(fn).gcconsts do
    local constant = util.funck(fn, -number)
    if type(constant) == "string" then words[constant] = true end
  end
  return words
end

---@param key any
---@return boolean
function kinds.is_constant(key) return type(key) == "string" and key:find "^_*%u[%u%d_]*$" ~= nil end

---A marker is an empty table that is no instance, and has a constant's name or a metatable of its own.
---@param object table
---@param key string under which it was found
---@param shares_metatable boolean whether its module keeps that for other tables too
---@return boolean
function kinds.is_marker(object, key, shares_metatable)
  local metatable = getmetatable(object)
  if next(object) ~= nil or metatable and (rawget(metatable, "__index") or rawget(metatable, "__mode")) then
    return false
  end
  return kinds.is_constant(key) or (metatable ~= nil and not shares_metatable)
end

---A resource is a userdata that its finalizer closes, such as a file or a socket. Tensors and Torch7's objects travel.
---@param value any
---@return boolean
function kinds.is_resource(value)
  local metatable = type(value) == "userdata" and not standard.builtins[value] and getmetatable(value)
  return metatable and rawget(metatable, "__gc") and not rawget(metatable, "__typename")
    and not core.is_tensor(value) and metatable ~= STORAGE or false
end

return kinds
