-- Decides how an object travels. The order is: registered name, Torch7 class, module, value, error.

local lazy = require "holdall.lazy"
local modules = require "holdall.codec.modules"
local registry = require "holdall.codec.registry"
local standard = require "holdall.standard"
local tags = require("holdall.core").tags

local describe = {}

local getmetatable, getregistry, io_type = debug.getmetatable, debug.getregistry, io.type
local loaded, next, rawequal, rawget, type, unpack = package.loaded, next, rawequal, rawget, type, unpack

require "holdall.interpreted"()

---@return boolean
local function has_torch()
  local torch = loaded.torch
  return type(torch) == "table" and type(rawget(torch, "typename")) == "function"
end

---Renews the index of names. Returns whether Torch7 is loaded, whose objects no index lists.
---@return boolean
function describe.refresh()
  modules.refresh()
  return has_torch()
end

---@param entry holdall.Registration
---@param object any
---@return integer tag, string name, any state
local function save(entry, object)
  local hooks = entry.hooks --[[@as holdall.Hooks]]
  local state = hooks.save(object)
  if rawequal(state, object) then
    return tags.blocker, ("an object of '%s' whose `save` hook returns the object itself"):format(entry.name),
      "return its state instead, such as a new table of its fields"
  end
  return hooks.restore and tags.restored or tags.filled, entry.name, state
end

---The name that C code gave a userdata's metatable.
---@param metatable table?
---@return string?
local function type_name(metatable)
  for name, value in next, getregistry() do
    if metatable and rawequal(value, metatable) and type(name) == "string" then return name end
  end
end

---@param object any a thread, a userdata or a C function
---@return string what, string advice
local function explain(object)
  if type(object) == "thread" then
    return "a coroutine", "send the function that it runs, and start it in the worker"
  end
  if type(object) == "function" then
    return "a C function that no loaded module exports", "get it in the worker, or register it"
  end
  if io_type(object) then return "a file handle", "open it in the worker, or register it" end
  local name = type_name(getmetatable(object))
  if name and name:find "^holdall%." then
    return "a " .. name:gsub("%.", " "), "it belongs to this Lua state, so leave it out"
  end
  return name and ("a userdata of type '%s'"):format(name) or "a userdata",
    "make it in the worker, or register it, or its metatable with hooks"
end

---@param session table
---@param object any
---@param is_metatable boolean
---@param may_refresh boolean whether to look again, as a module may have gained it since the index was made
---@return string[]?
local function name_of(session, object, is_metatable, may_refresh)
  local name = modules.name_of(object, is_metatable)
  if name or not may_refresh or session.has_refreshed then return name end
  session.has_refreshed = true
  modules.refresh()
  return modules.name_of(object, is_metatable)
end

---@param session table
---@param object any
---@param is_metatable boolean
---@return integer? tag
---@return any ...
local function by_name_or_value(session, object, is_metatable)
  local kind = type(object)
  local can_be_copied = kind == "table" or (kind == "function" and not standard.is_native(object))
  local what, advice
  if kind == "cdata" then
    local labels
    labels, what, advice = lazy("holdall.codec.cdata").describe(object)
    if labels then return unpack(labels) end
  end
  if kind == "function" and not can_be_copied and has_torch() and not modules.name_of(object, false) then
    local label, packages = lazy("holdall.torch.codec").method(object)
    if label then return tags["torch class"], label, packages end
  end
  local name = name_of(session, object, is_metatable, not can_be_copied)
  if name then return tags.module, unpack(name) end
  if can_be_copied then return nil end
  if what then return tags.blocker, what, advice end
  return tags.blocker, explain(object)
end

---@param object any
---@param metatable table?
---@return boolean
local function may_be_torchs(object, metatable)
  if type(object) ~= "table" then return type(object) == "userdata" or type(object) == "cdata" end
  if rawget(object, "__typename") then return true end
  if not metatable then return false end
  local shown = rawget(metatable, "__metatable")
  return (rawget(metatable, "__typename") or (type(shown) == "table" and rawget(shown, "__typename"))) and true or false
end

---Returns a tag and what goes with it: a leaf's labels, a hooked object's class and state, a tensor, or for a blocker
---what it is and what to do. Returns nil for a table or a Lua function that goes by value.
---@param session table
---@param object any
---@param is_metatable boolean
---@return integer? tag
---@return any ...
function describe.object(session, object, is_metatable)
  local entry, metatable = registry.by_value[object], getmetatable(object)
  if entry then return tags.registered, entry.name end
  if type(object) == "cdata" then
    local is_type
    entry, is_type = lazy("holdall.codec.cdata").registration(object)
    if entry and is_type then return tags.registered, entry.name end
  else
    entry = metatable and registry.by_metatable[metatable]
  end
  if entry and entry.hooks then return save(entry, object) end
  if has_torch() and may_be_torchs(object, metatable) then
    local tag, first, second, third = lazy("holdall.torch.codec").describe(session, object)
    if third then return tag, first, second, third end
    if tag then return tag, first, second end
  end
  return by_name_or_value(session, object, is_metatable)
end

---What the option `replace` sends in an object's place. It is asked once for each object, and nil keeps the object.
---@param session table
---@param replace fun(object: any): any
---@param object any
---@return any
function describe.replacement(session, replace, object)
  session.replacements = session.replacements or {}
  local replacement = session.replacements[object]
  if type(replacement) == "nil" then
    replacement = replace(object)
    if type(replacement) == "nil" then replacement = object end
    session.replacements[object] = replacement
  end
  return replacement
end

return describe
