-- The part of a dominator tree that a page shows. What is left out stays in its dominator, as one folded box, and the
-- search still finds a field of every name.

local steps = require "holdall.steps"

-- Compiled code would keep the trees that it saw alive.
require "holdall.interpreted"()

local nodes = {}

local MOST_NODES, MOST_VIEWS = 10000, 2000
local FAIR_SHARE = 100 -- children of each node, when not all fit
local MOST_OPENED, OPENED_SHARE = 200, 10 -- the largest nodes, and the children of each that come before that

---@class holdall.PageNode
---@field parent integer? counted from 0, and before its children
---@field label string
---@field path string
---@field kind holdall.ObjectKind
---@field description string
---@field self integer
---@field retained integer
---@field children integer with those that are left out
---@field viewed integer? of a tensor
---@field storage integer? of a tensor that shares it
---@field views integer? of a storage that is shared

---Fields of one table that are no nodes of the page. Each is its path's end, a description's index, and two sizes.
---@class holdall.PageFields
---@field path string
---@field parent integer the nearest node of the page above them
---@field rows any[]

---@param tree holdall.Tree
---@param node holdall.Node
---@return holdall.Node[] views none unless it is a storage that is shared
local function shared_views(tree, node)
  local views = tree:node(node) == "storage" and tree:views(node) or {}
  return #views > 1 and views or {}
end

---The largest objects and their views, then the top of every branch, so that one huge list does not hide all else,
---then more.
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
  local function add_all(list, limit)
    for _, node in ipairs(list) do
      if #chosen < limit then add(node) end
    end
  end
  local largest = tree:largest(MOST_NODES)
  add_all(largest, MOST_NODES / 2)
  for index = 1, math.min(#largest, MOST_NODES / 2) do
    add_all(shared_views(tree, largest[index]), MOST_NODES / 2 + MOST_VIEWS)
    if index <= MOST_OPENED then add_all(tree:children(largest[index], OPENED_SHARE), MOST_NODES) end
  end
  local queue = { tree.root }
  for _, node in ipairs(queue) do
    if #chosen >= MOST_NODES then break end
    local children = tree:children(node, FAIR_SHARE)
    add_all(children, MOST_NODES)
    table.move(children, 1, #children, #queue + 1, queue)
  end
  add_all(largest, MOST_NODES)
  return chosen
end

---Numbers the second and later things that read the same: `[<table>]`, `[<table>]#2`.
---@param uses table<string, integer>
---@param word string
---@param scope? any
---@return string
local function numbered(uses, word, scope)
  local key = scope and scope .. " " .. word or word
  uses[key] = (uses[key] or 0) + 1
  return uses[key] > 1 and word .. "#" .. uses[key] or word
end

---The same tree, in which no two steps from one object read the same, as those under keys that are objects would.
---@param tree holdall.Tree
---@return holdall.Tree
local function with_distinct_steps(tree)
  local words, uses, distinct = {}, {}, setmetatable({}, { __index = tree })
  function distinct.step(_, node)
    local word, parent, is_implied, place = tree:step(node)
    words[node] = words[node] or numbered(uses, word == "" and steps.arrow "constant" or word, parent)
    return words[node], parent, is_implied, place
  end
  return distinct --[[@as holdall.Tree]]
end

---@param tree holdall.Tree
---@param positions table<holdall.Node, integer> of the page's nodes
---@param uses table<string, integer> of paths
---@return holdall.PageFields[] fields
---@return string[] descriptions
local function list_fields(tree, positions, uses)
  local tables, by_holder, descriptions, places, above = {}, {}, {}, {}, setmetatable({}, { __index = positions })
  local function nearest_position(node)
    local way = {}
    while not above[node] do way[#way + 1], node = node, select(4, tree:node(node)) end
    for _, passed in ipairs(way) do above[passed] = above[node] end
    return above[node]
  end
  local names, place_of = tree.graph:field_names(), {}
  for index = 1, #names, 3 do
    local name, holder, target = names[index], names[index + 1], names[index + 2]
    if not positions[target] or select(5, tree.graph:step(target)) ~= name then
      local fields = by_holder[holder]
      if not fields then
        fields = { parent = nearest_position(holder), rows = {} }
        fields.path, place_of[holder] = tree:split_path(holder)
        tables[#tables + 1], by_holder[holder] = fields, fields
      end
      local description, own, retained = "a small value, counted in its table", 0, 0
      if target >= 0 then
        description, own, retained = tree:describe(target), select(2, tree:node(target)), tree:retained(target)
      end
      if not places[description] then
        places[description], descriptions[#descriptions + 1] = #descriptions, description
      end
      local ending = numbered(uses, fields.path .. steps.key(name) .. (place_of[holder] or "")):sub(#fields.path + 1)
      table.move({ ending, places[description], own, retained }, 1, 4, #fields.rows + 1, fields.rows)
    end
  end
  return tables, descriptions
end

---@param tree holdall.Tree
---@return table data `nodes`, `fields` and their `descriptions`; an empty list is left out
function nodes.choose(tree)
  if not tree.root then return {} end
  local page, positions, uses, chosen = {}, {}, {}, choose(tree)
  local distinct = with_distinct_steps(tree)
  for index, node in ipairs(chosen) do
    local kind, self, retained, dominator = tree:node(node)
    local first, others = tree:children(node, 1)
    local path = numbered(uses, distinct:path(node)) -- as long paths lack their middle
    positions[node] = index - 1
    page[index] = {
      parent = dominator and positions[dominator],
      label = dominator and distinct:label(node) or path,
      path = path,
      kind = kind,
      description = tree:describe(node),
      self = self,
      retained = retained,
      children = #first + others,
      viewed = tree:viewed(node),
    }
  end
  for index, node in ipairs(chosen) do
    local views = shared_views(tree, node)
    page[index].views = views[1] and #views
    for _, view in ipairs(views) do
      if positions[view] then page[positions[view] + 1].storage = index - 1 end
    end
  end
  local fields, descriptions = list_fields(distinct, positions, uses)
  return { nodes = page, fields = fields[1] and fields, descriptions = descriptions[1] and descriptions }
end

return nodes
