-- The names and hooks that holdall.register was given in this Lua state.

local core = require "holdall.core"
local errors = require "holdall.errors"
local kinds = require "holdall.names.kinds"
local lazy = require "holdall.lazy"

local registry = {}

local next, rawequal, type = next, rawequal, type

require "holdall.interpreted"()

---@class holdall.Registration
---@field name string
---@field value any
---@field hooks holdall.Hooks?
---@field part string? for a metatable that the registered class keeps for its instances: its key there
---@field parts holdall.Registration[]? those of a class
---@field former holdall.Registration? that the value had under another name
---@field ctype_id integer? if the value is an FFI type
---@field layout string|false|nil of a struct that can be copied as bytes, once it was asked for
---@field floats [integer, integer][]? of that struct, likewise

---@type table<string, holdall.Registration>
registry.by_name = {}

---@type table<any, holdall.Registration>
registry.by_value = {}

---Only those with hooks.
---@type table<table, holdall.Registration>
registry.by_metatable = {}

---@type table<integer, holdall.Registration>
registry.by_ctype_id = {}

---What the codec reads without a call: each value's name, unless it is a part or an FFI type, and each name's value.
---@type table<any, string>, table<string, any>
registry.names, registry.values = {}, {}

---The FFI types whose values the encoder may write as it wrote the first: they hold their own bytes, and none of them
---is registered by itself.
---@type table<integer, boolean>
registry.plain_ctypes = {}

local HOOK_RULES = { save = "function", restore = "function", create = "function", fill = "function" }

---Returns a copy, which later changes to the caller's table do not reach.
---@param given any
---@return holdall.Hooks?
local function check_hooks(given)
  if given == nil then return nil end
  errors.check_options(given, HOOK_RULES, 3, "register")
  local hooks = { save = given.save, restore = given.restore, create = given.create, fill = given.fill }
  local in_one_step = hooks.restore and not hooks.create and not hooks.fill
  local in_two_steps = not hooks.restore and hooks.create and hooks.fill
  if not (hooks.save and (in_one_step or in_two_steps)) then
    errors.argument(3, "register", "hooks must be save and restore, or save, create and fill")
  end
  return hooks
end

---@param entry holdall.Registration
---@param listed holdall.Registration? the entry itself, or nil to take it out
local function list(entry, listed)
  registry.by_value[entry.value] = listed
  registry.names[entry.value] = listed and not listed.part and not listed.ctype_id and listed.name or nil
  if entry.ctype_id then
    registry.by_ctype_id[entry.ctype_id] = listed
  elseif type(entry.value) == "table" then
    registry.by_metatable[entry.value] = listed and listed.hooks and listed
  end
  for _, part in ipairs(entry.parts or {}) do
    local holder = registry.by_value[part.value]
    if not holder or holder.part then list(part, listed and part) end
  end
  core.note_name(entry.value)
end

---@param name string
local function forget(name)
  local entry = registry.by_name[name]
  registry.by_name[name], registry.values[name] = nil, nil
  if not entry or registry.by_value[entry.value] ~= entry then return end
  list(entry, nil)
  repeat entry = entry.former until not entry or registry.by_name[entry.name] == entry
  if entry then list(entry, entry) end
end

---@param name string
---@param value any
---@param hooks holdall.Hooks?
local function add(name, value, hooks)
  local kind = type(value)
  if kind == "nil" or kind == "boolean" or kind == "number" or kind == "string" then
    errors.argument(2, "register", "a table, function, userdata or cdata expected, got %s", kind)
  end
  local ctype_id = kind == "cdata" and lazy("holdall.codec.ctypes").id_if_type(value) or nil
  if hooks and kind ~= "table" and not ctype_id then
    errors.argument(2, "register", "hooks belong to a metatable or an FFI type, not to a %s", kind)
  end
  local former = registry.by_name[name]
  if former and not rawequal(former.value, value) and not (ctype_id and ctype_id == former.ctype_id) then
    errors.argument(1, "register", "the name '%s' stands for another value; register(name, false) frees it", name)
  end
  forget(name)
  local entry = { name = name, value = value, hooks = hooks, ctype_id = ctype_id, former = registry.by_value[value] }
  for key, part in next, kind == "table" and kinds.parts(value) or {} do
    entry.parts = entry.parts or {}
    entry.parts[#entry.parts + 1] = { name = name, value = part, hooks = hooks, part = key }
  end
  registry.by_name[name], registry.values[name] = entry, value
  if kind == "cdata" and not ctype_id then registry.plain_ctypes[lazy("holdall.codec.ctypes").id_of(value)] = false end
  list(entry, entry)
end

---Sends a value, or the instances of a metatable or FFI type, under a name. `false` for the value frees the name.
---@param name string
---@param value any
---@param hooks? holdall.Hooks
function registry.register(name, value, hooks)
  errors.check_type(name, "string", 1, "register")
  if rawequal(value, false) then forget(name) else add(name, value, check_hooks(hooks)) end
end

return registry
