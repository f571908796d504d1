-- The report that holdall.snapshot returns.

local LiveTree = require "holdall.live.tree"
local errors = require "holdall.errors"
local growth = require "holdall.live.growth"
local lazy = require "holdall.lazy"
local reports = require "holdall.audit.report"
local storages = require "holdall.live.storages"
local text = require "holdall.audit.text"
local wording = require "holdall.wording"

local snapshots = {}

local MOST_GROUPS, LEAST_GROUP_SHARE = 6, 0.01
local MOST_WARNINGS = 2

local Snapshot = { json = reports.json, html = reports.html }

---@param path string
function Snapshot:write_heapsnapshot(path)
  local tree = reports.tree(self)
  if not (tree and tree.is_live) then
    errors.argument(1, "write_heapsnapshot", "snapshot expected, got %s", type(self))
  end
  errors.check_type(path, "string", 1, "write_heapsnapshot")
  lazy("holdall.live.heapsnapshot").write(tree, path)
end

---@param snapshot holdall.Snapshot
---@return string
local function render(snapshot)
  local page, tree, rows = text.new_page(), reports.tree(snapshot) --[[@as holdall.LiveTree]], {}
  local headline = page.paint("bold", wording.size(snapshot.bytes)) .. " in " .. wording.count(snapshot.count, "object")
  if snapshot.storage_bytes > 0 then
    headline = ("%s: %s in Lua's heap, and %s in storages"):format(headline, wording.size(snapshot.lua_bytes),
      wording.size(snapshot.storage_bytes))
  end
  if not tree.is_exact then headline = headline .. " (estimates, without code)" end
  for index, group in ipairs(snapshot.groups) do
    if index > MOST_GROUPS or group.bytes < LEAST_GROUP_SHARE * snapshot.bytes then break end
    local description = wording.count(group.count, "object")
    rows[index] = { retained = group.bytes, label = group.name, description = description, rows = {} }
  end
  local notes = text.warning_lines(snapshot, page, { items = MOST_WARNINGS, lines = math.huge })
  return text.compose(snapshot, page, { headline = headline, totals = rows, title = "group", notes = notes })
end

local metatable = reports.new_metatable(Snapshot, render)

---What holdall.diff compares of two snapshots.
---@param before holdall.Snapshot
---@param after holdall.Snapshot
---@return holdall.Change[] summary
---@return holdall.GroupChange[]
function metatable.compare(before, after)
  local old, new = reports.tree(before) --[[@as holdall.LiveTree]], reports.tree(after) --[[@as holdall.LiveTree]]
  local groups = growth.of_groups(old, new)
  return growth.find_paths(groups, old, new), groups
end

---@param tree holdall.LiveTree
---@return holdall.AuditWarning[]
local function list_warnings(tree)
  local warnings = {}
  for _, found in ipairs(tree.is_exact and tree.graph:storages() or {}) do
    local holder = found.has_surplus and tree.graph:step(found.node)
    if holder then
      local message = ("its storage (%s) has %s"):format(wording.size(found.bytes), storages.SURPLUS)
      warnings[#warnings + 1] = { kind = "outside", path = tree:path(holder), message = message }
    end
  end
  return warnings
end

---@param heap holdall.Heap
---@return holdall.Snapshot
function snapshots.new(heap)
  heap.graph:weigh()
  local tree, bytes, storage_bytes, count = LiveTree.of(heap), heap.graph:totals()
  return reports.new({
    bytes = bytes, lua_bytes = bytes - storage_bytes, storage_bytes = storage_bytes, count = count,
    groups = tree.groups, warnings = list_warnings(tree),
  }, tree, metatable) --[[@as holdall.Snapshot]]
end

return snapshots
