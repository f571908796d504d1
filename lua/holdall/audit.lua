-- holdall.audit and holdall.audit_file: what a value weighs, and why. Both read the bytes that the encoder wrote, so
-- the sizes are the encoder's own. docs/audit.md is the reference.

local Paths = require "holdall.graph.paths"
local Tree = require "holdall.audit.tree"
local advice = require "holdall.audit.advice"
local blockers = require "holdall.graph.blockers"
local core = require "holdall.core"
local descriptions = require "holdall.graph.descriptions"
local errors = require "holdall.errors"
local lazy = require "holdall.lazy"
local reports = require "holdall.audit.report"
local variables = require "holdall.audit.variables"
local warnings = require "holdall.audit.warnings"
local wording = require "holdall.wording"

local audit = {}

local WORTH_SHRINKING = 64 * 1024

---@param tree holdall.Tree
---@return holdall.AuditBlocker[]
local function list_blockers(tree)
  local list = {}
  for i, node in ipairs(blockers.find(tree)) do
    local what, remedy = blockers.explain(tree, node)
    list[i] = { path = tree:path(node), reason = what .. "; " .. remedy, source = tree:holder_source(node) }
  end
  return list
end

---@param tree holdall.Tree
---@return holdall.AuditName[]
local function list_names(tree)
  local list = {}
  for i, node in ipairs(tree.graph:select "name") do
    local name, form = descriptions.name(tree, node)
    list[i] = { name = name, kind = form, path = tree:path(node) }
  end
  table.sort(list, function(a, b) return a.name < b.name or (a.name == b.name and a.path < b.path) end)
  return list
end

---@param tree holdall.Tree
---@return holdall.AuditField[]
local function list_fields(tree)
  local list = {}
  for _, field in ipairs(tree:heavy_fields()) do
    if field.count > 1 then
      list[#list + 1] = { name = wording.printable(field.name), count = field.count, bytes = field.bytes }
    end
  end
  return list
end

---Releases the message, so that the report keeps no storage alive.
---@param message any
---@param live table<integer, any>
---@param options { compact: boolean?, max_bytes: number?, code: string?, is_stored: boolean? }
---@param advise fun(tree: holdall.Tree, storage_bytes: integer): string[]
---@return holdall.Report
local function report_on(message, live, options, advise)
  local paths = Paths.new(message, { compact = options.compact, live = live, is_stored = options.is_stored })
  local tree = Tree.from_paths(paths)
  message:release()
  local bytes, storage_bytes, count = tree.graph:totals()
  local found = variables.find(tree)
  for _, global in ipairs(found.globals) do global.name = wording.printable(global.name) end
  local is_large = bytes > math.min(options.max_bytes or math.huge, WORTH_SHRINKING)
  return reports.new({
    bytes = bytes,
    storage_bytes = storage_bytes,
    overhead = bytes - (tree.root and tree:retained(tree.root) or 0),
    count = count,
    max_bytes = options.max_bytes,
    by_field = list_fields(tree),
    blockers = list_blockers(tree),
    globals = found.globals,
    by_name = list_names(tree),
    warnings = warnings.find(tree, found, live, options.code == "receiver"),
    advice = is_large and advise(tree, storage_bytes) or {},
  }, tree)
end

---The encoder knows the options, but would name its own function in the error.
---@param options any
local function check_options(options)
  local ok, fault = pcall(core.survey, nil, options)
  if not ok then errors.raise_as(fault, "audit") end
end

---@param value any
---@param options? table those of `holdall.encode`
---@return holdall.Report
function audit.audit(value, options)
  if options ~= nil then check_options(options) end
  local message, live = core.survey(value, options)
  return report_on(message, live, options or {}, advice.ways)
end

---@param path string
---@return holdall.Report
function audit.audit_file(path)
  local files = lazy "holdall.files"
  local file = files.inspect(path, "audit_file")
  local options, message, live = { compact = false }, file.message, {}
  local repairs = {}
  if not message then
    message, live = core.survey(files.load_for_audit(path, repairs), options)
  end
  options.is_stored = file.message ~= nil
  local report = report_on(message, live, options, advice.ways_for_file)
  report.file_bytes, reports.tree(report).title = file.size, path
  for _, warning in ipairs(repairs) do table.insert(report.warnings, warning) end
  return report
end

return audit
