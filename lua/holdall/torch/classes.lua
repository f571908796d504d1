-- Torch7's classes: naming one that a package defines, and taking apart and rebuilding one that the script defines.

local errors = require "holdall.errors"
local packages = require "holdall.torch.packages"
local wording = require "holdall.wording"

local classes = {}

require "holdall.interpreted"()

-- Torch7 keeps each class under its name in the registry, and the name under the class.
local registry = debug.getregistry()

---@type table<table, true> the classes that messages have defined in this state
local received = {}

---@type table<table, string>
local known_packages = {}

-- The fields that torch.class fills with C functions.
local OPERATORS = {}
for name in ("index newindex tostring add sub mul div mod pow unm concat len eq lt le call"):gmatch "%a+" do
  OPERATORS["__" .. name] = true
end

---Returns Torch7, loading it if need be, or raises `missing`.
---@return table
function classes.require_torch()
  -- Torch7 keeps a bare pointer to the coroutine that loads it, and runs the collector through that.
  if not package.loaded.torch then registry["holdall.torch.loader"] = coroutine.running() end
  local found, torch = pcall(require, "torch")
  if found then return torch end
  error(errors.raise("missing", "Torch7 cannot be loaded (%s); install it, or use holdall's own tensors",
    wording.printable(tostring(torch):match "[^\n]*":gsub(":$", ""), 200)))
end

---@param candidate any
---@return string? name if it is a class
function classes.name_of(candidate)
  local name = registry[candidate]
  return type(name) == "string" and rawequal(registry[name], candidate) and name or nil
end

---@param name string
---@return table?
function classes.find(name)
  local class = registry[name]
  return type(class) == "table" and registry[class] == name and class or nil
end

---@param class table?
---@param key string
---@return function?
local function inherited(class, key)
  while class do
    local found = rawget(class, key)
    if found then return type(found) == "function" and found or nil end
    class = debug.getmetatable(class)
  end
  return nil
end

---@param class table
---@return function? write
---@return function? read
function classes.hooks(class)
  local write = inherited(class, "__write") or inherited(class, "write")
  return write, inherited(class, "__read") or inherited(class, "read")
end

---@param key any
---@param value any
---@return boolean
local function is_made_by_torch(key, value)
  if key == "__typename" or key == "__metatable" or key == "__constructor" then return true end
  if type(value) ~= "function" then return false end
  if OPERATORS[key] then return debug.getinfo(value, "S").what == "C" end
  return (key == "new" or key == "__factory")
    and debug.getinfo(value, "S").source == debug.getinfo(package.loaded.torch.class, "S").source
end

---@param class table
---@return table
local function own_fields(class)
  local fields = {}
  for key, value in next, class do
    if not is_made_by_torch(key, value) then fields[key] = value end
  end
  return fields
end

---The modules to require for a class, in order and separated by spaces; nil if the script defined it.
---@param class table
---@return string?
function classes.packages_of(class)
  if known_packages[class] or received[class] then return known_packages[class] end
  local modules = packages.defining(registry[class], own_fields(class))
  if #modules == 0 then return nil end
  -- A file that adds a layer often takes for granted that the package of its parent is loaded.
  local parent = debug.getmetatable(class)
  local first = classes.name_of(parent) and (classes.packages_of(parent) or ""):match "^%S+"
  if first and first ~= modules[1] then table.insert(modules, 1, first) end
  known_packages[class] = table.concat(modules, " ")
  return known_packages[class]
end

---@type table<function, { class: table, key: string }>
local known_methods = setmetatable({}, { __mode = "k" })

---Finds a function among the methods of the classes that packages define.
---@param method function
---@return table? class
---@return string? key
function classes.holder_of(method)
  local known = known_methods[method]
  if known and rawequal(rawget(known.class, known.key), method) then return known.class, known.key end
  for class in next, registry do
    if type(class) == "table" and classes.name_of(class) then
      for key, field in next, class do
        if rawequal(field, method) and type(key) == "string" and key:find "^[%w_]+$" and classes.packages_of(class) then
          known_methods[method] = { class = class, key = key }
          return class, key
        end
      end
    end
  end
  return nil
end

---Requires modules, as `packages_of` lists them, until the class exists and can make instances. A package may add the
---factory to another's class, as nn does to torch.Timer.
---@param name string
---@param modules string
---@return table? class
---@return string? failure of the last module that did not load
function classes.load(name, modules)
  local failure
  classes.require_torch()
  for module in modules:gmatch "%S+" do
    if classes.find(name) and rawget(registry[name], "__factory") then break end
    local loaded, reason = pcall(require, module)
    if not loaded then failure = tostring(reason):match "[^\n]*":gsub(":$", "") end
  end
  return classes.find(name), failure
end

---What defines a class: its fields, and its parent under the one key that is never a field.
---@param class table
---@return table
function classes.definition(class)
  local definition = own_fields(class)
  definition.__metatable = debug.getmetatable(class)
  return definition
end

---Returns the class of this name, and makes an empty one if there is none. No global is set.
---@param name string
---@return table
function classes.declare(name)
  local torch = classes.require_torch()
  if not classes.find(name) then received[torch.class(name, {})] = true end
  return registry[name]
end

---Brings a declared class up to date. One that this state defined for itself is left alone.
---@param class table
---@param definition table
function classes.define(class, definition)
  if not received[class] then return end
  for key in pairs(own_fields(class)) do rawset(class, key, nil) end
  for key, value in next, definition do
    if key ~= "__metatable" then rawset(class, key, value) end
  end
  debug.setmetatable(class, definition.__metatable)
  local module_name, field = registry[class]:match "^(.+)%.([^.]+)$"
  local module = package.loaded[module_name]
  if type(module) == "table" and rawget(module, field) == nil then
    rawset(module, field, rawget(class, "__constructor"))
  end
end

return classes
