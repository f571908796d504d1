-- The report that an audit returns, and the way from one to its tree.

local lazy = require "holdall.lazy"

local reports = {}

---@type table<holdall.Report, holdall.Tree>
local trees = setmetatable({}, { __mode = "k" })

---The dominator tree of a report; nil for any other value.
---@param report any
---@return holdall.Tree?
function reports.tree(report) return trees[report] end

---@param report any
---@param method string
local function check_report(report, method)
  if not trees[report] then require("holdall.errors").argument(1, method, "report expected, got %s", type(report)) end
end

---The whole report as a JSON object.
---@param report holdall.Report
---@return string
function reports.json(report)
  check_report(report, "json")
  return lazy("holdall.audit.json").render(report)
end

---The whole report as one self-contained page.
---@param report holdall.Report
---@return string
function reports.html(report)
  check_report(report, "html")
  return lazy("holdall.audit.html").render(report)
end

---The metatable of reports, or of snapshots.
---@param methods table<string, function>
---@param render fun(report: any): string
---@return table
function reports.new_metatable(methods, render)
  local function index(report, key)
    local method = methods[key]
    if key ~= "objects" then return method end
    report.objects = trees[report]:objects()
    return report.objects
  end
  return { __index = index, __tostring = render, is_holdall_report = true }
end

local Report = reports.new_metatable({ json = reports.json, html = reports.html }, function(report)
  return lazy("holdall.audit.text").render(report)
end)

---@param fields table
---@param tree holdall.Tree
---@param metatable? table
---@return holdall.Report
function reports.new(fields, tree, metatable)
  trees[fields] = tree
  return setmetatable(fields, metatable or Report)
end

return reports
