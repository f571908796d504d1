-- What is known of a prototype: where it was written, its upvalues' names, and what it does with its variables.

local wording = require "holdall.wording"

local code = {}

local LONGEST_CHUNK = 24

---@class holdall.Variable
---@field fields table<string, true> the constant fields that are read
---@field fields_set table<string, true> those that are set
---@field is_read boolean? in any way
---@field is_assigned boolean?
---@field is_changed boolean? a field of it is set
---@field escapes boolean? it is indexed by a computed key, passed on, or the like

---@class holdall.Code
---@field source string? "train.lua:31"
---@field upvalue_names string[]
---@field variables table<string|integer, holdall.Variable> globals by name, upvalues by index

---@param chunk string?
---@param line integer?
---@return string?
function code.source_of(chunk, line)
  if not chunk or chunk == "" then return nil end
  local name = chunk:match "^@.-([^/]*)$" or chunk:match "^=(.*)"
  name = name and wording.printable(name)
    or ('[string "%s"]'):format(wording.printable(chunk:match "[^\n]*", LONGEST_CHUNK))
  return line and line > 0 and name .. ":" .. line or name
end

---@param uses holdall.Use[]
---@return table<string|integer, holdall.Variable>
local function summarise(uses)
  local variables = {}
  for _, use in ipairs(uses) do
    local variable = variables[use.variable] or { fields = {}, fields_set = {} }
    variables[use.variable] = variable
    if use.action == "assigns" then variable.is_assigned = true else variable.is_read = true end
    if use.action == "reads field" then variable.fields[use.field] = true end
    if use.action == "sets field" then variable.is_changed = true end
    if use.action == "sets field" and use.field then variable.fields_set[use.field] = true end
    if use.action == "reads" then variable.escapes = true end
  end
  return variables
end

---@param graph holdall.Graph
---@param prototype holdall.Node
---@param closure function? a live function of that prototype, which knows what `strip` left out
---@return holdall.Code
function code.read(graph, prototype, closure)
  local chunk, line, names, uses = graph:code(prototype)
  names = names or {}
  if not chunk and type(closure) == "function" then
    local info = debug.getinfo(closure, "Su")
    chunk, line = info.source, info.linedefined
    for i = 1, info.nups do names[i] = debug.getupvalue(closure, i) end
  end
  local unloadable = package.loaded["holdall.formats.unloadable"]
  local source = unloadable and unloadable.reason(closure) and "not loaded" or code.source_of(chunk, line)
  return { source = source, upvalue_names = names, variables = summarise(uses or {}) }
end

return code
