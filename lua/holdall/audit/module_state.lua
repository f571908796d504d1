-- Reads the code of a module to find the state that it keeps, which stays behind when the module goes by name.

local Paths = require "holdall.graph.paths"
local core = require "holdall.core"
local index = require "holdall.names.index"
local kinds = require "holdall.names.kinds"
local naming = require "holdall.names.naming"
local standard = require "holdall.standard"

local module_state = {}

local getupvalue, upvalueid = debug.getupvalue, debug.upvalueid

require "holdall.interpreted"()

local PLAIN_TYPES = { number = true, string = true, boolean = true }

---Whether a module's field is data that may differ at the receiver, and not a class, a marker or a table of its code.
---@param value any
---@return boolean?
function module_state.is_data(value)
  if type(value) == "userdata" then return core.is_tensor(value) end
  if type(value) ~= "table" then return PLAIN_TYPES[type(value)] end
  if naming.labels(value, "value") then return false end
  for _, item in next, value do
    if not (index.seen[item] and naming.labels(item, "value")) then return true end
  end
  return next(value) == nil
end

---Whether a function in a module's field is one of several that the field may hold: it has another name, or none.
---@param value any
---@param field string
---@param map holdall.ModuleMap
---@return boolean
function module_state.was_put_there(value, field, map)
  if type(value) ~= "function" or standard.is_native(value) then return false end
  if not naming.labels(value, "value") then return true end
  for _, way in ipairs(map.places[value] and map.places[value].ways or {}) do
    local is_public_alias = not way.from.prototype and not way.from.is_class -- a class's aliases are for operators
    if way.key ~= field and (is_public_alias or module_state.code_of(map).fields[field]) then return true end
  end
  return false
end

---Whether a function changes the table in one of its upvalues, by a store or by table.insert or table.remove.
---@param variables table<string|integer, holdall.Variable>
---@param slot integer
---@return boolean?
function module_state.changes(variables, slot)
  local uses, library = variables[slot], variables.table
  return uses and (uses.is_changed or (uses.escapes and library and (library.fields.insert or library.fields.remove)))
end

---@class holdall.ModuleCode
---@field variables table<function, table<string|integer, holdall.Variable>> of each of its own functions
---@field written table<any, true> the cells that they assign, and the tables that they change
---@field fields table<string, true> the constant fields that they set

---@type table<holdall.ModuleMap, holdall.ModuleCode>
local known = setmetatable({}, { __mode = "k" })

---@param map holdall.ModuleMap
---@return holdall.ModuleCode
function module_state.code_of(map)
  if known[map] then return known[map] end
  local functions, bare = {}, {}
  for object, place in next, map.places do
    if place.prototype and index.is_own(map, debug.getinfo(object, "S").source) then
      local copy, fault = load(standard.dump(object))
      functions[#functions + 1], bare[#bare + 1] = object, setfenv(copy or error(fault, 0), _G)
    end
  end
  local paths = Paths.new(core.survey(bare, { globals = "receiver" }), {})
  local code = { variables = setmetatable({}, { __mode = "k" }), written = setmetatable({}, { __mode = "k" }) }
  code.fields = {}
  for i, node in ipairs(paths.graph:select "function") do
    local fn, variables = functions[i], paths:code(node).variables
    code.variables[fn] = variables
    for slot, uses in next, variables do
      for field in next, uses.fields_set do code.fields[field] = true end
      if type(slot) == "number" then
        local _, value = getupvalue(fn, slot)
        if uses.is_assigned then code.written[upvalueid(fn, slot)] = true end
        if type(value) == "table" and module_state.changes(variables, slot) then code.written[value] = true end
      end
    end
  end
  paths.graph:free()
  known[map] = code
  return code
end

---@class holdall.StateSearch
---@field map holdall.ModuleMap
---@field code holdall.ModuleCode
---@field queue function[]
---@field seen table<function, true>
---@field found table<string, true>
---@field copied table<any, true> tables that also travel by value, and so are not the module's on arrival

---@param search holdall.StateSearch
---@param value any
local function follow(search, value)
  if search.code.variables[value] and not search.seen[value] then
    search.seen[value], search.queue[#search.queue + 1] = true, value
  end
end

---A public field can be set by anyone, unless it is named as a constant is.
---@param search holdall.StateSearch
---@param name string
---@param holder table
---@param fields table<string, any>
local function read_fields(search, name, holder, fields)
  local place = search.map.places[holder]
  local is_public = place and index.paths(place) and place.is_public
  for field in next, fields do
    local value = rawget(holder, field)
    local is_settable = (is_public or search.code.written[holder]) and not kinds.is_constant(field)
    local may_differ = is_settable
      and (module_state.is_data(value) or module_state.was_put_there(value, field, search.map))
    if may_differ or search.copied[value] then
      search.found[name .. "." .. field] = true
    end
    follow(search, value)
  end
end

---@param search holdall.StateSearch
---@param fn function
---@param slot integer
---@param uses holdall.Variable
local function read_upvalue(search, fn, slot, uses)
  local name, value = getupvalue(fn, slot)
  local is_table = type(value) == "table" and search.map.places[value]
  follow(search, value)
  if is_table then read_fields(search, name, value, uses.fields) end
  local is_filled = is_table and uses.escapes and search.code.written[value] and next(value) ~= nil
    and module_state.is_data(value) and not debug.getmetatable(value)
  if is_filled or search.copied[value] or search.code.written[upvalueid(fn, slot)] then search.found[name] = true end
end

---@param search holdall.StateSearch
---@param environment table
---@param name string
---@param travels fun(global: string): boolean?
local function read_global(search, environment, name, travels)
  local value = rawget(environment, name)
  if type(value) == "nil" then return end
  if rawequal(environment, index.module(search.map.name)) then -- after `module(...)`
    read_fields(search, search.map.name, environment, { [name] = true })
  elseif rawequal(environment, _G) and not travels(name) then
    if not (standard.owns_global(name, value) or index.seen[value]) then search.found["the global " .. name] = true end
  end
end

---A method reads its class's fields through `self`, so every word in its code counts. Without code, every field does.
---@param search holdall.StateSearch
---@param class table
local function read_statics(search, class)
  local words = search.queue[1] and {} or class
  for _, fn in ipairs(search.queue) do
    for word in next, kinds.words_in(fn) do words[word] = true end
  end
  for field in next, words do
    local is_static = type(field) == "string" and field ~= "name" and field:find "^%l"
    if is_static and PLAIN_TYPES[type(rawget(class, field))] then search.found["its field " .. field] = true end
  end
  for field, value in next, class do
    if type(field) == "string" and type(value) == "function" and naming.is_scripts(value, search.map) then
      search.found["the script's method " .. field] = true
    end
  end
end

---The settable state that some functions of a module read, themselves or through others of that module.
---@param map holdall.ModuleMap
---@param starts any[] the first is what goes by name
---@param copied table<any, true>
---@param travels fun(global: string): boolean?
---@return table<string, true> names
function module_state.read_by(map, starts, copied, travels)
  local search = { map = map, code = module_state.code_of(map), queue = {}, seen = {}, found = {}, copied = copied }
  for _, start in next, starts do follow(search, start) end
  for _, fn in ipairs(search.queue) do
    for variable, uses in next, search.code.variables[fn] do
      if uses.is_read and type(variable) == "number" then
        read_upvalue(search, fn, variable, uses)
      elseif uses.is_read and type(variable) == "string" then
        read_global(search, getfenv(fn), variable, travels)
      end
    end
  end
  local object = starts[1]
  local is_plain_module = rawequal(object, index.module(map.name)) and not debug.getmetatable(object)
  if type(object) == "table" and (rawget(object, "__index") or not is_plain_module) then
    read_statics(search, object)
  end
  return search.found
end

return module_state
