-- The part of a dominator tree that a page shows. What is left out stays in its dominator, as one folded box.

local nodes = {}

local MOST_NODES = 10000
local FAIR_SHARE = 100 -- children of each node, when not all fit

---@class holdall.PageNode
---@field parent integer? counted from 0, and before its children
---@field label string
---@field path string
---@field kind holdall.ObjectKind
---@field description string
---@field self integer
---@field retained integer
---@field children integer with those that are left out

---The largest objects, then the top of every branch, so that one huge list does not hide all else, then more.
---@param tree holdall.Tree
---@return integer[] chosen each after its dominator
local function choose(tree)
  local chosen, is_chosen = { tree.root }, { [tree.root] = true }
  local function add(node)
    local missing = {}
    while not is_chosen[node] do
      missing[#missing + 1], is_chosen[node], node = node, true, select(4, tree:node(node))
    end
    for index = #missing, 1, -1 do chosen[#chosen + 1] = missing[index] end
  end
  local largest = tree:largest(MOST_NODES)
  for index = 1, math.min(#largest, MOST_NODES / 2) do add(largest[index]) end
  local queue = { tree.root }
  for _, node in ipairs(queue) do
    for _, child in ipairs((tree:children(node, FAIR_SHARE))) do
      if #chosen >= MOST_NODES then return chosen end
      add(child)
      queue[#queue + 1] = child
    end
  end
  for _, node in ipairs(largest) do
    if #chosen < MOST_NODES then add(node) end
  end
  return chosen
end

---@param tree holdall.Tree
---@return holdall.PageNode[]? nodes nil if the value holds no object
function nodes.choose(tree)
  if not tree.root then return nil end
  local page, positions = {}, {}
  for index, node in ipairs(choose(tree)) do
    local kind, self, retained, dominator = tree:node(node)
    local first, others = tree:children(node, 1)
    local path = tree:path(node)
    positions[node] = index - 1
    page[index] = {
      parent = dominator and positions[dominator],
      label = dominator and tree:label(node) or path,
      path = path,
      kind = kind,
      description = tree:describe(node),
      self = self,
      retained = retained,
      children = #first + others,
    }
  end
  return page
end

return nodes
