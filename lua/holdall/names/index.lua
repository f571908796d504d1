-- Where things are in the loaded modules. A path is a module's name and keys, joined by zero bytes. From a function, a
-- key leads to its upvalue of that name.

local core = require "holdall.core"
local kinds = require "holdall.names.kinds"
local standard = require "holdall.standard"
local util = require "jit.util"

local index = {}

local getinfo, getmetatable, getupvalue, loaded = debug.getinfo, debug.getmetatable, debug.getupvalue, package.loaded

require "holdall.interpreted"()

local METATABLE = "(metatable)"
local MOST_STEPS, MOST_KEYS, MOST_PATHS = 8192, 16, 8 -- a module may hold a whole dataset
local IS_SCALAR = { ["nil"] = true, boolean = true, number = true, string = true }
local OWN_PUBLIC = { ["holdall.ffi"] = true, ["holdall.msgpack"] = true, ["holdall.torch"] = true }

---What is known of one module. It keeps none of the module's objects alive.
---@class holdall.ModuleMap
---@field name string
---@field places table<any, holdall.Place> by object, and by the id of a local's cell
---@field nested table<any, true> the prototypes inside its functions, whose closures a factory made
---@field source string? the chunk name of its own code; for _G, which has all the script's, none
---@field file string?
---@field fingerprint number?

---@class holdall.Place
---@field map holdall.ModuleMap
---@field ways { from: holdall.Place, key: string, is_private: boolean }[]
---@field prototype any of a Lua function
---@field is_class boolean?
---@field is_marker boolean?
---@field paths string[]? once they were asked for
---@field is_public boolean? whether one of those passes no upvalue or metatable

---@type table<string, holdall.ModuleMap>
index.maps = {}

---The objects that may have a name, and the modules in which each was seen. The encoder looks here first.
---@type table<any, table<string, true>>
index.seen = setmetatable({}, { __mode = "k" })
for builtin in next, standard.builtins do index.seen[builtin] = {} end

---The weak tables in which classes keep something for each instance.
---@type table[]
index.side_tables = {}

local EDITOR = "_G\0vim"

---Neovim's API is a global. It counts as a module, so that a receiver without it says so.
---@param name string
---@return any
function index.module(name)
  if name ~= EDITOR then return loaded[name] end
  local vim = rawget(_G, "vim")
  return type(vim) == "table" and type(rawget(vim, "api")) == "table" and vim or nil
end

---@param holder any
---@param key string
---@param get? fun(holder: any, key: string): any reads a field, by default raw
---@return any
function index.step(holder, key, get)
  if key == METATABLE then return getmetatable(holder) end
  if type(holder) ~= "function" then return (get or type(holder) == "table") and (get or rawget)(holder, key) or nil end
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
  local folder = map.file and map.source:match "^(.*/)init%.lua$"
  return map.name == "_G" or map.name == EDITOR or source == map.source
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

---Goes breadth first through a module's plain tables, classes and own functions. Instances hold the program's data.
---@param map holdall.ModuleMap
---@param root any
---@param is_module table<any, true>
local function walk(map, root, is_module)
  local places, queue, steps = map.places, { root }, 0
  places[root] = { map = map, ways = {}, is_class = type(root) == "table" and kinds.is_class(root) }
  local function visit(from, key, value, is_private)
    steps = steps + (type(value) == "function" and 0 or 1)
    if IS_SCALAR[type(value)] or is_module[value] then return end
    local place = places[value]
    if not place then
      place, queue[#queue + 1] = { map = map, ways = {} }, value
      places[value], place.is_class = place, type(value) == "table" and kinds.is_class(value)
    end
    place.is_marker = place.is_marker or (type(value) == "table" and kinds.is_marker(value, key))
    place.is_class = place.is_class or (key == "__index" and from.is_class and type(value) == "table")
    if type(key) == "string" and key:find "^%Z+$" then
      place.ways[#place.ways + 1] = { from = from, key = key, is_private = is_private }
    end
  end
  for _, object in ipairs(queue) do
    local place = places[object]
    if type(object) == "function" and not standard.is_native(object) then
      local info = util.funcinfo(object)
      place.prototype = info.proto
      note_children(map.nested, info.proto)
      for slot = 1, index.is_own(map, info.source) and info.upvalues or 0 do
        local name, value = getupvalue(object, slot)
        visit(place, name, value, true)
        visit(place, name, debug.upvalueid(object, slot), true)
      end
    elseif type(object) == "table" and (place.is_class or object == root or not getmetatable(object)) then
      visit(place, METATABLE, getmetatable(object), true)
      for key, value in next, object do
        if steps > MOST_STEPS and object ~= root then break end
        visit(place, key, value, false)
        if steps > 8 * MOST_STEPS then break end
      end
    end
  end
end

---The shortest paths to a place, the public ones first. None passes through a factory's closure.
---@param place holdall.Place
---@return string[]
function index.paths(place)
  if place.paths then return place.paths end
  local found, trails = {}, { { place = place, path = "", length = 0 } }
  for _, trail in ipairs(trails) do
    if not trail.place.ways[1] and trail.place == place.map.places[index.module(place.map.name)] then
      found[#found + 1] = trail
    end
    for _, way in ipairs(trail.length < MOST_KEYS and #trails < 500 and trail.place.ways or {}) do
      local earlier = trail
      while earlier and earlier.place ~= way.from do earlier = earlier.rest end
      if not earlier and not place.map.nested[way.from.prototype or false] then
        trails[#trails + 1] = { place = way.from, path = "\0" .. way.key .. trail.path, length = trail.length + 1,
          rest = trail, is_private = way.is_private or trail.is_private or false }
      end
    end
  end
  table.sort(found, function(a, b)
    if a.is_private ~= b.is_private then return b.is_private end
    return a.length < b.length or (a.length == b.length and a.path < b.path)
  end)
  place.paths, place.is_public = {}, found[1] and not found[1].is_private
  for i = 1, math.min(#found, MOST_PATHS) do
    if i <= 2 or not found[i - 2].is_private then place.paths[i] = place.map.name .. found[i].path end
  end
  return place.paths
end

---Maps a module, or the globals, as it is now.
---@param name string
---@return holdall.ModuleMap
function index.new_map(name)
  local module, is_module = index.module(name), { [loaded] = true }
  for _, other in next, loaded do is_module[not IS_SCALAR[type(other)] and other] = true end
  local file = type(package.path) == "string" and package.searchpath(name, package.path) or nil
  local map = { name = name, places = setmetatable({}, { __mode = "k" }), nested = {}, file = file }
  map.source = file and "@" .. file or not standard.is_library[name] and main_source(name, module) or nil
  if not IS_SCALAR[type(module)] then walk(map, module, is_module) end
  map.fingerprint = core.fingerprint(module)
  return map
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

---@param name string
---@return holdall.ModuleMap
local function renew(name)
  local map = index.new_map(name)
  for object, place in next, map.places do
    local metatable = type(object) == "table" and getmetatable(object)
    if metatable and rawget(metatable, "__mode") == "k" and is_local_of_a_method(place, 2) then
      place.is_class = true
      if not index.side_tables[object] then index.side_tables[#index.side_tables + 1] = object end
      index.side_tables[object] = true
    end
    index.seen[object] = index.seen[object] or {}
    index.seen[object][name] = true
    if place.is_marker or metatable then core.note_name(object) end
  end
  index.maps[name] = map
  return map
end

---The map of a loaded module, which is made anew once the module has other functions.
---@param name string
---@return holdall.ModuleMap
function index.map_of(name)
  local map, module = index.maps[name], index.module(name)
  local is_current = map and map.fingerprint == core.fingerprint(module)
    and (IS_SCALAR[type(module)] or map.places[module])
  return is_current and map or renew(name)
end

---Maps the modules that are new, and their packages, to which they may have added; or with `all`, every one.
---holdall's own insides are left out, as stored values must not come to depend on their names.
---@param all boolean?
function index.refresh(all)
  local editor = index.module(EDITOR)
  local due = { [EDITOR] = editor and true }
  for name, module in next, loaded do
    local is_listed = type(name) == "string" and name ~= "_G" and (not name:find "^holdall%." or OWN_PUBLIC[name])
    local map = is_listed and index.maps[name]
    is_listed = is_listed and not rawequal(module, editor)
    if is_listed and (all or not map or not (IS_SCALAR[type(module)] or map.places[module])) then
      due[name] = true
      for last in name:gmatch "()%." do due[name:sub(1, last - 1)] = loaded[name:sub(1, last - 1)] and true end
    end
  end
  for name in next, index.maps do index.maps[name] = index.module(name) and index.maps[name] or nil end
  for name in next, due do renew(name) end
end

return index
