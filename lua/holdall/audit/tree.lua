-- The dominator tree of a message, in words. It works out only what it is asked for, so that a report of a million
-- objects costs little more than their graph.

local Paths = require "holdall.graph.paths"
local descriptions = require "holdall.graph.descriptions"
local serialized = require "holdall.audit.serialized"

local LONG_CHAIN, BULK_SHARE = 32, 0.1
local HEAVY_FIELD = 0.01 -- of the whole

---@class holdall.Tree: holdall.Paths
---@field is_live boolean? whether it is a snapshot's
---@field is_exact boolean? whether a snapshot's sizes are no estimates
---@field title string? the file that it is of
---@field opened holdall.OpenedGraph? the graph, if it looks into strings that torch.serialize made
---@field private field_totals holdall.FieldTotal[]?
---@field private shares { views: table<holdall.Node, holdall.Node[]>, viewed: table<holdall.Node, integer> }?
local Tree = setmetatable({}, Paths)
Tree.__index = Tree

---@param paths holdall.Paths which becomes the tree
---@return holdall.Tree
function Tree.from_paths(paths)
  local tree = setmetatable(paths, Tree) --[[@as holdall.Tree]]
  tree.opened = serialized.open(tree.graph)
  tree.graph = tree.opened or tree.graph
  return tree
end

---@param node holdall.Node
---@return integer
function Tree:retained(node) return (select(3, self.graph:node(node))) end

---A node's path, in two parts between which the step to one of its fields goes.
---@param node holdall.Node
---@return string stem
---@return string? place of a variable
function Tree:split_path(node) return (self:path(node)) end

---The order of rankings, for table.sort.
---@param a holdall.Node
---@param b holdall.Node
---@return boolean
function Tree:is_heavier(a, b)
  local a_bytes, b_bytes = self:retained(a), self:retained(b)
  return a_bytes > b_bytes or (a_bytes == b_bytes and a < b)
end

---@param node holdall.Node
---@param limit? number
---@return holdall.Node[] heaviest of the nodes that it dominates directly
---@return integer other_count
---@return integer other_bytes
---@return holdall.ObjectKind? other_kind if they all have one
function Tree:children(node, limit) return self.graph:children(node, limit) end

---@param limit? number
---@return holdall.Node[]
function Tree:largest(limit) return self.graph:largest(limit) end

---@param node holdall.Node
---@return string
function Tree:describe(node)
  return self.opened and self.opened:description(node) or descriptions.describe(self, node)
end

---The string that torch.serialize wrote a node in, if any.
---@param node holdall.Node
---@return holdall.Node?
function Tree:serialized_in(node)
  local contents = self.opened and self.opened:find(node)
  return contents and contents.string
end

---Views split their storage by size, as in the totals by field.
---@private
---@return { views: table<holdall.Node, holdall.Node[]>, viewed: table<holdall.Node, integer> }
function Tree:split_storages()
  if self.shares then return self.shares end
  local views, viewed, totals = {}, {}, {}
  for _, tensor in ipairs(self.opened and self.opened:select_all "tensor" or self.graph:select "tensor") do
    local storage, bytes, total = self.graph:view(tensor)
    if storage then
      views[storage], viewed[tensor] = views[storage] or {}, bytes
      totals[storage] = total or (totals[storage] or 0) + bytes
      table.insert(views[storage], tensor)
    end
  end
  for storage, tensors in pairs(views) do
    local size, total = select(2, self:node(storage)), totals[storage]
    for _, tensor in ipairs(tensors) do
      viewed[tensor] = total > 0 and math.floor(viewed[tensor] * size / total) or 0
    end
    table.sort(tensors, function(a, b) return viewed[a] > viewed[b] or (viewed[a] == viewed[b] and a < b) end)
  end
  self.shares = { views = views, viewed = viewed }
  return self.shares
end

---@param storage holdall.Node
---@return holdall.Node[] tensors on it, the largest first
function Tree:views(storage) return self:split_storages().views[storage] or {} end

---A tensor's part of its storage's bytes.
---@param node holdall.Node
---@return integer? viewed nil for any other object
function Tree:viewed(node) return self:node(node) == "tensor" and (self:split_storages().viewed[node] or 0) or nil end

---The names of the fields that weigh most in all, heaviest first.
---@return holdall.FieldTotal[]
function Tree:heavy_fields()
  if not self.field_totals then
    self.field_totals = self.graph:field_totals(self.root and HEAVY_FIELD * self:retained(self.root) or 0)
    table.sort(self.field_totals, function(a, b)
      return a.bytes > b.bytes or (a.bytes == b.bytes and a.name < b.name)
    end)
  end
  return self.field_totals
end

---Tells whether a node starts a long chain, such as a linked list, whose links are not worth showing one by one.
---@param node holdall.Node
---@return integer? length
---@return holdall.Node? bulk a heavy object far down that chain
function Tree:chain(node)
  local length, bulk = self.graph:follow_heaviest(node)
  if length < LONG_CHAIN then return nil end
  local next_link = self:children(bulk, 1)[1]
  if self:retained(bulk) - (next_link and self:retained(next_link) or 0) < BULK_SHARE * self:retained(node) then
    return length
  end
  if self:depth(bulk) - self:depth(node) < LONG_CHAIN then return nil end
  local holder = select(4, self:node(bulk)) --[[@as holdall.Node]]
  return length, self:node(holder) == "tensor" and holder or bulk
end

---The node whose children are shown as this one's: the state of a Torch7 object, and else the node itself.
---@param node holdall.Node
---@return holdall.Node
function Tree:body(node)
  for _, child in ipairs(self:node(node) == "object" and self:children(node) or {}) do
    local _, parent, is_implied = self:step(child)
    if is_implied and parent == node and self:node(child) == "table" then return child end
  end
  return node
end

---@return holdall.AuditObject[]
function Tree:objects()
  local objects, stems = {}, {}
  for i, node in ipairs(self:largest()) do
    local parent, depth = self.graph:step(node)
    local path
    if stems[parent] and depth <= Paths.LONGEST then
      local word, _, is_implied = self:step(node)
      path = stems[parent] .. word
      stems[node] = is_implied and stems[parent] or path
    else
      path = self:path(node)
      stems[node] = depth == 0 and type(self.roots) == "string" and path or nil
    end
    local kind, own, retained = self:node(node)
    objects[i] = { path = path, kind = kind, description = self:describe(node), self = own, retained = retained }
    if kind == "tensor" then objects[i].viewed = self:viewed(node) end
  end
  return objects
end

return Tree
