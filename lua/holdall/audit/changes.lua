-- What differs between two reports. Their paths are walked side by side, so that only a path that changed is worded.

local ffi = require "ffi"

-- Compiled code would keep the trees that it saw alive.
require "holdall.interpreted"()

local changes = {}

local NONE = 0 -- the root is nobody's child

---One report's objects, each under the one before it on its path.
---@class holdall.Side
---@field tree holdall.Tree
---@field first_children table<holdall.Node, holdall.Node>
---@field links table<holdall.Node, holdall.Node> to the next sibling; once grouped, to the next that has the same path

---@param tree holdall.Tree
---@return holdall.Side
local function new_side(tree)
  local nodes, size = tree:largest(), 1
  for _, node in ipairs(nodes) do size = math.max(size, node + 1) end
  local first_children, links = ffi.new("uint32_t[?]", size), ffi.new("uint32_t[?]", size)
  for _, node in ipairs(nodes) do
    local parent = tree.graph:step(node)
    if parent then links[node], first_children[parent] = first_children[parent], node end
  end
  return { tree = tree, first_children = first_children, links = links }
end

---Moves a node's children to `groups`, by their last step. A Torch7 object's state, which paths leave out, gives way
---to its own children.
---@param side holdall.Side
---@param parent holdall.Node
---@param groups table<string|number, holdall.Node> the first node that has each step
local function group_children(side, parent, groups)
  local parents = { parent }
  for _, node in ipairs(parents) do
    local child = side.first_children[node]
    while child ~= NONE do
      local sibling, _, _, _, step, key = side.links[child], side.tree.graph:step(child)
      local is_implied
      if type(key) ~= "number" or key ~= key or (step ~= "item" and step ~= "field") then
        key, _, is_implied = side.tree:step(child)
      end
      if is_implied then
        parents[#parents + 1] = child
      else
        side.links[child], groups[key] = groups[key] or NONE, child
      end
      child = sibling
    end
  end
end

local NO_CHILDREN = {}

---Adds up the nodes that have one path.
---@param side holdall.Side
---@param node holdall.Node|false the first of them, if there is any
---@return integer retained
---@return integer own
---@return table<string|number, holdall.Node> children
local function weigh(side, node)
  local bytes, own_bytes, groups = 0, 0, NO_CHILDREN
  while node do
    local _, own, retained = side.tree:node(node)
    bytes, own_bytes = bytes + retained, own_bytes + own
    if side.first_children[node] ~= NONE then
      groups = groups == NO_CHILDREN and {} or groups
      group_children(side, node, groups)
    end
    node = side.links[node] ~= NONE and side.links[node]
  end
  return bytes, own_bytes, groups
end

---@param path string
---@param description string
---@param before integer
---@param after integer
---@return holdall.Change
function changes.new(path, description, before, after)
  return { path = path, description = description, before = before, after = after, change = after - before }
end

---@param pending (holdall.Node|false)[] pairs of an old and a new node
---@param old holdall.Node?
---@param new holdall.Node?
local function push(pending, old, new) pending[#pending + 1], pending[#pending + 2] = old or false, new or false end

---@alias holdall.VisitChange fun(old: holdall.Node|false, new: holdall.Node|false, before: integer, after: integer)

---@param old_tree holdall.Tree
---@param new_tree holdall.Tree
---@param visit_change? holdall.VisitChange for each path whose retained size differs
---@param visit_grown? fun(node: holdall.Node) for each node at a path that is new, of another kind, or larger itself
function changes.walk(old_tree, new_tree, visit_change, visit_grown)
  local sides, pending = { old = new_side(old_tree), new = new_side(new_tree) }, {}
  push(pending, old_tree.root, new_tree.root)
  while #pending > 0 do
    local new = table.remove(pending)
    local old = table.remove(pending)
    local before, old_own, old_children = weigh(sides.old, old)
    local after, new_own, new_children = weigh(sides.new, new)
    if visit_change and before ~= after then visit_change(old, new, before, after) end
    local has_grown = visit_grown and new and (new_own > old_own or old and old_tree:node(old) ~= new_tree:node(new))
    while visit_grown and has_grown and new do
      visit_grown(new)
      new = sides.new.links[new] ~= NONE and sides.new.links[new]
    end
    for key, child in next, new_children do push(pending, old_children[key], child) end
    for key, child in next, old_children do
      if not new_children[key] then push(pending, child, nil) end
    end
  end
end

---@param old_tree holdall.Tree
---@param new_tree holdall.Tree
---@return holdall.Change[] found as yet empty
---@return holdall.VisitChange add for changes.walk
function changes.collector(old_tree, new_tree)
  local found = {}
  return found, function(old, new, before, after)
    local tree, node = new and new_tree or old_tree, new or old --[[@as holdall.Node]]
    found[#found + 1] = changes.new(tree:path(node), tree:describe(node), before, after)
  end
end

return changes
