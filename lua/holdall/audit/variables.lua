-- Joins what functions' bytecode does with their variables to the objects that those variables hold.

local standard = require "holdall.standard"

local variables = {}

local LARGE_TABLE = 64 * 1024
local MOST_ENVIRONMENTS = 64 -- looked into for one prototype; more of them tell nothing new

---A variable of a function that holds a large table, or something of a module.
---@class holdall.Capture
---@field holder holdall.Node the function
---@field variable string|integer
---@field uses holdall.Variable
---@field target holdall.Node

---A function that has an environment of its own.
---@class holdall.Sandbox
---@field holder holdall.Node
---@field environment holdall.Node

---@class holdall.Variables
---@field captures holdall.Capture[] one for each prototype, variable and target
---@field sandboxes holdall.Sandbox[] one for each prototype and environment
---@field globals holdall.AuditGlobal[]

---The uses of an upvalue that no instruction names, or that a dump of an unknown kind hides.
---@type holdall.Variable
local UNKNOWN = { fields = {}, fields_set = {}, escapes = true }

---@param tree holdall.Tree
---@return table<string, holdall.AuditGlobal>
local function list_globals(tree)
  local globals = {}
  for _, code in pairs(tree.codes) do
    for name, uses in pairs(code.variables) do
      if type(name) == "string" then
        local global = globals[name] or { name = name, read = false, written = false, travels = false }
        global.read, global.written = global.read or uses.is_read == true, global.written or uses.is_assigned == true
        globals[name] = global
      end
    end
  end
  return globals
end

---Whether every receiver has this global.
---@param name string
---@return boolean
function variables.is_standard(name) return standard.owns_global(name, rawget(_G, name)) end

---The names of the globals that a function reads, in order.
---@param code holdall.Code
---@return string[]
function variables.globals_read(code)
  local names = {}
  for name, uses in pairs(code.variables) do
    if type(name) == "string" and uses.is_read then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

---The tables in which a lookup in `environment` goes on, itself first, and whether it ends in `_G`.
---@param tree holdall.Tree
---@param environment holdall.Node
---@return holdall.Node[] tables
---@return boolean falls_back
function variables.lookup_chain(tree, environment)
  local tables, node = {}, environment --[[@as any]]
  while type(node) == "number" and tree:node(node) == "table" and #tables < MOST_ENVIRONMENTS do
    tables[#tables + 1] = node
    local metatable = select(3, tree.graph:table(node))
    node = metatable and tree:fields(metatable).__index
  end
  return tables, type(node) == "number" and #tables > 0 and variables.global_name(tree, node) == "_G"
end

---The name of a node that is `_G` or one of its fields.
---@param tree holdall.Tree
---@param node holdall.Node
---@return string?
function variables.global_name(tree, node)
  if tree:node(node) ~= "name" then return nil end
  local form, labels = tree.graph:form(node)
  return form == "module" and labels[1] == "_G" and labels[#labels] or nil
end

---@param tree holdall.Tree
---@param tables holdall.Node[]
---@param name string
---@return holdall.Node|string|true|nil
function variables.look_up(tree, tables, name)
  for _, node in ipairs(tables) do
    local value = tree:fields(node)[name]
    if value then return value end
  end
end

---@param tree holdall.Tree
---@param found holdall.Variables
---@param globals table<string, holdall.AuditGlobal>
---@param holder holdall.Node
---@param environment holdall.Node
local function add_environment(tree, found, globals, holder, environment)
  local code, tables = tree:code(holder), { environment }
  if tree:node(environment) == "table" then
    tables = variables.lookup_chain(tree, environment)
    found.sandboxes[#found.sandboxes + 1] = { holder = holder, environment = environment }
  end
  for _, name in ipairs(variables.globals_read(code)) do
    local value = variables.look_up(tree, tables, name)
    if value then globals[name].travels = true end
    if type(value) == "number" and (tree:node(value) == "name" or tree:retained(value) >= LARGE_TABLE) then
      table.insert(found.captures, { holder = holder, variable = name, uses = code.variables[name], target = value })
    end
  end
end

---@param sets table
---@param key any
---@return table
local function set_at(sets, key)
  sets[key] = sets[key] or { count = 0 }
  return sets[key]
end

---@param tree holdall.Tree
---@return holdall.Variables
function variables.find(tree)
  local found, globals, seen = { captures = {}, sandboxes = {}, globals = {} }, list_globals(tree), {}
  local rows = tree.graph:captures(LARGE_TABLE)
  for i = 1, #rows, 4 do
    local holder, prototype, upvalue, target = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
    local targets = set_at(set_at(seen, prototype), upvalue)
    if not targets[target] then
      targets[target], targets.count = true, targets.count + 1
      if upvalue > 0 then
        local uses = tree.codes[prototype].variables[upvalue] or UNKNOWN
        table.insert(found.captures, { holder = holder, variable = upvalue, uses = uses, target = target })
      elseif targets.count <= MOST_ENVIRONMENTS then
        add_environment(tree, found, globals, holder, target)
      end
    end
  end
  for _, global in pairs(globals) do found.globals[#found.globals + 1] = global end
  table.sort(found.globals, function(a, b) return a.name < b.name end)
  return found
end

return variables
