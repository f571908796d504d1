-- Makes the values that describe.lua named or saved. The decoder has already refused the forms that need trust.

local classes = require "holdall.codec.classes"
local closures = require "holdall.codec.closures"
local errors = require "holdall.errors"
local finding = require "holdall.names.finding"
local kinds = require "holdall.names.kinds"
local lazy = require "holdall.lazy"
local registry = require "holdall.codec.registry"
local tags = require("holdall.core").tags
local wording = require "holdall.wording"

local build = {}

local rawequal, select, type = rawequal, select, type

require "holdall.interpreted"()

---@param name string
---@return holdall.Registration
local function registered(name)
  return registry.by_name[name]
    or errors.raise("missing", "nothing is registered as '%s' here; call holdall.register on the receiver too, "
      .. "in a pool's `init` or in a module that it requires", wording.printable(name, 80))
end

---@param session table
---@return table
local function torch_for(session)
  return lazy(session.trusted and "holdall.torch.codec" or "holdall.torch.stand_ins")
end

---@param name string
---@param key string
---@return table?
local function registered_part(name, key)
  local class = registered(name).value
  local part = type(class) == "table" and kinds.parts(class)[key]
  if part then return part end
  errors.raise("missing", "what is registered as '%s' here is no class with a '%s'; register the same kind of "
    .. "class on both sides", wording.printable(name, 80), wording.printable(key, 80))
end

---@param session table
---@param tag integer
---@param ... string labels, which fit the grammar
---@return any
function build.leaf(session, tag, ...)
  if tag == tags.module then return finding.module(...) end
  if tag == tags.export then return finding.export(...) end
  if tag == tags.marker then return finding.marker(session.trusted, ...) end
  if tag == tags["local"] then return finding.cell(closures.new_cell, ...) end
  if tag == tags["registered part"] then return registered_part(...) end
  if tag == tags.registered then return registered(...).value end
  if tag == tags.records then return lazy("holdall.files.records").arrive(...) end
  if tag == tags["torch class"] then return torch_for(session).class(session, ...) end
  local cdata = lazy "holdall.codec.cdata"
  if tag == tags["FFI struct"] then return cdata.struct(registered(...), session.trusted, select(2, ...)) end
  if tag == tags["FFI structs"] then return cdata.structs(registered(...), select(2, ...)) end
  return (tag == tags["FFI scalar"] and cdata.scalar or cdata.array)(...)
end

---@param session table
---@param tag integer
---@param tensor holdall.Tensor made for this call alone
---@param max_bytes number that may be copied
---@return any
---@return integer? copied
function build.tensor(session, tag, tensor, max_bytes)
  local is_storage = tag == tags.storage or tag == tags["torch storage"]
  local converted, copied = lazy("holdall.torch.codec").tensor(session, tensor, is_storage, max_bytes)
  if not rawequal(converted, tensor) then tensor:release() end
  return converted, copied
end

---@param tag integer
---@param name string
---@return holdall.Hooks
local function hooks_for(tag, name)
  local hooks = registered(name).hooks
  if not hooks or (tag == tags.filled and not hooks.create) then
    errors.raise("incompatible", "'%s' was sent through hooks, and is registered here without %s; register it alike on "
      .. "both sides", wording.printable(name, 80), hooks and "`create` and `fill`" or "any")
  end
  return hooks --[[@as holdall.Hooks]]
end

---@param object any
---@param hook string
---@param name string
---@return any
local function check_made(object, hook, name)
  if type(object) ~= "nil" then return object end
  errors.raise("missing", "the `%s` hook of '%s' returned nil; it must return the object", hook,
    wording.printable(name))
end

---@param tag integer
---@return boolean
local function is_torchs(tag) return tag == tags["torch object"] or tag == tags["torch definition"] end

---The object, before its state is read; nil if it cannot be made without that.
---@param session table
---@param tag integer
---@param class any
---@return any
function build.create(session, tag, class)
  if tag == tags["known table"] then return classes.create(class) end
  if tag == tags.gmatch then return lazy("holdall.codec.gmatch").create() end
  if is_torchs(tag) then return torch_for(session).create(session, tag, class) end
  local create = hooks_for(tag, class).create --[[@as function]]
  if tag == tags.filled then return check_made(create(), "create", class) end
end

---The finished object.
---@param session table
---@param tag integer
---@param class any
---@param object any what build.create returned
---@param state any
---@return any
function build.complete(session, tag, class, object, state)
  if tag == tags["known table"] then return classes.fill(object, class, state) end
  if tag == tags.gmatch then return lazy("holdall.codec.gmatch").fill(object, state) end
  if is_torchs(tag) then
    torch_for(session).fill(session, tag, object, state)
    return object
  end
  local hooks = hooks_for(tag, class)
  if hooks.restore then return check_made(hooks.restore(state), "restore", class) end
  if tag == tags.restored then object = check_made(hooks.create(), "create", class) end
  hooks.fill(object, state)
  return object
end

return build
