-- Finds what a name stands for here. A sender cannot tell a definition from a field that was assigned later, so it
-- gives all the paths that it has, and a fingerprint.

local core = require "holdall.core"
local errors = require "holdall.errors"
local index = require "holdall.names.index"
local standard = require "holdall.standard"
local wording = require "holdall.wording"

local finding = {}

local loaded = package.loaded

require "holdall.interpreted"()

---@type table<function, string>
local fingerprints = setmetatable({}, { __mode = "k" })

---For a Lua function, a hash of its code and its line; for a class, what it calls itself.
---@param object any
---@return string
function finding.fingerprint(object)
  if type(object) == "table" then
    local name = rawget(object, "__name") or rawget(object, "name")
    return type(name) == "string" and rawget(object, "__index") ~= object and name:sub(1, 64) or ""
  end
  if type(object) ~= "function" or standard.is_native(object) then return "" end
  fingerprints[object] = fingerprints[object]
    or ("%08x:%d"):format(core.code_hash(string.dump(object)), debug.getinfo(object, "S").linedefined)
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
  if module == "_G" and keys:find "^vim%f[.%z]" then
    errors.raise("missing", "the global '%s' belongs to the sender's host program, and there is none here; use it "
      .. "before sending, and send the result", keys)
  elseif module == "_G" then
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

---Of several candidates, the one with the fewest paths that the sender did not give: an alias has a name of its own.
---@param candidates table<any, any>
---@param map holdall.ModuleMap
---@param paths string[]
---@return any
local function least_aliased(candidates, map, paths)
  local is_given, best, fewest = {}, nil, math.huge
  for _, path in ipairs(paths) do is_given[path] = true end
  for candidate in next, candidates do
    local others = 0
    for _, path in ipairs(map.places[candidate] and index.paths(map.places[candidate]) or {}) do
      others = others + (is_given[path] and 0 or 1)
    end
    if others <= fewest then best, fewest = others < fewest and candidate, others end
  end
  return best
end

---The function with that very code, wherever it is now; else what the paths lead to, which is then updated code.
---@param modules string to load first, separated by spaces
---@param fingerprint string
---@param ... string paths in one module
---@return any
function finding.export(modules, fingerprint, ...)
  local paths, module, hash = { ... }, (...):match "^%Z*", fingerprint:match "^(%x+:)%d+$"
  need(module)
  for other in modules:gmatch "%S+" do finding.load(other) end
  local same, moved, updated = {}, {}, {}
  for _, path in ipairs(paths) do
    local value = value_at(path)
    local own = finding.fingerprint(value)
    if value and (own == fingerprint or fingerprint == "") then
      same[value] = true
    elseif hash and type(value) == "function" then
      (own:sub(1, #hash) == hash and moved or updated)[value] = true
    end
  end
  local first = next(same)
  if first and not next(same, first) then return first end
  local map = module == "_G" and index.new_map(module) or index.map_of(module)
  for object, place in next, hash and not first and map.places or {} do
    if place.prototype and finding.fingerprint(object) == fingerprint then same[object] = true end
  end
  return least_aliased(next(same) and same or next(moved) and moved or updated, map, paths) or refuse(paths[1])
end

---The receiver's marker, if it has one. Without trust, no module is loaded for it.
---@param trusted boolean
---@param ... string paths
---@return table
function finding.marker(trusted, ...)
  if trusted then finding.load((...):match "^%Z*") end
  for _, path in ipairs { ... } do
    local marker = index.follow(path)
    local module = path:match "^%Z*"
    local is_empty = type(marker) == "table" and next(marker) == nil and not debug.getmetatable(marker)
    local place = is_empty and module ~= "_G" and index.map_of(module).places[marker]
    if is_empty and trusted or place and place.is_marker then return marker end
  end
  return {}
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
