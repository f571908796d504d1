-- Warns where it matters that a module which goes by name has the receiver's state.

local Paths = require "holdall.graph.paths"
local core = require "holdall.core"
local descriptions = require "holdall.graph.descriptions"
local index = require "holdall.names.index"
local kinds = require "holdall.names.kinds"
local module_state = require "holdall.audit.module_state"
local naming = require "holdall.names.naming"
local phrases = require "holdall.audit.phrases"
local standard = require "holdall.standard"
local wording = require "holdall.wording"

local module_warnings = {}

local listing, sorted_keys, subject = phrases.listing, phrases.sorted_keys, phrases.subject

require "holdall.interpreted"()

---Something that goes by its name in one of the program's modules.
---@class holdall.Export
---@field object any
---@field map holdall.ModuleMap
---@field is_module boolean
---@field fields table<string, true>? those that functions read, if that is all that they do with it

---@param tree holdall.Tree
---@param live table<integer, any>
---@return table<holdall.Node, holdall.Export>
local function find_exports(tree, live)
  local exports = {}
  for node, number in pairs(tree.graph:numbers "name") do
    local form, labels = tree.graph:form(node)
    local module = form == "export" and live[number] and labels[3]:match "^%Z*"
    if index.maps[module] and not (standard.is_library[module] or module == "ffi" or module:find "^holdall%f[.%z]") then
      exports[node] = { object = live[number], map = index.maps[module], is_module = labels[3] == module }
    end
  end
  return exports
end

---The tables of modules that go by value.
---@param live table<integer, any>
---@param exports table<holdall.Node, holdall.Export>
---@return table<any, true>
local function find_copied(live, exports)
  local copied = {}
  for _, object in next, live do
    if type(object) == "table" and index.seen[object] and not naming.labels(object, "value") then
      copied[object] = true
    end
  end
  for _, export in next, exports do copied[export.object] = nil end
  return copied
end

---@param tree holdall.Tree
---@param export holdall.Export
---@param warn holdall.Warn
local function warn_of_whole_module(tree, export, warn)
  local message = core.survey(export.object, { code = "receiver" })
  local graph = Paths.new(message, {}).graph
  warn("whole_module", 0, 'the value is the module %s, so only its name travels, and %s stay behind; use code = '
    .. '"receiver" to send its fields', descriptions.name(tree, 0), wording.size((graph:totals())))
  graph:free()
  message:release()
end

---@param tree holdall.Tree
---@param capture holdall.Capture
---@param export holdall.Export
---@param warn holdall.Warn
local function warn_of_fields(tree, capture, export, warn)
  local state = {}
  export.fields = export.fields or {}
  for field in pairs(capture.uses.fields) do
    local value = rawget(export.object, field)
    export.fields[field] = true
    state[field] = module_state.is_data(value) or module_state.was_put_there(value, field, export.map) or nil
  end
  if not next(state) then return end
  warn("module_state", capture.holder,
    "%s reads %s, but %s goes by name, so it will see the receiver's value; copy that to a local, or use %s",
    subject(tree, capture.holder), listing(sorted_keys(state), tree:variable_name(capture.holder, capture.variable)),
    descriptions.name(tree, capture.target), "holdall.by_value")
end

---@param tree holdall.Tree
---@param node holdall.Node
---@param export holdall.Export
---@param copied table<any, true>
---@param travels fun(global: string): boolean?
---@param warn holdall.Warn
local function warn_of_code(tree, node, export, copied, travels, warn)
  local starts = { export.object }
  for key, value in next, type(export.object) == "table" and export.object or {} do
    if not export.is_module or not export.fields or export.fields[key] then starts[#starts + 1] = value end
  end
  local superclass = not export.is_module and type(export.object) == "table" and debug.getmetatable(export.object)
  for _, method in next, superclass or {} do starts[#starts + 1] = method end
  local state = module_state.read_by(export.map, starts, copied, travels)
  if not next(state) then return end
  warn("module_state", node, "%s goes by name and reads %s, so it will see the receiver's value; set that in a pool's "
    .. "`init`, or use holdall.by_value", descriptions.name(tree, node), listing(sorted_keys(state)))
end

---@param tree holdall.Tree
---@param holder holdall.Node
---@param closure function
---@param is_called table<holdall.ModuleMap, true> the modules whose own code travels by name
---@param warn holdall.Warn
local function warn_of_locals(tree, holder, closure, is_called, warn)
  local variables = tree:code(holder).variables
  for slot = 1, debug.getinfo(closure, "u").nups do
    local cell, _, value = debug.upvalueid(closure, slot), debug.getupvalue(closure, slot)
    local labels = variables[slot] and index.seen[cell] and naming.labels(cell, "local")
    local map = labels and index.maps[labels[2]:match "^%Z*"]
    if map then
      local is_copied = not naming.labels(value, "value")
      local writes = variables[slot].is_assigned or (is_copied and module_state.changes(variables, slot))
      local written = is_called[map] and module_state.code_of(map).written or {}
      if writes or written[cell] or (is_copied and written[value]) then
        warn("module_local", holder, "%s %s %s, a local of the module %s, but gets a copy that the module does not "
          .. 'see; use the module\'s own functions, or code = "receiver"', subject(tree, holder),
          writes and "changes" or "reads", tree:variable_name(holder, slot), wording.printable(map.name))
      end
    end
  end
end

---@param tree holdall.Tree
---@param found holdall.Variables
---@param live table<integer, any>
---@param warn holdall.Warn
---@param shares_locals boolean with `code = "receiver"`
function module_warnings.find(tree, found, live, warn, shares_locals)
  local exports, is_called, travelling = find_exports(tree, live), {}, {}
  for _, global in ipairs(found.globals) do travelling[global.name] = global.travels end
  local copied = find_copied(live, exports)
  if exports[0] and exports[0].is_module and type(exports[0].object) == "table" then
    warn_of_whole_module(tree, exports[0], warn)
    exports[0] = nil
  end
  for _, capture in ipairs(found.captures) do
    local export = exports[capture.target]
    if export and type(export.object) == "table" then warn_of_fields(tree, capture, export, warn) end
  end
  for _, capture in ipairs(found.captures) do
    if exports[capture.target] and capture.uses.escapes then exports[capture.target].fields = nil end
  end
  for _, node in ipairs(tree.graph:select "name") do
    local export = exports[node]
    local is_service = export and (kinds.is_resource(export.object) and not export.is_module
      or not naming.labels(export.object, "value") and select(4, tree.graph:step(node)) ~= "metatable")
    if is_service then
      warn("module_state", node, "%s cannot be copied, so it goes by name, and the receiver has its own",
        (descriptions.name(tree, node)))
    elseif export and not shares_locals then
      is_called[export.map] = true
      warn_of_code(tree, node, export, copied, function(name) return travelling[name] end, warn)
    end
  end
  local numbers = tree.graph:numbers "prototype"
  for _, prototype in ipairs(not shares_locals and tree.graph:select "prototype" or {}) do
    local closure = live[numbers[prototype] - 1]
    if type(closure) == "function" then warn_of_locals(tree, prototype - 1, closure, is_called, warn) end
  end
end

return module_warnings
