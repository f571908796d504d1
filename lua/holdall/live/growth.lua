-- Which groups of objects grew between two snapshots, and where.

local changes = require "holdall.audit.changes"
local folding = require "holdall.audit.folding"
local groups = require "holdall.live.groups"

-- Compiled code would keep the trees that it saw alive.
require "holdall.interpreted"()

local growth = { INCIDENTAL = "what LuaJIT and holdall keep" }

local FEW, MOST_SAMPLES = 8, 50 -- of a group's new members, whose paths are compared

---@param by_name table<string, holdall.GroupChange>
---@param list holdall.Group[]
---@param sign integer
---@param name string? for all of them
local function add(by_name, list, sign, name)
  for _, group in ipairs(list) do
    local change = by_name[name or group.name] or { name = name or group.name, count = 0, bytes = 0 }
    change.count, change.bytes = change.count + sign * group.count, change.bytes + sign * group.bytes
    by_name[change.name] = change
  end
end

---The groups whose count or bytes differ, the greatest growth first. What is incidental makes one group.
---@param old holdall.LiveTree
---@param new holdall.LiveTree
---@return holdall.GroupChange[] as yet without paths
function growth.of_groups(old, new)
  local by_name, list = {}, {}
  for sign = -1, 1, 2 do
    local tree = sign < 0 and old or new
    add(by_name, tree:groups_of "program", sign)
    add(by_name, tree:groups_of "incidental", sign, growth.INCIDENTAL)
  end
  for _, change in pairs(by_name) do
    if change.count ~= 0 or change.bytes ~= 0 then list[#list + 1] = change end
  end
  table.sort(list, groups.is_larger)
  return list
end

---The path that most of the nodes have, with `[*]` for what varies; or of a few, that of the largest.
---@param tree holdall.LiveTree
---@param nodes holdall.Node[]
---@return string
local function usual_path(tree, nodes)
  local rows = {}
  for index = 1, #nodes, math.ceil(#nodes / MOST_SAMPLES) do
    local node = nodes[index]
    rows[#rows + 1] = { path = tree:path(node), weight = #nodes > FEW and 1 or select(2, tree:node(node)) }
  end
  return folding.fold(rows, "weight", function() return "" end)[1].path
end

---Gives a path to each of the groups that grew and has a member which is new or larger. The others only took in
---objects that were there before, such as a table that lost a key. Both trees must have been weighed.
---@param list holdall.GroupChange[]
---@param old holdall.LiveTree
---@param new holdall.LiveTree
---@return holdall.Change[] summary of the paths that changed, with crowds summed
function growth.find_paths(list, old, new)
  local members, summary = {}, {}
  for _, group in ipairs(list) do members[group.name] = (group.count > 0 or group.bytes > 0) and {} or nil end
  local visitor = changes.collector(old, new, summary, true)
  function visitor.grown(node)
    local group, is_incidental = new.graph:group_of(node)
    local nodes = not is_incidental and members[new.group_names[group]]
    if nodes then nodes[#nodes + 1] = node end
  end
  changes.walk(old, new, visitor)
  for _, group in ipairs(list) do
    local nodes = members[group.name]
    group.path = nodes and nodes[1] and usual_path(new, nodes)
  end
  return summary
end

return growth
