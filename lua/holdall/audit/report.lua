-- The report that an audit returns, and the way from one to its tree.

local lazy = require "holdall.lazy"

---@alias holdall.ObjectKind
---| "table"
---| "function"
---| "string"
---| "tensor"
---| "storage"
---| "cdata"
---| "object" # built by hooks, or a Torch7 object
---| "name" # what goes by name
---| "blocker"

---@class holdall.AuditObject
---@field path string
---@field kind holdall.ObjectKind
---@field description string such as "function, train.lua:31" or "tensor float64[60000x784]"
---@field self integer the bytes that it takes itself
---@field retained integer with those of all that only it keeps reachable

---@class holdall.AuditBlocker
---@field path string
---@field reason string what it is, and what to do
---@field source string? the file and line of the function that holds it

---@class holdall.AuditGlobal
---@field name string
---@field read boolean
---@field written boolean
---@field travels boolean

---@class holdall.AuditName
---@field name string
---@field kind "module"|"registered"|"torch class"
---@field path string

---@class holdall.AuditWarning
---@field kind "captured_table"|"small_view"|"module_state"|"hidden_globals"|"stand_in"
---@field path string
---@field message string

---@class holdall.Report
---@field bytes integer exactly `#holdall.encode(value, options)`
---@field storage_bytes integer the part of `bytes` that sharing would not copy
---@field overhead integer the part of `bytes` that is in no object
---@field count integer `#objects`, without building them
---@field max_bytes number? the option, if it was given
---@field file_bytes integer? the size of the file, from `audit_file`
---@field objects holdall.AuditObject[] by `retained`, largest first; built on first use
---@field blockers holdall.AuditBlocker[]
---@field globals holdall.AuditGlobal[] by name
---@field by_name holdall.AuditName[] by name
---@field warnings holdall.AuditWarning[]
---@field advice string[] ways to make it smaller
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
  return lazy("holdall.html").render(self)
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
