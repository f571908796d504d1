-- Where things are in the loaded modules. A path is a module's name and keys, joined by zero bytes. From a function, a
-- key leads to its upvalue of that name.

local core = require "holdall.core"
local host = require "holdall.host"
local kinds = require "holdall.names.kinds"
local standard = require "holdall.standard"
local util = require "jit.util"

local index = {}

local getinfo, getmetatable, getupvalue, loaded = debug.getinfo, debug.getmetatable, debug.getupvalue, package.loaded

require "holdall.interpreted"()

local METATABLE = "(metatable)"
local MOST_STEPS, MOST_KEYS, MOST_PATHS, MOST_TRAILS = 8192, 16, 8, 500 -- a module may hold a whole dataset
local IS_SCALAR = { ["nil"] = true, boolean = true, number = true, string = true }
local OWN_PUBLIC = { ["holdall.ffi"] = true, ["holdall.msgpack"] = true, ["holdall.torch"] = true }

---What is known of one module. It keeps none of the module's objects alive.
---@class holdall.ModuleMap
---@field name string
---@field places table<any, holdall.Place> by object, and by the id of a local's cell
---@field nested table<any, true> the prototypes inside its functions, whose closures a factory made
---@field closures table<any, integer> how many of its functions have each prototype
---@field side_tables table[]
---@field source string? the chunk name of its own code; for _G, which has all the script's, none
---@field file string?
---@field fingerprint number?

---@class holdall.Place
---@field map holdall.ModuleMap
---@field ways { from: holdall.Place, key: string, is_private: boolean }[]
---@field fields integer how many fields hold it, under keys of any type
---@field prototype any of a Lua function
---@field has_index boolean? whether a table had an `__index`, which some classes get with their first instance
---@field is_cell boolean? whether the object is the id of a local's cell
---@field is_class boolean?
---@field is_methods boolean? a class that has nothing but functions, and is the `__index` of others
---@field is_marker boolean?
---@field paths string[]? once they were asked for
---@field is_public boolean? whether one of those passes no upvalue or metatable
---@field names table<holdall.Role, holdall.Name>? once they were asked for

---@type table<string, holdall.ModuleMap>
index.maps = {}

---The objects that may have a name, and the modules in which each was seen. The encoder looks here first.
---@type table<any, table<string, true>>
index.seen = setmetatable({}, { __mode = "k" })
for builtin in next, standard.builtins do index.seen[builtin] = {} end

---Sends a function that a host has put in the place of a standard one under that one's name.
---@param fn function
---@param module string
---@param key string
function index.add_builtin(fn, module, key)
  standard.builtins[fn], index.seen[fn] = { module, key }, {}
end

---The weak tables in which classes keep something for each instance.
---@type table[]
index.side_tables = {}

---The modules that were mapped, by name, for as long as they live.
---@type table<string, any>
index.indexed = setmetatable({}, { __mode = "v" })

---A host's API counts as a module, even if it is only a global.
---@param name string
---@return any
function index.module(name) return name == host.api_name and host.api or loaded[name] end

---@param holder any
---@param key string
---@param get? fun(holder: any, key: string): any reads a field, by default raw
---@return any value
---@return integer? slot if it is an upvalue
function index.step(holder, key, get)
  if key == METATABLE then return getmetatable(holder) end
  if type(holder) ~= "function" then
    if get then return get(holder, key) end
    return type(holder) == "table" and rawget(holder, key) or nil
  end
  for slot = 1, math.huge do
    local name, value = getupvalue(holder, slot)
    if name == key or not name then return value, name and slot end
  end
end

---@param path string
---@return any value
---@return any holder
---@return integer? slot if it is an upvalue
function index.follow(path)
  local value, holder, slot = loaded, nil, nil
  for key in path:gmatch "%Z+" do holder, value, slot = value, index.step(value, key) end
  return value, holder, slot
end

---Whether a function is the module's own code. A package's init.lua may load the files beside it without `require`.
---@param map holdall.ModuleMap
---@param source string
---@return boolean
function index.is_own(map, source)
  local by_host = host.is_code_of(map.name, source)
  if by_host ~= nil then return by_host end
  local folder = map.file and map.source:match "^(.*/)init%.lua$"
  return map.name == "_G" or map.name == host.api_name or source == map.source
    or (folder and source:sub(1, #folder) == folder) or false
end

---For a module without a file: that of its loader, or else where most of its functions come from.
---@param name string
---@param module any
---@return string?
local function main_source(name, module)
  local loader = package.preload[name] or module
  if type(loader) == "function" and not standard.is_native(loader) and loader == module then
    return getinfo(loader, "S").source
  end
  local counts, main = {}, type(loader) == "function" and getinfo(loader, "S").source or nil
  for _, value in next, type(module) == "table" and module or {} do
    local source = type(value) == "function" and getinfo(value, "S").source
    if source then
      counts[source] = (counts[source] or 0) + 1
      local lead = counts[source] - (counts[main] or 0)
      if lead > 0 or (lead == 0 and source < main) then main = source end
    end
  end
  return main
end

---@param nested table<any, true>
---@param prototype any
local function note_children(nested, prototype)
  for number = 1, util.funcinfo(prototype).children and util.funcinfo(prototype).gcconsts or 0 do
    local child = util.funck(prototype, -number)
    if type(child) == "proto" and not nested[child] then
      nested[child] = true
      note_children(nested, child)
    end
  end
end

---@param map holdall.ModuleMap
---@param object any
---@return holdall.Place
local function add_place(map, object)
  local place = { map = map, ways = {}, fields = 0 }
  if type(object) == "table" then
    place.is_class, place.has_index = kinds.is_class(object), rawget(object, "__index") ~= nil
  elseif type(object) == "function" and not standard.is_native(object) then
    place.prototype = util.funcinfo(object).proto
    map.closures[place.prototype] = (map.closures[place.prototype] or 0) + 1
    note_children(map.nested, place.prototype)
  end
  map.places[object] = place
  return place
end

---@param place holdall.Place
---@param depth integer how many functions may lie between
---@return boolean
local function is_local_of_a_method(place, depth)
  for _, way in ipairs(place.ways) do
    if way.from.prototype and depth > 0 and is_local_of_a_method(way.from, depth - 1) then return true end
    if way.from.is_class and place.prototype then return true end
  end
  return false
end

---Whether a function that sets `__index`, as in `setmetatable(o, { __index = Methods })`, is in a table or names it.
---@param object table
---@param place holdall.Place
---@param constructors table<holdall.Place, table<string, true>> such functions, and the words in each
---@return boolean
local function is_used_as_index(object, place, constructors)
  for _, method in next, object do
    if constructors[place.map.places[method]] then return true end
  end
  for _, way in ipairs(place.ways) do
    for constructor, words in next, constructors do
      if way.from == constructor or words[way.key] then return true end
    end
  end
  return false
end

---Finds the markers, tables of methods and side tables, which takes knowing all the ways to a table.
---@param object table
---@param place holdall.Place
---@param constructors table<holdall.Place, table<string, true>>
local function classify(object, place, constructors)
  local map, metatable = place.map, getmetatable(object)
  for _, way in ipairs(place.ways) do
    place.is_marker = place.is_marker or kinds.is_marker(object, way.key, map.places[metatable] ~= nil)
  end
  if not place.is_class and kinds.has_only_functions(object) then
    place.is_methods = is_used_as_index(object, place, constructors)
  elseif kinds.has_weak_keys(object) and is_local_of_a_method(place, 2) then
    place.is_class, map.side_tables[#map.side_tables + 1] = true, object
  end
end

---Goes breadth first through a module's plain tables, classes and own functions. Instances hold the program's data.
---@param map holdall.ModuleMap
---@param root any
---@param is_module table<any, true>
local function walk(map, root, is_module)
  local queue, steps, constructors = { root }, 0, {}
  local function visit(from, key, value, is_private)
    if type(value) ~= "function" then steps = steps + 1 end
    if IS_SCALAR[type(value)] or is_module[value] then return end
    if not map.places[value] then queue[#queue + 1] = value end
    local place = map.places[value] or add_place(map, value)
    if not is_private then place.fields = place.fields + 1 end
    if key == "__index" and from.is_class and type(value) == "table" then place.is_class = true end
    if type(key) == "string" and key:find "^%Z+$" then
      place.ways[#place.ways + 1] = { from = from, key = key, is_private = is_private }
    end
  end
  add_place(map, root)
  for _, object in ipairs(queue) do
    local place = map.places[object]
    if place.prototype and index.is_own(map, getinfo(object, "S").source) then
      local words = kinds.words_in(object)
      constructors[place] = words.__index and words
      for slot = 1, getinfo(object, "u").nups do
        local name, value = getupvalue(object, slot)
        visit(place, name, value, true)
        visit(place, name, debug.upvalueid(object, slot), true)
        map.places[debug.upvalueid(object, slot)].is_cell = true
      end
    elseif type(object) == "table" and (place.is_class or rawequal(object, root) or not getmetatable(object)) then
      visit(place, METATABLE, getmetatable(object), true)
      for key, value in next, object do
        if steps > (rawequal(object, root) and 8 or 1) * MOST_STEPS then break end
        visit(place, key, value, false)
      end
    end
  end
  for _, object in ipairs(queue) do
    if type(object) == "table" then classify(object, map.places[object], constructors) end
  end
end

---The end of a path, from some place on.
---@class holdall.Trail
---@field place holdall.Place where it starts
---@field path string
---@field length integer
---@field is_private boolean
---@field rest holdall.Trail?

---@param trail holdall.Trail?
---@param place holdall.Place
---@return boolean
local function passes(trail, place)
  while trail and trail.place ~= place do trail = trail.rest end
  return trail ~= nil
end

---@param a holdall.Trail
---@param b holdall.Trail
---@return boolean
local function is_better(a, b)
  if a.is_private ~= b.is_private then return b.is_private end
  return a.length < b.length or (a.length == b.length and a.path < b.path)
end

---The shortest paths to a place: the public ones, then two others. None passes through a factory's closure.
---@param place holdall.Place
---@return string[]
function index.paths(place)
  if place.paths then return place.paths end
  local map, found, trails = place.map, {}, { { place = place, path = "", length = 0, is_private = false } }
  for _, trail in ipairs(trails) do
    if trail.place == map.places[index.module(map.name)] then
      found[#found + 1] = trail
    elseif trail.length < MOST_KEYS and #trails < MOST_TRAILS then
      for _, way in ipairs(trail.place.ways) do
        if not passes(trail, way.from) and not map.nested[way.from.prototype] then
          trails[#trails + 1] = { place = way.from, path = "\0" .. way.key .. trail.path, length = trail.length + 1,
            rest = trail, is_private = way.is_private or trail.is_private }
        end
      end
    end
  end
  table.sort(found, is_better)
  local paths = {}
  for i = 1, math.min(#found, MOST_PATHS) do
    if i <= 2 or not found[i - 2].is_private then paths[i] = map.name .. found[i].path end
  end
  place.is_public = found[1] and not found[1].is_private
  place.paths = paths
  return paths
end

---Maps a module, or the globals, as it is now.
---@param name string
---@return holdall.ModuleMap
function index.new_map(name)
  local module, is_module = index.module(name), { [loaded] = true }
  for _, other in next, loaded do is_module[not IS_SCALAR[type(other)] and other] = true end
  local file = host.file_of(name) or type(package.path) == "string" and package.searchpath(name, package.path) or nil
  local map = { name = name, places = setmetatable({}, { __mode = "k" }), file = file }
  map.nested, map.closures, map.side_tables = {}, {}, {}
  for _, other in next, name == "_G" and index.maps or {} do -- a global may hold what any module's factory made
    for prototype in next, other.nested do map.nested[prototype] = true end
  end
  map.source = file and "@" .. file or not standard.is_library[name] and main_source(name, module) or nil
  if not IS_SCALAR[type(module)] then walk(map, module, is_module) end
  map.fingerprint = core.fingerprint(module)
  return map
end

---Lists them anew, so that those of a module that was unloaded or reloaded can be collected.
local function list_side_tables()
  local list, is_listed = index.side_tables, {}
  for i = #list, 1, -1 do list[i] = nil end
  for _, map in next, index.maps do
    for _, side_table in ipairs(map.side_tables) do
      if not is_listed[side_table] then is_listed[side_table], list[#list + 1] = true, side_table end
    end
  end
end

---@param name string
---@return holdall.ModuleMap
local function renew(name)
  local map, module = index.new_map(name), index.module(name)
  for object, place in next, map.places do
    -- No path leads to the items of a list, such as a game's entities, and each that is seen costs a call to Lua.
    if type(object) ~= "table" or place.ways[1] or place.is_class or rawequal(object, module) then
      index.seen[object] = index.seen[object] or {}
      index.seen[object][name] = true
      if type(object) == "table" and (place.is_marker or getmetatable(object)) then core.note_name(object) end
    end
  end
  index.maps[name], index.indexed[name] = map, module
  if map.side_tables[1] then list_side_tables() end
  return map
end

---@param name string
---@return boolean
local function is_mapped(name)
  local map, module = index.maps[name], index.module(name)
  return map ~= nil and (IS_SCALAR[type(module)] or map.places[module] ~= nil)
end

---The map of a loaded module, which is made anew once the module has other functions.
---@param name string
---@return holdall.ModuleMap
function index.map_of(name)
  local is_current = is_mapped(name) and index.maps[name].fingerprint == core.fingerprint(index.module(name))
  return is_current and index.maps[name] or renew(name)
end

---holdall's own insides are left out, as stored values must not come to depend on their names.
---@param name any a key of package.loaded
---@return boolean
local function gives_names(name)
  return type(name) == "string" and name ~= "_G" and (OWN_PUBLIC[name] or not name:find "^holdall%.")
end

---Maps the modules that are new, and their packages, to which they may have added; or with `all`, every one.
---@param all boolean?
function index.refresh(all)
  local due = host.api_name and { [host.api_name] = true } or {}
  for name, module in next, loaded do
    if gives_names(name) and not rawequal(module, host.api) and (all or not is_mapped(name)) then
      due[name] = true
      for last in name:gmatch "()%." do due[name:sub(1, last - 1)] = loaded[name:sub(1, last - 1)] and true end
    end
  end
  for name in next, index.maps do
    if not index.module(name) then index.maps[name] = nil end
  end
  for name in next, due do renew(name) end
  list_side_tables()
end

return index
