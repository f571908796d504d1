-- What differs between two reports. Their paths are walked side by side, so that only a path that changed is worded.

local ffi = require "ffi"

-- Compiled code would keep the trees that it saw alive.
require "holdall.interpreted"()

local changes = {}

local NONE = 0 -- the root is nobody's child
local LEAST_CROWD = 1000
local CROWD_STEPS = { number = "[*]", string = ".*" }
local SPACE = (" "):byte() -- with which a step starts that is no indexing

---One report's objects, each under the one before it on its path.
---@class holdall.Side
---@field tree holdall.Tree
---@field first_children table<holdall.Node, holdall.Node>
---@field links table<holdall.Node, holdall.Node> to the next sibling; once grouped, to the next that has the same path

---@param tree holdall.Tree
---@return holdall.Side
local function side_of(tree)
  local nodes, size = tree.is_live and tree.graph:select() or tree:largest(), 1
  for _, node in ipairs(nodes) do size = node < size and size or node + 1 end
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
---@return integer count
local function group_children(side, parent, groups)
  local parents, count = { parent }, 0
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
        side.links[child], groups[key], count = groups[key] or NONE, child, count + 1
      end
      child = sibling
    end
  end
  return count
end

local NO_CHILDREN = {}

---Adds up the nodes that have one path.
---@param side holdall.Side
---@param node holdall.Node|false the first of them, if there is any
---@return integer retained
---@return integer own
---@return table<string|number, holdall.Node> children
---@return integer child_count
local function weigh(side, node)
  local bytes, own_bytes, groups, count = 0, 0, NO_CHILDREN, 0
  while node do
    local _, own, retained = side.tree:node(node)
    bytes, own_bytes = bytes + retained, own_bytes + own
    if side.first_children[node] ~= NONE then
      groups = groups == NO_CHILDREN and {} or groups
      count = count + group_children(side, node, groups)
    end
    node = side.links[node] ~= NONE and side.links[node]
  end
  return bytes, own_bytes, groups, count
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

---@class holdall.ChangeVisitor
---For each path whose retained size differs.
---@field changed? fun(old: holdall.Node|false, new: holdall.Node|false, before: integer, after: integer)
---For each node at a path that is new, of another kind, or larger itself.
---@field grown? fun(node: holdall.Node)
---For many small siblings that one side lacks, in place of `changed` for them and all below them.
---@field crowd? fun(tree: holdall.Tree, parent: holdall.Node, members: holdall.Node[], bytes: integer, step: string)

---Visits the nodes that have one path, and all below them.
---@param side holdall.Side
---@param first holdall.Node
---@param visit fun(node: holdall.Node)
---@param stack holdall.Node[] empty
local function visit_below(side, first, visit, stack)
  stack[1] = first
  local top, links, first_children = 1, side.links, side.first_children
  while top > 0 do
    local node = stack[top]
    visit(node)
    if links[node] ~= NONE then stack[top] = links[node] else top = top - 1 end
    if first_children[node] ~= NONE then top, stack[top + 1] = top + 1, first_children[node] end
  end
end

---Takes the crowds out of `children`: one of items, and one of fields.
---@param side holdall.Side
---@param parent holdall.Node
---@param children table<string|number, holdall.Node>
---@param others table<string|number, holdall.Node> the children on the other side
---@param visitor holdall.ChangeVisitor
---@param grown? fun(node: holdall.Node)
local function take_crowds(side, parent, children, others, visitor, grown)
  for key_type, step in next, CROWD_STEPS do
    local keys, sizes, total = {}, {}, 0
    for key, child in next, children do
      if type(key) == key_type and not others[key] and (key_type == "number" or key:byte() ~= SPACE) then
        keys[#keys + 1], sizes[#keys + 1] = key, side.tree:retained(child)
        total = total + sizes[#keys]
      end
    end
    local members, bytes, stack = {}, 0, {}
    for index, key in ipairs(#keys >= LEAST_CROWD and keys or {}) do
      if sizes[index] <= total / 100 and side.links[children[key]] == NONE then
        if grown then visit_below(side, children[key], grown, stack) end
        members[#members + 1], bytes, children[key] = children[key], bytes + sizes[index], nil
      end
    end
    if members[1] then visitor.crowd(side.tree, parent, members, bytes, step) end
  end
end

---@param old_tree holdall.Tree
---@param new_tree holdall.Tree
---@param visitor holdall.ChangeVisitor
function changes.walk(old_tree, new_tree, visitor)
  local old_side, new_side, pending = side_of(old_tree), side_of(new_tree), {}
  push(pending, old_tree.root, new_tree.root)
  while #pending > 0 do
    local new = table.remove(pending)
    local old = table.remove(pending)
    local before, old_own, old_children, old_count = weigh(old_side, old)
    local after, new_own, new_children, new_count = weigh(new_side, new)
    if visitor.changed and before ~= after then visitor.changed(old, new, before, after) end
    if visitor.crowd and math.max(old_count, new_count) >= LEAST_CROWD then
      take_crowds(new_side, new, new_children, old_children, visitor, visitor.grown)
      take_crowds(old_side, old, old_children, new_children, visitor)
    end
    local has_grown = visitor.grown and new and (new_own > old_own or old and old_tree:node(old) ~= new_tree:node(new))
    while has_grown and new do
      visitor.grown(new)
      new = new_side.links[new] ~= NONE and new_side.links[new]
    end
    for key, child in next, new_children do push(pending, old_children[key], child) end
    for key, child in next, old_children do
      if not new_children[key] then push(pending, child, nil) end
    end
  end
end

---A visitor that adds to `found`.
---@param old_tree holdall.Tree
---@param new_tree holdall.Tree
---@param found holdall.Change[]
---@param sums_crowds? boolean true makes one change of each, which also has a `count`
---@return holdall.ChangeVisitor
function changes.collector(old_tree, new_tree, found, sums_crowds)
  local function changed(old, new, before, after)
    local tree, node = new and new_tree or old_tree, new or old --[[@as holdall.Node]]
    found[#found + 1] = changes.new(tree:path(node), tree:describe(node), before, after)
  end
  local function crowd(tree, parent, members, bytes, step)
    local stem, place = tree:path(parent):match "^(.-)( in [^ ]+:%d+)$"
    local is_new = tree == new_tree
    local change = changes.new((stem or tree:path(parent)) .. step .. (place or ""), tree:describe(members[1]),
      is_new and 0 or bytes, is_new and bytes or 0) --[[@as table]]
    found[#found + 1], change.count = change, #members
  end
  return { changed = changed, crowd = sums_crowds and crowd or nil }
end

---Every path whose size differs, in no order.
---@param old_tree holdall.Tree
---@param new_tree holdall.Tree
---@return holdall.Change[]
function changes.between(old_tree, new_tree)
  local found = {}
  changes.walk(old_tree, new_tree, changes.collector(old_tree, new_tree, found))
  return found
end

return changes
