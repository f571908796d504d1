-- What grew and what shrank between two reports or two censuses, by path.

local errors = require "holdall.errors"
local folding = require "holdall.folding"
local live = require "holdall.live"
local live_text = require "holdall.live.text"
local reports = require "holdall.audit.report"
local wording = require "holdall.wording"

local diff = {}

local MOST_ROWS = 15
local EXPLAINED = 0.95 -- a row says nothing new if this much of its change is in one row below it

---@alias holdall.AddWeight fun(path: string, description: string, bytes: integer)

---@param report holdall.Report
---@param add holdall.AddWeight
local function weigh_report(report, add)
  for _, object in ipairs(report.objects) do add(object.path, object.description, object.retained) end
end

---A local's path names the line at which its function stands, and that moves between two censuses.
---@param census holdall.Census
---@param add holdall.AddWeight
local function weigh_census(census, add)
  for _, storage in ipairs(census.storages) do
    local origin = live_text.source(storage)
    if storage.path then
      add(storage.path:gsub("( in .-):%d+", "%1"), origin, storage.bytes)
    else
      add(("(%s, %s)"):format(live_text.STATES[storage.state], origin), "", storage.bytes)
    end
  end
end

---@param weigh fun(source: any, add: holdall.AddWeight)
---@param before any
---@param after any
---@return holdall.Change[]
local function changes_between(weigh, before, after)
  local by_path, changes = {}, {}
  for side, source in pairs { before = before, after = after } do
    weigh(source, function(path, description, bytes)
      local entry = by_path[path] or { path = path, description = description, before = 0, after = 0 }
      if side == "after" and entry.after == 0 then entry.description = description end
      by_path[path], entry[side] = entry, entry[side] + bytes
    end)
  end
  for _, entry in pairs(by_path) do
    entry.change = entry.after - entry.before
    if entry.change ~= 0 then changes[#changes + 1] = entry end
  end
  table.sort(changes, function(left, right)
    if left.change ~= right.change then return left.change > right.change end
    return left.path < right.path
  end)
  return changes
end

---@param bytes integer
---@return string
local function signed(bytes) return (bytes > 0 and "+" or "") .. wording.size(bytes) end

---@param change holdall.Change
---@return "new"|"gone"|"grew"|"shrank"
local function verdict(change)
  return change.before == 0 and "new" or change.after == 0 and "gone" or change.change > 0 and "grew" or "shrank"
end

---Without the root, which the headline covers, and the storages that their tensors' rows cover.
---@param changes holdall.Change[]
---@return holdall.Change[]
local function worth_showing(changes)
  local by_path, kept = {}, {}
  for _, change in ipairs(changes) do by_path[change.path] = change end
  for _, change in ipairs(changes) do
    local tensor = by_path[change.path:match "^(.*) %-> storage$"]
    local is_covered = tensor and tensor.change / change.change >= EXPLAINED
    if not is_covered and change.path ~= "value" then kept[#kept + 1] = change end
  end
  return #kept > 0 and kept or changes
end

---Without the folds that have nearly all of their change in one below them.
---@param folds holdall.Fold<holdall.Change>[]
---@return holdall.Fold<holdall.Change>[]
local function causes(folds)
  local by_path, is_explained, kept = {}, {}, {}
  for _, fold in ipairs(folds) do by_path[fold.path] = by_path[fold.path] or fold end
  for _, fold in ipairs(folds) do
    for step in fold.path:gmatch "()[.%[ ]" do
      local above = by_path[fold.path:sub(1, step - 1)]
      if above and fold.weight / above.weight >= EXPLAINED then is_explained[above] = true end
    end
  end
  for _, fold in ipairs(folds) do kept[#kept + 1] = not is_explained[fold] and fold or nil end
  return kept
end

---@param fold holdall.Fold<holdall.Change>
---@return string
local function word_row(fold)
  local first, count = fold.members[1], #fold.members
  local note = verdict(first)
  if count > 1 then
    note = wording.count(count) .. " " .. note
  elseif first.before > 0 and first.after > 0 then
    note = wording.size(first.before) .. " -> " .. wording.size(first.after)
  end
  local description = first.description == "" and "" or (count > 1 and "; such as " or "; ") .. first.description
  return ("%12s  %s  (%s%s)"):format(signed(fold.weight), fold.path, note, description)
end

---@param result holdall.Diff
---@param rows? integer
---@return string
function diff.render(result, rows)
  local lines = { ("%s -> %s (%s)"):format(wording.size(result.before), wording.size(result.after),
    result.change == 0 and "no change" or signed(result.change)) }
  local folds = causes(folding.fold(worth_showing(result.changes), "change", verdict))
  local shown = math.min(#folds, rows or MOST_ROWS)
  if shown > 0 then lines[2] = "\n      change  path" end
  for index = 1, shown do lines[#lines + 1] = word_row(folds[index]) end
  if #folds > shown then lines[#lines + 1] = "  and " .. wording.count(#folds - shown, "smaller change") end
  return table.concat(lines, "\n")
end

local Diff = { __tostring = function(result) return diff.render(result) end }

---@param value any
---@return string
local function kind_of(value)
  return reports.tree(value) and "report" or live.is_census(value) and "census" or type(value)
end

---@param before holdall.Report|holdall.Census
---@param after holdall.Report|holdall.Census
---@return holdall.Diff
function diff.diff(before, after)
  local kind = kind_of(before)
  local weigh = kind == "report" and weigh_report or kind == "census" and weigh_census
  if not weigh then errors.argument(1, "diff", "report or census expected, got %s", kind) end
  if kind_of(after) ~= kind then errors.argument(2, "diff", "%s expected, got %s", kind, kind_of(after)) end
  ---@cast weigh function
  return setmetatable({
    before = before.bytes,
    after = after.bytes,
    change = after.bytes - before.bytes,
    changes = changes_between(weigh, before, after),
  }, Diff)
end

return diff
