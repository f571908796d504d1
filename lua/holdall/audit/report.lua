-- The report that an audit returns, and the way from one to its tree.

local lazy = require "holdall.lazy"

local Report = {}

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
---@return string
function Report:json()
  check_report(self, "json")
  return lazy("holdall.audit.json").render(self)
end

---The whole report as one self-contained page.
---@return string
function Report:html()
  check_report(self, "html")
  return lazy("holdall.audit.html").render(self)
end

local metatable = {}

function metatable.__index(report, key)
  if key ~= "objects" then return Report[key] end
  report.objects = trees[report]:objects()
  return report.objects
end

function metatable.__tostring(report) return lazy("holdall.audit.text").render(report) end

---@param fields table
---@param tree holdall.Tree
---@return holdall.Report
function reports.new(fields, tree)
  trees[fields] = tree
  return setmetatable(fields, metatable)
end

return reports
