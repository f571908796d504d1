-- Finds what will surprise the sender: weight that came along unasked, and state that will not come along.

local descriptions = require "holdall.graph.descriptions"
local module_warnings = require "holdall.audit.module_warnings"
local phrases = require "holdall.audit.phrases"
local variables = require "holdall.audit.variables"
local wording = require "holdall.wording"

local warnings = {}

local WORTH_A_WARNING = 64 * 1024
local SMALL_VIEW = 0.1 -- of its storage
local MOST_TABLES = 100 -- examined, heaviest first: each takes a search of the graph
local TDS_WRITERS = { insert = true, remove = true, resize = true, sort = true }

local listing, sorted_keys, subject = phrases.listing, phrases.sorted_keys, phrases.subject

---@alias holdall.Warn fun(kind: string, node: holdall.Node, format: string, ...: any)

---The large tables that only functions' variables hold, and of which they only read constant fields, heaviest first.
---@param tree holdall.Tree
---@param captures holdall.Capture[]
---@return { capture: holdall.Capture, fields: table<string, true> }[]
local function narrowly_read_tables(tree, captures)
  local by_target, tables = {}, {}
  for _, capture in ipairs(captures) do
    local target, uses = capture.target, capture.uses
    if tree:node(target) == "table" and not select(4, tree.graph:table(target)) then
      local entry = by_target[target] or { capture = capture, fields = {} }
      by_target[target] = entry
      entry.is_needed = entry.is_needed or uses.escapes or uses.is_changed or uses.is_assigned
      for field in pairs(uses.fields) do entry.fields[field] = true end
    end
  end
  for _, entry in pairs(by_target) do
    if not entry.is_needed then tables[#tables + 1] = entry end
  end
  table.sort(tables, function(a, b) return tree:is_heavier(a.capture.target, b.capture.target) end)
  return tables
end

---The bytes of a table that reading these fields does not need. A field that it lacks may come from its metatable.
---@param tree holdall.Tree
---@param target holdall.Node
---@param names string[]
---@return integer
local function unneeded_bytes(tree, target, names)
  local fields, starts = tree:fields(target), {}
  for _, name in ipairs(names) do
    if not fields[name] and select(3, tree.graph:table(target)) then return 0 end
    if type(fields[name]) == "number" then starts[#starts + 1] = fields[name] end
  end
  return tree:retained(target) - tree.graph:reach(starts, target)
end

---@param tree holdall.Tree
---@param captures holdall.Capture[]
---@param warn holdall.Warn
local function warn_of_captured_tables(tree, captures, warn)
  local tables = narrowly_read_tables(tree, captures)
  for i = 1, math.min(#tables, MOST_TABLES) do
    local capture, names = tables[i].capture, sorted_keys(tables[i].fields)
    local unneeded = unneeded_bytes(tree, capture.target, names)
    if #names > 0 and unneeded >= WORTH_A_WARNING and unneeded > tree:retained(capture.target) / 2 then
      local name, heaviest = tree:variable_name(capture.holder, capture.variable), tree:children(capture.target, 1)[1]
      local is_one_field = heaviest and tree:retained(heaviest) > 0.9 * unneeded
        and tree.graph:step(heaviest) == capture.target
      warn("captured_table", capture.target, "only %s %s read, but %s (%s) comes along; copy %s outside the function",
        listing(names, name), #names == 1 and "is" or "are",
        is_one_field and name .. tree:step(heaviest) or "all of " .. name, wording.size(unneeded),
        #names == 1 and listing(names, name) .. " to a local" or "the fields that are read to locals")
    end
  end
end

---@param tree holdall.Tree
---@param warn holdall.Warn
local function warn_of_small_views(tree, warn)
  for _, storage in ipairs(tree.graph:select "storage") do
    local views, viewed, whole = tree.graph:storage(storage)
    if whole - viewed >= WORTH_A_WARNING and viewed <= SMALL_VIEW * whole then
      local subjects = views == 1 and "a view" or wording.count(views, "view")
      warn("small_view", tree.graph:step(storage) or storage, "%s of %s %s a storage of %s alive%s; clone %s",
        subjects, wording.size(viewed), views == 1 and "keeps" or "keep", wording.size(whole),
        tree:retained(storage) < whole and ", also in a receiver that shares it" or ", and all of it is written",
        views == 1 and "it" or "them")
    end
  end
end

---@param tree holdall.Tree
---@param captures holdall.Capture[]
---@param warn holdall.Warn
local function warn_of_shared_writes(tree, captures, warn)
  for _, capture in ipairs(captures) do
    local class = tree:node(capture.target) == "object" and descriptions.class(tree, capture.target)
    local is_written = capture.uses.is_changed
    for field in pairs(capture.uses.fields) do is_written = is_written or TDS_WRITERS[field] end
    if is_written and (class == "tds.Hash" or class == "tds.Vec") then
      warn("shared_write", capture.holder, "%s writes to %s, a %s that threads share and that has no lock; return the "
        .. "values instead, or hold a mutex", subject(tree, capture.holder),
        tree:variable_name(capture.holder, capture.variable), class)
    end
  end
end

---How a function reads globals through a variable that holds `_G` or `getfenv`, if it does.
---@param name string?
---@param uses holdall.Variable
---@return string?
local function hidden_reads(name, uses)
  if name == "getfenv" and uses.is_read then return "globals through getfenv" end
  if name ~= "_G" then return nil end
  if uses.escapes and uses.is_read then return "globals through _G[name]" end
  local names = {}
  for field in pairs(uses.fields) do names[field] = not variables.is_standard(field) or nil end
  return next(names) and listing(sorted_keys(names), "_G") or nil
end

---The globals that a function finds only by falling back on `_G`.
---@param tree holdall.Tree
---@param sandbox holdall.Sandbox
---@return string?
local function fallback_reads(tree, sandbox)
  local tables, falls_back = variables.lookup_chain(tree, sandbox.environment)
  local code, names = tree:code(sandbox.holder), {}
  for _, name in ipairs(falls_back and variables.globals_read(code) or {}) do
    local is_provided = code.variables[name].is_assigned or variables.look_up(tree, tables, name)
    if not is_provided and not variables.is_standard(name) then names[#names + 1] = name end
  end
  return names[1] and listing(names) .. " through an environment that falls back on _G"
end

---@param tree holdall.Tree
---@param found holdall.Variables
---@param warn holdall.Warn
local function warn_of_hidden_globals(tree, found, warn)
  local function report(holder, reads)
    if not reads then return end
    warn("hidden_globals", holder, "%s reads %s; what is read that way does not travel, so use an upvalue, %s",
      subject(tree, holder), reads, "or set it at the receiver")
  end
  for _, prototype in ipairs(tree.graph:select "prototype") do
    for _, name in ipairs { "_G", "getfenv" } do
      local uses = tree.codes[prototype].variables[name]
      report(prototype - 1, uses and hidden_reads(name, uses))
    end
  end
  for _, capture in ipairs(found.captures) do
    local name = variables.global_name(tree, capture.target)
    if name ~= capture.variable then report(capture.holder, hidden_reads(name, capture.uses)) end
  end
  for _, sandbox in ipairs(found.sandboxes) do report(sandbox.holder, fallback_reads(tree, sandbox)) end
end

---@param tree holdall.Tree
---@param live table<integer, any>
---@param warn holdall.Warn
local function warn_of_stand_ins(tree, live, warn)
  local unloadable = package.loaded["holdall.formats.unloadable"]
  if not unloadable then return end
  local numbers = tree.graph:numbers "function"
  for _, node in ipairs(tree.graph:select "function") do
    local reason = live[numbers[node]] and unloadable.reason(live[numbers[node]])
    if reason then warn("stand_in", node, "%s", wording.printable(reason:match "^holdall: [%l_]+: (.*)" or reason)) end
  end
end

---@param tree holdall.Tree
---@param found holdall.Variables
---@param live table<integer, any>
---@param is_same_program boolean with `code = "receiver"`
---@return holdall.AuditWarning[]
function warnings.find(tree, found, live, is_same_program)
  local list, seen = {}, {}
  local function warn(kind, node, format, ...)
    local path, message = tree:path(node), format:format(...)
    if not seen[path .. message] then list[#list + 1] = { kind = kind, path = path, message = message } end
    seen[path .. message] = true
  end
  warn_of_captured_tables(tree, found.captures, warn)
  warn_of_small_views(tree, warn)
  module_warnings.find(tree, found, live, warn, is_same_program)
  warn_of_shared_writes(tree, found.captures, warn)
  warn_of_hidden_globals(tree, found, warn)
  warn_of_stand_ins(tree, live, warn)
  return list
end

return warnings
