-- The dominator tree of a message, in words. It works out only what it is asked for, so that a report of a million
-- objects costs little more than their graph.

local Paths = require "holdall.graph.paths"
local descriptions = require "holdall.graph.descriptions"

local LONG_CHAIN, BULK_SHARE = 32, 0.1
local HEAVY_FIELD = 0.01 -- of the whole

---@class holdall.Tree: holdall.Paths
---@field private field_totals holdall.FieldTotal[]?
local Tree = setmetatable({}, Paths)
Tree.__index = Tree

---@param message userdata
---@param options holdall.GraphOptions
---@return holdall.Tree
function Tree.new(message, options) return setmetatable(Paths.new(message, options), Tree) --[[@as holdall.Tree]] end

---@param node holdall.Node
---@return integer
function Tree:retained(node) return (select(3, self.graph:node(node))) end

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
function Tree:describe(node) return descriptions.describe(self, node) end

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
  end
  return objects
end

return Tree
