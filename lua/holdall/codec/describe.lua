-- Decides how an object travels, in this order: registered name, host's object, Torch7 class, name in a module, value,
-- error.

local classes = require "holdall.codec.classes"
local host = require "holdall.host"
local index = require "holdall.names.index"
local kinds = require "holdall.names.kinds"
local lazy = require "holdall.lazy"
local naming = require "holdall.names.naming"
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

---Called when modules have been loaded.
---@type function?
describe.on_refresh = nil

---Renews the index of names. Returns whether Torch7 is loaded, whose objects no index lists.
---@return boolean
function describe.refresh()
  index.refresh()
  if describe.on_refresh then describe.on_refresh() end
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
    return "a coroutine", "copying one needs a LuaJIT with GC64, and no HOLDALL_PORTABLE; or send its function"
  end
  if type(object) == "function" and io_type(select(2, debug.getupvalue(object, 1)) or false) then
    return "an iterator over the lines of a file", "read the text first, and loop over it with string.gmatch"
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

---Whether an object of a module cannot be copied. A copy of a table would mix its data with the receiver's resource.
---@param session table
---@param object any
---@return boolean
local function is_service(session, object)
  if session.services and session.services[object] then return true end
  if type(object) ~= "table" or not index.seen[object] then return false end
  local omitted = session.settings and session.settings.omit
  for key, value in next, object do
    if kinds.is_resource(value) and not registry.by_value[value] and not registry.by_metatable[getmetatable(value)]
      and not (omitted and omitted[key]) then
      return true
    end
  end
  return false
end

---@param session table
---@param object any
---@param role holdall.Role
---@return any[]?
local function labels_of(session, object, role)
  session.globals = session.globals or (session.names_globals and index.new_map "_G")
  return naming.labels(object, role, session.globals)
    or (role == "value" and is_service(session, object) and naming.labels(object, "service") or nil)
end

---A C function, a userdata, cdata or a coroutine. A module may have gained it since the index was made.
---@param session table
---@param object any
---@return integer tag
---@return any ...
local function describe_native(session, object)
  local records = loaded["holdall.files.records"]
  if records and records.is_records(object) then return records.describe(object) end
  local labels, what, advice
  if type(object) == "cdata" then labels, what, advice = lazy("holdall.codec.cdata").describe(object) end
  labels = labels or labels_of(session, object, "value")
  local search = not labels and type(object) == "function" and lazy("holdall.codec.gmatch").state_of(object)
  if search then return tags.gmatch, "string.gmatch", search end
  if not labels and type(object) == "function" and has_torch() then
    local label, packages = lazy("holdall.torch.codec").method(object)
    if label then return tags["torch class"], label, packages end
  end
  if not labels and not session.has_refreshed then
    session.has_refreshed = true
    index.refresh(true)
    labels = labels_of(session, object, "value")
  end
  if labels then return unpack(labels) end
  if what then return tags.blocker, what, advice end
  return tags.blocker, explain(object)
end

---Whether a class holds what its instances need: then they must come back from a pool with the job's copy of it.
---@param class table
---@return boolean
local function holds_state(class)
  for _, method in next, class do
    for slot = 1, type(method) == "function" and debug.getinfo(method, "u").nups or 0 do
      local _, value = debug.getupvalue(method, slot)
      if kinds.has_weak_keys(value) and not index.seen[value] then return true end
    end
  end
  return kinds.is_for_proxy(class)
end

---A table that has no name. An instance of a registered class stays data, without what its library keeps for it.
---@param session table
---@param object table
---@param is_metatable boolean
---@return integer? tag, string? id, table? fields
local function describe_copy(session, object, is_metatable)
  local is_shared = session.is_pooled and kinds.is_class(object, is_metatable) and not holds_state(object)
  local class = getmetatable(object)
  local with_private = class ~= nil and (session.is_pooled or session.names_globals or not registry.by_value[class])
  if not is_shared and not (with_private and index.side_tables[1]) then return nil end
  local id, fields, private = classes.take_apart(object, is_shared, with_private)
  if not (fields and private) then return nil end
  session.copies = session.copies or {}
  session.copies[fields], session.copies[private] = true, true
  return tags["known table"], id, fields
end

---@param object any
---@return boolean
local function is_users_module(object)
  for name, module in next, loaded do
    if rawequal(module, object) then return type(object) == "table" and not standard.is_library[name] end
  end
  return false
end

---@param object any
---@param metatable table?
---@return boolean
local function may_be_torchs(object, metatable)
  if type(object) == "cdata" then return not lazy("holdall.codec.ctypes").id_if_type(object) end
  if type(object) ~= "table" then return type(object) == "userdata" end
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
---@param is_root boolean
---@return integer? tag
---@return any ...
function describe.object(session, object, is_metatable, is_root)
  if session.copies and session.copies[object] then return nil end
  local entry, metatable = registry.by_value[object], getmetatable(object)
  if entry and entry.part then return tags["registered part"], entry.name, entry.part end
  if entry then return tags.registered, entry.name end
  if type(object) == "cdata" then
    local is_type
    entry, is_type = lazy("holdall.codec.cdata").registration(object)
    if entry and is_type then return tags.registered, entry.name end
  else
    entry = metatable and registry.by_metatable[metatable]
  end
  if entry and entry.hooks then return save(entry, object) end
  local hosts_tag, class, state = host.describe(session, object)
  if hosts_tag then return hosts_tag, class, state end
  if has_torch() and may_be_torchs(object, metatable) then
    local tag, first, second, third = lazy("holdall.torch.codec").describe(session, object)
    if third then return tag, first, second, third end
    if tag then return tag, first, second end
  end
  local kind = type(object)
  if kind ~= "table" and (kind ~= "function" or standard.is_native(object)) then
    return describe_native(session, object)
  end
  local is_saved_module = is_root and session.names_globals and is_users_module(object)
  local labels = not is_saved_module and labels_of(session, object, is_metatable and "metatable" or "value")
  if labels then return unpack(labels) end
  if kind == "table" then return describe_copy(session, object, is_metatable) end
end

---With `code = "receiver"`: the tag and labels of an upvalue that is a local of a module, or nothing.
---@param session table
---@param fn function
---@param slot integer
---@return any ...
function describe.local_of(session, fn, slot)
  return unpack(labels_of(session, debug.upvalueid(fn, slot), "local") or {})
end

---After a walk that met something unsendable: whether a table or a closure that holds it has a place in a module, and
---can go by that name in another walk.
---@param message holdall.Message
---@param live table<integer, any>
---@param session table
---@return boolean
function describe.keep_services(message, live, session)
  local candidates, has_found = {}, false
  session.services = session.services or {}
  for number, object in next, live do
    if index.seen[object] and not session.services[object] and not naming.labels(object, "value") then
      candidates[number] = naming.labels(object, "service") and object
    end
  end
  for _, number in ipairs(next(candidates) and lazy("holdall.codec.refusal").holders(message, candidates) or {}) do
    session.services[candidates[number]], has_found = true, true
  end
  message:release()
  session.carried = nil
  return has_found
end

---What the option `replace` sends in an object's place. It is asked once for each object, and nil keeps the object.
---@param session table
---@param object any
---@return any
function describe.replacement(session, object)
  if session.copies and session.copies[object] then return object end
  session.replacements = session.replacements or {}
  local replacement = session.replacements[object]
  if type(replacement) == "nil" then
    replacement = session.settings.replace(object)
    if type(replacement) == "nil" then replacement = object end
    session.replacements[object] = replacement
  end
  return replacement
end

return describe
