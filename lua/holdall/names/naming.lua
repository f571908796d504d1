-- Decides what goes by the name that it has in a module. docs/values.md has the rule.

local errors = require "holdall.errors"
local finding = require "holdall.names.finding"
local host = require "holdall.host"
local index = require "holdall.names.index"
local kinds = require "holdall.names.kinds"
local standard = require "holdall.standard"
local tags = require("holdall.core").tags

local naming = {}

local getinfo, getmetatable, loaded = debug.getinfo, debug.getmetatable, package.loaded

require "holdall.interpreted"()

---The modules that are sent by value.
---@type table<string, boolean?>
naming.copied = {}

-- Whose code a function is, seen from a module in which it was found. The receiver is sure to have the first two there.
local OWN, PACKAGE, OTHER, PRODUCT, SCRIPT = 1, 2, 3, 4, 5

---Whether no name is sure for a closure, since others have the same code: a factory made it, or a loop did and it has
---been put in a second field.
---@param place holdall.Place?
---@param maker holdall.ModuleMap? the module whose code it is
---@return boolean
local function is_product(place, maker)
  if not place then return false end
  local map, prototype = place.map, place.prototype
  return map.nested[prototype] or (maker and maker.nested[prototype])
    or (map.closures[prototype] > 1 and place.fields > 1)
end

---A loader in package.preload may share its file with the script.
---@param fn function
---@param map holdall.ModuleMap
---@return boolean
local function is_beside_loader(fn, map)
  local loader = package.preload[map.name]
  if type(loader) ~= "function" then return false end
  local own, loaders = getinfo(fn, "S"), getinfo(loader, "S")
  return own.source == loaders.source and loaders.linedefined > 0
    and (own.linedefined < loaders.linedefined or own.linedefined > loaders.lastlinedefined)
end

---@param fn function
---@param map holdall.ModuleMap
---@return integer origin
---@return string? module that has to be loaded for it
local function origin_of(fn, map)
  if standard.is_native(fn) then return map.source == "=[C]" and OWN or OTHER end
  local source, origin, place = getinfo(fn, "S").source, SCRIPT, map.places[fn]
  if is_beside_loader(fn, map) then return SCRIPT end
  if index.is_own(map, source) then return is_product(place) and PRODUCT or OWN end
  for name, other in next, index.maps do
    if index.is_own(other, source) then
      local is_same_package = name:match "^[^.]*" == map.name:match "^[^.]*"
      if is_same_package then return is_product(place, other) and PRODUCT or PACKAGE, name end
      origin = OTHER
    end
  end
  return origin
end

---Whether a function is the code of no module.
---@param fn function
---@param map holdall.ModuleMap in which it was found
---@return boolean
function naming.is_scripts(fn, map) return origin_of(fn, map) == SCRIPT end

---The origins of the functions in a table, and in the metatables that it keeps for its instances.
---@param object table
---@param map holdall.ModuleMap
---@return table<integer, true>
local function origins_in(object, map)
  local origins, holders = {}, kinds.parts(object)
  holders[1] = object
  for _, holder in next, holders do
    for _, value in next, holder do
      if type(value) == "function" then origins[origin_of(value, map)] = true end
    end
  end
  return origins
end

---How surely the receiver has a table at this place: lower is surer, and nil is not at all.
---@param object table
---@param place holdall.Place
---@param role holdall.Role
---@return integer?
local function rank_table(object, place, role)
  local map, is_module = place.map, rawequal(object, index.module(place.map.name))
  if is_module and standard.is_library[map.name] then return OWN end
  if map.name == host.api_name and (getmetatable(object) or next(origins_in(object, map))) then return OWN end
  if place.is_marker and next(object) == nil and not is_module then return OTHER end
  local is_class = place.is_class or place.is_methods or (role == "metatable" and kinds.is_class(object, true))
  if not (is_module or is_class or (role == "service" and place.is_public)) then return nil end
  local origins, metatable = origins_in(object, map), getmetatable(object)
  if origins[OWN] or origins[PACKAGE] then return origins[OWN] and OWN or PACKAGE end
  if is_class and not is_module then return not (origins[SCRIPT] or origins[PRODUCT]) and OTHER or nil end
  if origins[OTHER] or origins[PRODUCT] then return PACKAGE end
  if not is_module or not metatable or origins[SCRIPT] then return nil end
  local has_code_behind = next(object) == nil or next(origins_in(metatable, map)) ~= nil
  return has_code_behind and PACKAGE or nil
end

---@param object any
---@param place holdall.Place
---@param role holdall.Role
---@return integer?
local function rank(object, place, role)
  if type(object) == "table" then return rank_table(object, place, role) end
  if not place.is_public and role ~= "local" then return nil end
  if type(object) ~= "function" then return OTHER end
  local origin = origin_of(object, place.map)
  if origin <= PACKAGE or standard.is_native(object) then return origin end
  local is_module = not place.ways[1]
  if (is_module and origin ~= SCRIPT) or (role == "service" and origin == PRODUCT) then return OTHER end
end

---The modules that have added to a module since it was loaded: its submodules that are, or have code in, its fields.
---@param object any
---@param map holdall.ModuleMap
---@return string
local function contributors(object, map)
  local set, list = {}, {}
  for key, value in next, type(object) == "table" and object or { object } do
    local submodule = type(key) == "string" and map.name .. "." .. key
    if submodule and rawequal(loaded[submodule], value) then set[submodule] = true end
    if type(value) == "function" then set[select(2, origin_of(value, map)) or map.name] = true end
  end
  for name in next, set do list[#list + 1] = name ~= map.name and name or nil end
  table.sort(list)
  return table.concat(list, " ")
end

---What an object is to the encoder: a plain value, a metatable, a local's cell, or something that it could not copy.
---@alias holdall.Role "value"|"metatable"|"local"|"service"

---@class holdall.Name
---@field order string? sorts the names that several modules have for one object: the surest, then the shortest
---@field labels any[]? a tag, and what goes with it

---@param object any
---@param place holdall.Place
---@param role holdall.Role
---@return holdall.Name
local function new_name(object, place, role)
  local paths, name = index.paths(place), {}
  local sureness = paths[1] and rank(object, place, role)
  if not sureness then return name end
  name.order = ("%d%03d%s"):format(place.ways[1] and sureness or 0, #paths[1]:gsub("%Z", ""), paths[1])
  if role == "local" then
    name.labels = { tags["local"], unpack(paths) }
  elseif place.is_marker and role == "value" and not getmetatable(object) then
    name.labels = { tags.marker, unpack(paths) }
  else
    local fingerprint = finding.fingerprint(object, not place.ways[1])
    name.labels = { tags.export, contributors(object, place.map), fingerprint, unpack(paths) }
  end
  return name
end

---@param object any
---@param place holdall.Place
---@param role holdall.Role
---@return holdall.Name
local function name_at(object, place, role)
  place.names = place.names or {}
  place.names[role] = place.names[role] or new_name(object, place, role)
  return place.names[role]
end

---@param object any
---@param place holdall.Place
---@param role holdall.Role
---@return boolean
local function is_still_at(object, place, role)
  for _, path in ipairs(index.paths(place)) do
    local value, holder, slot = index.follow(path)
    if not rawequal(role == "local" and slot and debug.upvalueid(holder, slot) or value, object) then return false end
  end
  if type(object) ~= "table" then return true end
  if place.is_methods and not kinds.has_only_functions(object) then return false end
  return place.has_index == (rawget(object, "__index") ~= nil) and (not place.is_marker or next(object) == nil)
end

---@param object any
---@param module string
---@param role holdall.Role
---@return holdall.Name?
local function name_in(object, module, role)
  local place = type(index.module(module)) ~= "nil" and index.map_of(module).places[object]
  if place and place.is_cell and role ~= "local" then return nil end
  if place and not is_still_at(object, place, role) then
    index.maps[module] = nil
    place = index.map_of(module).places[object]
  end
  return place and name_at(object, place, role) or nil
end

---The tag and the labels under which an object goes, or nil if it goes some other way.
---@param object any
---@param role holdall.Role
---@param globals holdall.ModuleMap? for `code = "receiver"`
---@return any[]?
function naming.labels(object, role, globals)
  if standard.builtins[object] then return { tags.module, unpack(standard.builtins[object]) } end
  local best, home
  for module in next, index.seen[object] or {} do
    local name = name_in(object, module, role)
    if name and name.order and (not best or name.order < best.order) then best, home = name, module end
  end
  if best then
    local has_copy = role == "local" or type(object) == "table"
      or (type(object) == "function" and not standard.is_native(object))
    return not (naming.copied[home] and has_copy) and best.labels or nil
  end
  local place = globals and globals.places[object]
  return place and name_at(object, place, role).labels
end

---Sends a module, and its functions and classes, by value from now on.
---@param module string|table|function its name, or what `require` returned
function naming.by_value(module)
  local value, found = module, false
  if type(module) == "string" then
    local loads
    loads, value = finding.load(module)
    if not loads then errors.argument(1, "by_value", "the module does not load: %s", value) end
  end
  for name, candidate in next, loaded do
    if type(name) == "string" and (name == module or (candidate ~= true and rawequal(candidate, value))) then
      if standard.is_library[name] then errors.argument(1, "by_value", "the standard library always goes by name") end
      naming.copied[name], found = true, true
    end
  end
  if not found then errors.argument(1, "by_value", "a loaded module or its name expected, got %s", type(module)) end
end

return naming
