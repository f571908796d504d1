-- Names what a receiver can load for itself: modules, and their functions, classes and sentinels.

local errors = require "holdall.errors"
local locals = require "holdall.codec.locals"
local origins = require "holdall.codec.origins"
local standard = require "holdall.standard"
local wording = require "holdall.wording"

local modules = {}

local getmetatable, next, pcall, rawequal, rawget = debug.getmetatable, next, pcall, rawequal, rawget
local loaded, require, select, tostring, type, unpack = package.loaded, require, select, tostring, type, unpack
local concat, global_table = table.concat, _G

require "holdall.interpreted"()

local MOST_KEYS = 3 -- from a module to what is in it
local MOST_DATA_FIELDS = 4096 -- looked at in one module, which may hold a whole dataset
local IS_SCALAR = { boolean = true, number = true, string = true }

---A module's name, then the keys that lead from it to an object.
---@class holdall.ModulePlace
---@field [integer] string
---@field is_private boolean? whether it is a class in one of the module's locals
---@field other holdall.ModulePlace? where else the object is
---@field best holdall.ModulePlace? of all those, the one that names it

---Where each object was when the index was made. Whether it may go by that name is decided when it is sent.
---@type table<any, holdall.ModulePlace>
modules.places = setmetatable({}, { __mode = "k" })

---@type table<string, boolean>
local sent_by_value = {}

---@alias holdall.ModuleIndex table<any, holdall.ModulePlace>

---@param places holdall.ModuleIndex
---@param object any
---@param ... string
---@return holdall.ModulePlace
local function add_place(places, object, ...)
  local place = { other = places[object], ... }
  places[object] = place
  return place
end

---Breadth first, so that the budget goes to the nearest fields.
---@param places holdall.ModuleIndex
---@param root table
---@param root_place holdall.ModulePlace
---@param is_module table<any, boolean>
local function index_fields(places, root, root_place, is_module)
  local queue, seen, budget = { root, root_place }, { [root] = true }, MOST_DATA_FIELDS
  local at = 1
  while queue[at] do
    local holder, keys = queue[at], { unpack(queue[at + 1]) }
    local last = #keys + 1
    at = at + 2
    for key, value in next, holder do
      local kind = type(value)
      if kind ~= "function" then budget = budget - 1 end
      if budget < 0 then return end
      if type(key) == "string" and not IS_SCALAR[kind] and not is_module[value] then
        keys[last] = key
        local place = add_place(places, value, unpack(keys))
        if kind == "table" and not seen[value] and last <= MOST_KEYS then
          seen[value], queue[#queue + 1], queue[#queue + 2] = true, value, place
        end
      end
    end
  end
end

local OWN_PUBLIC = { ["holdall.ffi"] = true, ["holdall.msgpack"] = true, ["holdall.torch"] = true }

---holdall's own insides are left out, as stored values must not come to depend on their names.
---@param name any
---@return boolean
local function is_public(name)
  return type(name) == "string" and (not name:find "^holdall%." or OWN_PUBLIC[name] == true)
end

---Neovim's API is a global, not a module. It is named as one, so that a receiver without it says so.
---@return table?
local function editor_api()
  local vim = rawget(global_table, "vim")
  return type(vim) == "table" and type(rawget(vim, "api")) == "table" and vim or nil
end

---@param places holdall.ModuleIndex
---@param name string
---@param module any
---@param is_module table<any, boolean>
local function index_module(places, name, module, is_module)
  local place, kind = add_place(places, module, name), type(module)
  if kind == "table" and not rawequal(module, global_table) then index_fields(places, module, place, is_module) end
  if (kind == "table" or kind == "function") and not standard.is_library[name] and not name:find "^holdall%f[.%z]" then
    locals.each_class(name, module, is_module, function(class, keys)
      add_place(places, class, name, unpack(keys)).is_private = true
    end)
  end
end

---@return holdall.ModuleIndex
local function new_index()
  local places, is_module, editor = {}, { [global_table] = true, [loaded] = true }, editor_api()
  for _, module in next, loaded do
    if rawequal(module, module) then is_module[module] = true end
  end
  for name, module in next, loaded do
    if is_public(name) and not IS_SCALAR[type(module)] and not rawequal(module, editor) then
      index_module(places, name, module, is_module)
    end
  end
  if editor then index_fields(places, editor, add_place(places, editor, "_G", "vim"), is_module) end
  for builtin, keys in next, standard.builtins do
    local place = add_place(places, builtin, unpack(keys))
    place.best = place
  end
  return places
end

---Makes the index anew. No name is lost meanwhile, even if memory runs out or a finalizer encodes.
function modules.refresh()
  origins.refresh()
  local places, fresh = modules.places, new_index()
  for object, place in next, fresh do places[object] = place end
  for object in next, places do places[object] = fresh[object] end
end

---@param place holdall.ModulePlace
---@param object any
---@return boolean
local function is_still_at(place, object)
  local found = loaded[place[1]]
  for i = 2, #place do
    if type(found) ~= "table" and type(found) ~= "function" then return false end
    found = locals.follow(found, place[i], rawget)
  end
  return rawequal(found, object)
end

local ORIGIN_RANKS = { home = 1, package = 2, foreign = 3 }
local PRIVATE_RANK = 4

---The rank of the best origin among a table's functions; false if all are the script's, nil if it has none.
---@param holder table
---@param module string
---@return integer|false|nil
local function rank_by_functions(holder, module)
  local best
  for _, value in next, holder do
    if type(value) == "function" then
      local rank = ORIGIN_RANKS[origins.of(value, module)]
      if rank == 1 then return rank end
      best = rank and (not best or rank < best) and rank or best or false
    end
  end
  return best
end

---A local may have been given a class that the script made or changed, which the receiver's would not be.
---@param object table
---@param module string
---@param is_metatable boolean
---@return integer|false
local function rank_private(object, module, is_metatable)
  for _, value in next, object do
    if type(value) == "function" and origins.of(value, module) == "script" then return false end
  end
  return (locals.is_class(object) or (is_metatable and next(object) == nil)) and PRIVATE_RANK
end

---@param object table
---@param place holdall.ModulePlace
---@param is_metatable boolean
---@return integer|false|nil
local function rank_table(object, place, is_metatable)
  if place.is_private then return rank_private(object, place[1], is_metatable) end
  local rank, metatable = rank_by_functions(object, place[1]), getmetatable(object)
  if standard.is_library[place[1]] and #place == 1 then return 0 end
  if rank ~= nil then return rank end
  local is_sentinel = metatable and next(object) == nil
  local is_lazy_or_callable_module = metatable and #place == 1 and rank_by_functions(metatable, place[1])
  return (is_metatable or is_sentinel or is_lazy_or_callable_module) and ORIGIN_RANKS.package
end

---How surely the receiver has the object at this place: lower is surer. False or nil if it must not go by this name.
---@param object any
---@param place holdall.ModulePlace
---@param is_metatable boolean
---@return integer|false|nil
local function rank_place(object, place, is_metatable)
  local kind, module = type(object), place[1]
  if module == "_G" then return 0 end
  if kind == "table" then return not sent_by_value[module] and rank_table(object, place, is_metatable) end
  if kind ~= "function" then return ORIGIN_RANKS.package end
  local origin = origins.of(object, module)
  if standard.is_native(object) then return ORIGIN_RANKS[origin] end
  -- Another package's function was perhaps patched in. Where it is exported at home, that place names it.
  return not sent_by_value[module] and (origin ~= "foreign" or #place == 1) and ORIGIN_RANKS[origin]
end

---Whether a place is where a module that is sent by value defined the object, which no re-export may then name.
---@param object any
---@param place holdall.ModulePlace
---@return boolean
local function is_kept_by_value(object, place)
  if not sent_by_value[place[1]] then return false end
  if type(object) == "table" then return #place == 1 or rank_by_functions(object, place[1]) == ORIGIN_RANKS.home end
  return type(object) == "function" and not standard.is_native(object) and origins.of(object, place[1]) == "home"
end

---Breaks a tie the same way in every run.
---@param place holdall.ModulePlace
---@param other holdall.ModulePlace
---@return boolean
local function is_shorter(place, other)
  if #place ~= #other then return #place < #other end
  local text, other_text = concat(place, "."), concat(other, ".")
  return #text < #other_text or (#text == #other_text and text < other_text)
end

---The module's name and the keys under which an object goes, or nil if it goes some other way.
---@param object any
---@param is_metatable boolean
---@return string[]?
function modules.name_of(object, is_metatable)
  local first = modules.places[object]
  if not first then return nil end
  if first.best and (standard.builtins[object] or is_still_at(first.best, object)) then return first.best end
  local place, best, best_rank = first, nil, nil
  while place do
    if is_still_at(place, object) then
      if is_kept_by_value(object, place) then return nil end
      local rank = rank_place(object, place, is_metatable)
      if rank and (not best or rank < best_rank or (rank == best_rank and is_shorter(place, best))) then
        best, best_rank = place, rank
      end
    end
    place = place.other
  end
  -- A table that has its name only as a metatable is data where it is met as a value.
  if not is_metatable or (best and rank_place(object, best, false)) then first.best = best end
  return best
end

---@param holder any
---@param key string
---@return any
local function index(holder, key) return holder[key] end

---A failed `require` leaves a mark on each module that it had begun, which would fail every later attempt.
---@param module string
---@return boolean found, any value_or_error
local function try_require(module)
  if type(loaded[module]) ~= "nil" then return pcall(require, module) end
  local was_there = {}
  for name in next, loaded do was_there[name] = true end
  local found, value = pcall(require, module)
  if found then return true, value end
  local mark = loaded[module]
  for name, entry in next, loaded do
    if not was_there[name] and rawequal(entry, mark) then loaded[name] = nil end
  end
  return false, value
end

---Some modules load only by way of their package, as when each requires the other.
---@param module string
---@return boolean found, any value_or_error
local function load_module(module)
  if module == standard.HIDDEN then return true, standard.hidden end
  local found, value = try_require(module)
  if found then return true, value end
  local parent = module:match "^(.+)%."
  if parent and not loaded[parent] and load_module(parent) and loaded[module] then return pcall(require, module) end
  return false, value
end

---@param fault any
---@return string
local function first_line(fault) return wording.printable(tostring(fault):match "[^\n]*":gsub(":$", ""), 200) end

---The value of a name, from the module as it is here.
---@param module string
---@param ... string
---@return any
function modules.resolve(module, ...)
  local found, value = load_module(module)
  if not found then
    errors.raise("missing", "the module '%s' does not load here (%s); install it, or have the sender call "
      .. "holdall.by_value on it", wording.printable(module, 80), first_line(value))
  end
  for i = 1, select("#", ...) do
    found, value = pcall(locals.follow, value, (select(i, ...)), index)
    if not found or type(value) == "nil" then
      local path = wording.printable(concat({ ... }, ".", 1, i), 80)
      if module == "_G" then
        errors.raise("missing", "the global '%s' belongs to the sender's host program, and there is none here; use it "
          .. "before sending, and send the result", path)
      end
      errors.raise("missing", "the module '%s' has no '%s' here; load the same version on both sides, or have the "
        .. "sender call holdall.by_value on it", wording.printable(module, 80), path)
    end
  end
  return value
end

---Sends a module, and its functions and classes, by value from now on.
---@param module string|table|function its name, or what `require` returned
function modules.by_value(module)
  local value, found = module, false
  if type(module) == "string" then
    local loads
    loads, value = load_module(module)
    if not loads then errors.argument(1, "by_value", "the module does not load: %s", first_line(value)) end
  end
  for name, candidate in next, loaded do
    if type(name) == "string" and (name == module or (candidate ~= true and rawequal(candidate, value))) then
      if standard.is_library[name] then errors.argument(1, "by_value", "the standard library always goes by name") end
      sent_by_value[name], found = true, true
    end
  end
  if not found then errors.argument(1, "by_value", "a loaded module or its name expected, got %s", type(module)) end
  modules.refresh()
end

return modules
