-- Makes the values that describe.lua named or saved. The decoder has already refused the forms that need trust.

local errors = require "holdall.errors"
local lazy = require "holdall.lazy"
local modules = require "holdall.codec.modules"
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

---Returns the value; or nil, and what is wrong with the labels.
---@param session table
---@param tag integer
---@param ... string labels, at least one
---@return any, any
function build.leaf(session, tag, ...)
  if tag == tags.MODULE then return modules.resolve(...) end
  local count = select("#", ...)
  if tag == tags.REGISTERED and count == 1 then return registered(...).value end
  if tag == tags.FFI_SCALAR and count == 2 then return lazy("holdall.codec.cdata").scalar(...) end
  if tag == tags.FFI_ARRAY and count >= 2 then return lazy("holdall.codec.cdata").array(...) end
  if tag == tags.FFI_STRUCT and count == 3 then
    return lazy("holdall.codec.cdata").struct(registered(...), session.trusted, select(2, ...))
  end
  if tag == tags.TORCH_CLASS and (count == 2 or count == 3) then
    return lazy("holdall.torch.codec").class(session, ...)
  end
  return nil, "a form of the wrong size"
end

---@param session table
---@param tag integer
---@param tensor holdall.Tensor made for this call alone
---@return any
function build.tensor(session, tag, tensor)
  local is_storage = tag == tags.STORAGE or tag == tags.TORCH_STORAGE
  local converted = lazy("holdall.torch.codec").tensor(session, tensor, is_storage)
  if not rawequal(converted, tensor) then tensor:release() end
  return converted
end

---@param tag integer
---@param name any
---@return holdall.Hooks
local function hooks_for(tag, name)
  if type(name) ~= "string" then errors.raise("corrupt", "the class of an object is a %s, not a name", type(name)) end
  local hooks = registered(name).hooks
  if not hooks or (tag == tags.FILLED and not hooks.create) then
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
local function is_torchs(tag) return tag == tags.TORCH_OBJECT or tag == tags.TORCH_DEFINITION end

---The object, before its state is read; nil if it cannot be made without that.
---@param session table
---@param tag integer
---@param class any
---@return any
function build.create(session, tag, class)
  if is_torchs(tag) then return lazy("holdall.torch.codec").create(session, tag, class) end
  local create = hooks_for(tag, class).create
  return create and check_made(create(), "create", class)
end

---The finished object.
---@param session table
---@param tag integer
---@param class any
---@param object any what build.create returned
---@param state any
---@return any
function build.complete(session, tag, class, object, state)
  if is_torchs(tag) then
    lazy("holdall.torch.codec").fill(session, tag, object, state)
    return object
  end
  local hooks = hooks_for(tag, class)
  if hooks.restore then return check_made(hooks.restore(state), "restore", class) end
  hooks.fill(object, state)
  return object
end

return build
