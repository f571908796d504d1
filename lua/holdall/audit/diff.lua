-- What grew and what shrank between two reports, snapshots or censuses, by path.

local diff_text = require "holdall.audit.diff_text"
local errors = require "holdall.errors"
local report_changes = require "holdall.audit.changes"
local reports = require "holdall.audit.report"

local diff = {}

---What a diff has beside its fields.
---@class holdall.DiffBasis
---@field lua_heaps? integer[] the size of Lua's heap in two censuses
---@field snapshots? holdall.Snapshot[] until all their changes have been listed
---@field summary? holdall.Change[] of those, for the text

---@type table<holdall.Diff, holdall.DiffBasis>
local bases = setmetatable({}, { __mode = "k" })

---@param before holdall.Report|holdall.Snapshot
---@param after holdall.Report|holdall.Snapshot
---@return holdall.Change[]
local function compare_trees(before, after)
  return report_changes.between(assert(reports.tree(before)), assert(reports.tree(after)))
end

---@param before any a census
---@param after any
---@return holdall.Change[]
local function compare_censuses(before, after)
  local old, old_descriptions = getmetatable(before).by_path(before)
  local new, descriptions = getmetatable(after).by_path(after)
  for path, description in pairs(old_descriptions) do descriptions[path] = descriptions[path] or description end
  local found = {}
  for path, description in pairs(descriptions) do
    local change = report_changes.new(path, description, old[path] or 0, new[path] or 0)
    if change.change ~= 0 then found[#found + 1] = change end
  end
  return found
end

---The greatest growth first.
---@param changes holdall.Change[]
---@return holdall.Change[]
local function sorted(changes)
  table.sort(changes, function(left, right)
    if left.change ~= right.change then return left.change > right.change end
    return left.path < right.path
  end)
  return changes
end

---@param result holdall.Diff
---@param rows? integer
---@return string
function diff.render(result, rows) return diff_text.render(result, bases[result], rows) end

local Diff = { __tostring = function(result) return diff.render(result) end, is_holdall_report = true }

---Two heaps may differ in a million paths, so those are worded only when they are asked for.
function Diff.__index(result, key)
  local basis = key == "changes" and bases[result]
  if not (basis and basis.snapshots) then return nil end
  result.changes, basis.snapshots = sorted(compare_trees(unpack(basis.snapshots))), nil
  return result.changes
end

---@param value any
---@return string
local function kind_of(value)
  local tree = reports.tree(value)
  if tree then return tree.is_live and "snapshot" or "report" end
  return rawget(debug.getmetatable(value) or {}, "by_path") and "census" or type(value)
end

---@param before holdall.Report|holdall.Snapshot|holdall.Census
---@param after holdall.Report|holdall.Snapshot|holdall.Census
---@return holdall.Diff
function diff.diff(before, after)
  local kind = kind_of(before)
  if kind ~= "report" and kind ~= "snapshot" and kind ~= "census" then
    errors.argument(1, "diff", "report, snapshot or census expected, got %s", kind)
  end
  if kind_of(after) ~= kind then errors.argument(2, "diff", "%s expected, got %s", kind, kind_of(after)) end
  local result, basis = { before = before.bytes, after = after.bytes, change = after.bytes - before.bytes }, {}
  if kind == "snapshot" then
    basis.summary, result.groups = getmetatable(before).compare(before, after)
    basis.snapshots, basis.summary = { before, after }, sorted(basis.summary)
  elseif kind == "census" then
    result.changes, basis.lua_heaps = sorted(compare_censuses(before, after)), { before.lua_bytes, after.lua_bytes }
  else
    result.changes = sorted(compare_trees(before --[[@as holdall.Report]], after --[[@as holdall.Report]]))
  end
  bases[result] = basis
  return setmetatable(result, Diff)
end

return diff
