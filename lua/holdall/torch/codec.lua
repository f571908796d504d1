-- What the encoder and the decoder ask about Torch7's values. A `session` lives for one call of either.

local buffers = require "holdall.torch.buffers"
local classes = require "holdall.torch.classes"
local core = require "holdall.core"
local errors = require "holdall.errors"
local hooks = require "holdall.torch.hooks"
local tds = require "holdall.torch.tds"
local wording = require "holdall.wording"

local codec = {}

local tags = core.tags

require "holdall.interpreted"()

-- After a class's name, this stands for the table that constructs its instances, such as `nn.Linear`.
local CONSTRUCTOR = "()"

-- Hooks run inside one another, as in Torch7, only to this depth, and the encoder comes to the deeper ones later.
local MAX_NESTED_HOOKS = 100

---@param session table
---@return table
local function state_of(session)
  session.torch = session.torch
    or { uses_hooks = {}, seen = {}, outcomes = {}, depth = 0, classes = {}, versions = {}, buffers = buffers.new() }
  return session.torch
end

-- Encoding

---@param session table
---@return "copy"|"share"
local function purpose_of(session) return (session.copies_storages or session.processes) and "copy" or "share" end

---@param class table
---@return boolean
local function has_hooks(class)
  local write, read = classes.hooks(class)
  return (write or read) ~= nil and rawget(class, "__factory") ~= nil
end

---The hooks that nn gives every layer only copy its fields. A script's layer that has no others goes as the table that
---it is, for then its class may refer to it, as a method does that reads the global `model`.
---@param class table
---@return boolean
local function is_plain_layer(class)
  local write, read = classes.hooks(class)
  return write ~= nil and read ~= nil and not classes.packages_of(class)
    and debug.getinfo(write, "S").source:find "nn/Module%.lua$" ~= nil
    and debug.getinfo(read, "S").source:find "nn/Module%.lua$" ~= nil
end

---@param run table
---@param class table?
---@return boolean
local function uses_hooks(run, class)
  if not class then return false end
  if run.uses_hooks[class] == nil then run.uses_hooks[class] = has_hooks(class) and not is_plain_layer(class) end
  return run.uses_hooks[class]
end

---The class of an instance that is a table. A class has its parent as its metatable, but is no instance of it.
---@param object table
---@return table?
local function class_of(object)
  local class = debug.getmetatable(object)
  return classes.name_of(class) and not classes.name_of(object) and class or nil
end

---Runs an object's `write` hook, once, and inside it those of the objects that it writes.
---@param run table
---@param object any
---@param class table
---@return { state: table?, failure: any }
local function written(run, object, class)
  if run.outcomes[object] then return run.outcomes[object] end
  local function enters(candidate)
    if run.seen[candidate] or classes.name_of(candidate) or rawget(candidate, "_G") == candidate then return false end
    run.seen[candidate] = true
    local its_class = class_of(candidate)
    if not uses_hooks(run, its_class) then return true end
    if run.depth < MAX_NESTED_HOOKS then written(run, candidate, its_class --[[@as table]]) end
    return false
  end
  local outcome = {}
  run.outcomes[object], run.depth = outcome, run.depth + 1
  outcome.state, outcome.failure = hooks.write(object, class, enters)
  run.depth = run.depth - 1
  return outcome
end

---@param class table
---@return string? label none for the usual version, 1
local function version_of(class)
  local version = rawget(class, "__version")
  return type(version) == "number" and version ~= 1 and tostring(version) or nil
end

---The encoder knows a class by its `__typename`. Those of cdata have none, and go as a table that names them.
---@param class table
---@return table
local function named(class)
  if rawget(class, "__typename") then return class end
  return { name = classes.name_of(class), packages = classes.packages_of(class), version = version_of(class) }
end

---@param session table
---@param object any
---@param class table
---@return integer tag, any, any
local function describe_hooked(session, object, class)
  local outcome = written(state_of(session), object, class)
  if outcome.state then return tags["torch object"], named(class), outcome.state end
  local failure = wording.printable(tostring(outcome.failure), 200)
  return tags.blocker, ("a %s whose write hook failed (%s)"):format(classes.name_of(class), failure), "repair the hook"
end

---@param session table
---@param object table
---@return integer? tag, any, any, string?
local function describe_table(session, object)
  local metatable = debug.getmetatable(object)
  local constructed = metatable and rawget(metatable, "__metatable")
  local is_constructor = classes.name_of(constructed) and rawequal(rawget(constructed, "__constructor"), object)
  local class = is_constructor and constructed or object
  local name = classes.name_of(class)
  if name then
    local modules, label = classes.packages_of(class), is_constructor and name .. CONSTRUCTOR or name
    if modules then return tags["torch class"], label, modules, not is_constructor and version_of(class) or nil end
    return tags["torch definition"], label, is_constructor and class or classes.definition(class)
  end
  class = class_of(object)
  if session.settings and session.settings.owns_buffers and purpose_of(session) == "share" then
    buffers.note(state_of(session).buffers, object, class)
  end
  if class and uses_hooks(state_of(session), class) then return describe_hooked(session, object, class) end
  return nil
end

---`threads.safe` hangs a finalizer on its function, which frees the mutex and belongs to the sender alone.
---@param object any
---@return boolean
local function is_finalizer_of_safe(object)
  local safe, metatable = package.loaded["threads.safe"], debug.getmetatable(object)
  local finalizer = type(safe) == "function" and metatable and rawget(metatable, "__gc")
  return type(finalizer) == "function" and debug.getinfo(finalizer, "S").source == debug.getinfo(safe, "S").source
end

---@param object any
---@return string? name
local function kind_of_lock(object)
  for _, name in ipairs { "threads.Mutex", "threads.Condition", "threads.Queue" } do
    if rawequal(debug.getmetatable(object) or false, debug.getregistry()[name]) then return name end
  end
  return nil
end

---@param session table
---@param object userdata|ffi.cdata*
---@return integer? tag, any, any
local function describe_foreign(session, object)
  local name = package.loaded.torch.typename(object)
  if not name then
    if is_finalizer_of_safe(object) then return tags["torch object"], {}, false end
    local lock = kind_of_lock(object)
    if lock then return tags.blocker, "a " .. lock, "send its id(), and open it from that in the worker" end
    return nil
  end
  local class = classes.find(name) --[[@as table]]
  local token = purpose_of(session) == "share" and tds.token(object, name)
  if token then return tags["torch object"], { name = name, packages = "tds", token = token }, false end
  if has_hooks(class) then return describe_hooked(session, object, class) end
  return tags.blocker, "a " .. name, "make it in the worker, or give its class write and read hooks"
end

---Says how a value that may be Torch7's is sent: a tag and its items, or nothing for the ordinary treatment.
---@param session table
---@param object any
---@return integer? tag, any, any, string?
function codec.describe(session, object)
  if type(object) == "table" then return describe_table(session, object) end
  -- The sender's copy is safe from its own later use, and each worker that reads the message copies that.
  if session.torch and buffers.is_working(session.torch.buffers, object) then
    return tags["torch object"], { name = "buffer", buffer = buffers.copy(session.torch.buffers, object) }, false
  end
  local view, detail = core.torch_lend(object, purpose_of(session), true)
  if view then return detail and tags["torch storage"] or tags["torch tensor"], view, nil end
  if view == nil then return describe_foreign(session, object) end
  return tags.blocker, ("a %s (%s)"):format(package.loaded.torch.typename(object), detail), "give it a valid shape"
end

---Names a C function that is a method of a package's class, such as `tensor.add`.
---@param method function
---@return string? label
---@return string? modules
function codec.method(method)
  local class, key = classes.holder_of(method)
  if not class then return nil end
  return classes.name_of(class) .. ":" .. key, classes.packages_of(class)
end

---For writers of other formats: the same as a tensor of ours, and whether it is a storage.
---@param session table
---@param value any
---@return userdata? view nil for anything but a Torch7 tensor or storage
---@return boolean? is_storage
function codec.view(session, value)
  local view, detail = core.torch_lend(value, purpose_of(session))
  if view == false then errors.raise("unsendable", "a %s (%s)", package.loaded.torch.typename(value), detail) end
  return view --[[@as userdata?]], detail == true
end

-- Decoding

---@param session table
---@param tensor userdata
---@param is_storage boolean
---@param max_bytes number that may be copied
---@return any
---@return integer? copied
function codec.tensor(session, tensor, is_storage, max_bytes)
  if session.tensors == "holdall" then return core.torch_pin(tensor, is_storage) end
  if not package.loaded.torch then classes.require_torch() end
  return core.torch_borrow(tensor, is_storage, session, max_bytes)
end

---@param label string
---@return string name of the class
---@return string? key of the field that is meant, if not the class itself
local function parse(label)
  if label:sub(-#CONSTRUCTOR) == CONSTRUCTOR then return label:sub(1, -#CONSTRUCTOR - 1), "__constructor" end
  local name, key = label:match "^(.*[^:]):([%w_]+)$"
  return name or label, key
end

---@param class table
---@param key string
---@return any
local function field_of(class, key)
  return rawget(class, key) or errors.raise("missing", "the Torch7 class %s has no '%s' here; load the package that "
    .. "adds it", wording.printable(classes.name_of(class) --[[@as string]]), wording.printable(key))
end

---@param session table
---@param label string
---@param modules string
---@param version? string the sender's
---@return any
function codec.class(session, label, modules, version)
  local name, key = parse(label)
  local class, failure = classes.load(name, modules)
  if not class then
    error(errors.raise("missing", "the Torch7 class %s, from %s%s; install the package, or define the class first",
      wording.printable(name), wording.printable(modules:match "%S*$"), failure and " (" .. failure .. ")" or ""))
  end
  if key then return field_of(class, key) end
  state_of(session).versions[class] = tonumber(version) or 1
  return class
end

-- A factory gets the file too, but it runs before the state has been read.
local unreadable_file = setmetatable({}, {
  __index = function()
    errors.raise("incompatible", "the factory of a Torch7 class reads from its file; read in its read hook instead")
  end,
})

---@param session table
---@param tag integer
---@param class any a label for a definition; else a class, or what `describe` sent for one
---@return any
function codec.create(session, tag, class)
  if tag == tags["torch definition"] then
    local name, key = parse(class)
    local declared = classes.declare(name)
    return key and field_of(declared, key) or declared
  end
  if not classes.name_of(class) then
    if class.buffer then return buffers.copy(state_of(session).buffers, class.buffer) end
    if not class.name then return {} end
    local description = class
    class = codec.class(session, tostring(description.name), description.packages or "", description.version)
    if description.token then return tds.redeem(description.token, description.name) end
  end
  local object = field_of(class, "__factory")(unreadable_file)
  state_of(session).classes[object] = class
  return object
end

---@param session table
---@param tag integer
---@param object any
---@param state any
function codec.fill(session, tag, object, state)
  local run = state_of(session)
  if tag == tags["torch definition"] then
    run.versions[object] = rawget(state, "__version")
    classes.define(object, state)
  elseif state then
    local class = run.classes[object]
    if not class then return errors.raise("incompatible", "an object has a state, but no Torch7 class") end
    hooks.read(object, class, state, run.versions[class] or rawget(class, "__version"))
  end
end

return codec
