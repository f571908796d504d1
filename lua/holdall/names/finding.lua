-- Finds what a name stands for here. A sender cannot tell a definition from a field that was assigned later, so it
-- gives all the paths that it has, and a fingerprint.

local core = require "holdall.core"
local errors = require "holdall.errors"
local index = require "holdall.names.index"
local standard = require "holdall.standard"
local util = require "jit.util"
local wording = require "holdall.wording"

local finding = {}

local loaded = package.loaded

require "holdall.interpreted"()

---@type table<function, string>
local fingerprints = setmetatable({}, { __mode = "k" })

local INDEXES_ITSELF = "__index"

---@param key any
---@param value any
---@return integer
local function hash_of(key, value)
  local text, hash = tostring(key) .. "=" .. (type(value) == "table" and "" or tostring(value)), 0
  for i = 1, #text do hash = (31 * hash + text:byte(i)) % 2 ^ 31 end
  return hash
end

---What core.code_hash leaves out: numbers, and the constants of table constructors, whose order differs between runs.
---@param code any a function or a prototype
---@return integer
local function constants_hash(code)
  local info, sum = util.funcinfo(code), 0
  for slot = -info.gcconsts, info.nconsts - 1 do
    local constant = util.funck(code, slot)
    if type(constant) == "table" then
      for key, value in next, constant do sum = sum + hash_of(key, value) end
    elseif type(constant) ~= "string" then
      sum = sum + (type(constant) == "proto" and constants_hash(constant) or hash_of(slot, constant))
    end
  end
  return sum
end

---For a Lua function, a hash of its code and its line. For a class, that it indexes itself, or what it calls itself.
---@param object any
---@param is_module boolean? which is the same whatever it holds
---@return string
function finding.fingerprint(object, is_module)
  if type(object) == "table" and rawequal(rawget(object, "__index"), object) then return INDEXES_ITSELF end
  if is_module then return "" end
  if type(object) == "table" then
    local name = rawget(object, "__name") or rawget(object, "name")
    return type(name) == "string" and name:sub(1, 64) or ""
  end
  if type(object) ~= "function" or standard.is_native(object) then return "" end
  if not fingerprints[object] then
    local hash = (core.code_hash(standard.dump(object)) + constants_hash(object)) % 2 ^ 31
    fingerprints[object] = ("%08x:%d"):format(hash, debug.getinfo(object, "S").linedefined)
  end
  return fingerprints[object]
end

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
  return false, wording.printable(tostring(value):match "[^\n]*":gsub(":$", ""), 200)
end

---Some modules load only by way of their package, as when each requires the other.
---@param module string
---@return boolean found, any value_or_reason
function finding.load(module)
  if module == standard.HIDDEN then return true, standard.hidden end
  local found, value = try_require(module)
  local parent = not found and module:match "^(.+)%."
  if parent and not loaded[parent] and finding.load(parent) and loaded[module] then return try_require(module) end
  return found, value
end

---@param module string
---@return any
local function need(module)
  local found, value = finding.load(module)
  return found and value or errors.raise("missing", "the module '%s' does not load here (%s); install it, or have the "
    .. "sender call holdall.by_value on it", wording.printable(module, 80), tostring(value))
end

---@param path string
local function refuse(path)
  local module, keys = path:match "^(%Z*)%z?(.*)"
  keys = wording.printable(keys:gsub("%z", "."), 80)
  if module == "_G" then
    errors.raise("missing", "the global '%s' is not defined here; define it before the value is loaded", keys)
  end
  errors.raise("missing", "the module '%s' has no '%s' here, or another thing than the sender had; load the same "
    .. "version on both sides, or have the sender call holdall.by_value on it", wording.printable(module, 80), keys)
end

---@param holder any
---@param key string
---@return any
local function get(holder, key) return holder[key] end

---A module may load a field on first use.
---@param path string
---@return any
local function value_at(path)
  local value = need(path:match "^%Z*")
  for key in path:gmatch "%z(%Z*)" do
    local found, field = pcall(index.step, value, key, get)
    if not found or type(field) == "nil" then return nil end
    value = field
  end
  return value
end

---The value of a module's name and keys.
---@param ... string
---@return any
function finding.module(...)
  local path = table.concat({ ... }, "\0")
  return standard.by_path[path] or value_at(path) or refuse(path)
end

---@param module string
---@return holdall.ModuleMap
local function map_of(module) return module == "_G" and index.new_map(module) or index.map_of(module) end

---Of several candidates, the one with the fewest paths that the sender did not give: an alias has a name of its own.
---@param candidates table<any, true>
---@param paths string[]
---@return any
local function choose(candidates, paths)
  local best = next(candidates)
  if best and not next(candidates, best) then return best end
  local places, is_given, fewest = map_of(paths[1]:match "^%Z*").places, {}, math.huge
  for _, path in ipairs(paths) do is_given[path] = true end
  for candidate in next, candidates do
    local others = 0
    for _, path in ipairs(places[candidate] and index.paths(places[candidate]) or {}) do
      if not is_given[path] then others = others + 1 end
    end
    if others <= fewest then best, fewest = others < fewest and candidate, others end
  end
  return best or refuse(paths[1])
end

---The function with that code, on a path or else at its line anywhere; else what the paths lead to, as updated code.
---@param fingerprint string
---@param paths string[]
---@return table<function, true>
local function functions_for(fingerprint, paths)
  local hash, same, moved, updated = fingerprint:match "^%x+:", {}, {}, {}
  for _, path in ipairs(paths) do
    local value = value_at(path)
    if type(value) == "function" then
      local own = finding.fingerprint(value)
      local likeness = own == fingerprint and same or own:sub(1, #hash) == hash and moved or updated
      likeness[value] = true
    end
  end
  if next(same) or next(moved) then return next(same) and same or moved end
  for object, place in next, map_of(paths[1]:match "^%Z*").places do
    if place.prototype and finding.fingerprint(object) == fingerprint then same[object] = true end
  end
  return next(same) and same or updated
end

---@param modules string to load first, separated by spaces
---@param fingerprint string
---@param ... string paths in one module
---@return any
function finding.export(modules, fingerprint, ...)
  local paths, candidates = { ... }, {}
  need((...):match "^%Z*")
  for other in modules:gmatch "%S+" do finding.load(other) end
  if fingerprint:find "^%x+:%d+$" then return choose(functions_for(fingerprint, paths), paths) end
  for _, path in ipairs(paths) do
    local value = value_at(path)
    if value and (fingerprint == "" or fingerprint == INDEXES_ITSELF or finding.fingerprint(value) == fingerprint) then
      candidates[value] = true
    end
  end
  local found = choose(candidates, paths)
  -- Many a constructor sets `self.__index = self`, and it may not have run here yet.
  if fingerprint == INDEXES_ITSELF and type(found) == "table" and rawget(found, "__index") == nil then
    rawset(found, "__index", found)
  end
  return found
end

---The receiver's marker, if it has one. Without trust, no module is loaded for it.
---@param trusted boolean
---@param ... string paths
---@return table
function finding.marker(trusted, ...)
  local paths, candidates = { ... }, {}
  if trusted then finding.load((...):match "^%Z*") end
  for _, path in ipairs(paths) do
    local marker, module = index.follow(path), path:match "^%Z*"
    local is_empty = type(marker) == "table" and next(marker) == nil and not debug.getmetatable(marker)
    if is_empty and module == paths[1]:match "^%Z*" then
      local place = module ~= "_G" and index.map_of(module).places[marker]
      candidates[marker] = (trusted or (place and place.is_marker)) or nil
    end
  end
  return next(candidates) and choose(candidates, paths) or {}
end

---A function whose first upvalue is a module's local.
---@param new_cell fun(): function
---@param ... string paths
---@return function
function finding.cell(new_cell, ...)
  need((...):match "^%Z*")
  for _, path in ipairs { ... } do
    local _, holder, slot = index.follow(path)
    if slot then
      local cell = new_cell()
      debug.upvaluejoin(cell, 1, holder, slot)
      return cell
    end
  end
  return refuse((...)) --[[@as function]]
end

return finding
