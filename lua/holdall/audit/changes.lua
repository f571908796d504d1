-- What differs between two reports. Their paths are walked side by side, so that only a path that changed is worded.

local ffi = require "ffi"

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

---Moves a node's children to `groups`, by their last step. Those of a step that paths leave out are moved up too.
---@param side holdall.Side
---@param parent holdall.Node
---@param groups table<string|number, holdall.Node> the first node that has each step
local function group_children(side, parent, groups)
  local parents = { parent }
  for _, node in ipairs(parents) do
    local child = side.first_children[node]
    side.first_children[node] = NONE
    while child ~= NONE do
      local sibling, _, _, _, step, key = side.links[child], side.tree.graph:step(child)
      if type(key) ~= "number" or key ~= key or (step ~= "item" and step ~= "field") then
        local word, _, is_implied = side.tree:step(child)
        key, parents[#parents + 1] = word, is_implied and child or nil
      end
      side.links[child], groups[key], child = groups[key] or NONE, child, sibling
    end
  end
end

local NO_CHILDREN = {}

---Adds up the nodes that have one path.
---@param side holdall.Side
---@param node holdall.Node|false the first of them, if there is any
---@return integer retained
---@return table<string|number, holdall.Node> children
local function weigh(side, node)
  local bytes, groups = 0, NO_CHILDREN
  while node do
    bytes = bytes + side.tree:retained(node)
    if side.first_children[node] ~= NONE then
      groups = groups == NO_CHILDREN and {} or groups
      group_children(side, node, groups)
    end
    node = side.links[node] ~= NONE and side.links[node]
  end
  return bytes, groups
end

---@param old_tree holdall.Tree
---@param new_tree holdall.Tree
---@param add fun(path: string, description: string, before: integer, after: integer) called for each path that differs
function changes.find(old_tree, new_tree, add)
  local old_side, side = new_side(old_tree), new_side(new_tree)
  local old_nodes, new_nodes = { old_tree.root or false }, { new_tree.root or false }
  local function push(old, new) old_nodes[#old_nodes + 1], new_nodes[#new_nodes + 1] = old or false, new or false end
  while #old_nodes > 0 do
    local old, new = table.remove(old_nodes), table.remove(new_nodes)
    local before, old_children = weigh(old_side, old)
    local after, new_children = weigh(side, new)
    if before ~= after then
      local tree = new and new_tree or old_tree
      add(tree:path(new or old), tree:describe(new or old), before, after)
    end
    for key, child in next, new_children do push(old_children[key], child) end
    for key, child in next, old_children do
      if not new_children[key] then push(child, nil) end
    end
  end
end

return changes
