-- A message's graph in which each large string that torch.serialize made holds the objects that are written in it.
-- Their nodes follow the message's own, and their bytes are taken from the string's.

local core = require "holdall.core"
local lazy = require "holdall.lazy"

local serialized = {}

local LEAST_BYTES, LEAST_SHARE = 1024, 0.01

---@class holdall.Contents: holdall.Serialized
---@field graph holdall.Graph
---@field string holdall.Node that has them
---@field first holdall.Node which is their root

---@class holdall.OpenedGraph: holdall.Graph
---@field outer holdall.Graph
---@field by_string table<holdall.Node, holdall.Contents>
---@field all holdall.Contents[]
local Opened = {}

---Any other method is about the message alone.
local metatable = {
  __index = function(graph, name)
    return Opened[name] or function(_, ...) return graph.outer[name](graph.outer, ...) end
  end,
}

---@param node holdall.Node
---@return holdall.Contents? contents nil for a node of the message
---@return holdall.Node node among those
function Opened:find(node)
  for index = #self.all, 1, -1 do
    if node >= self.all[index].first then return self.all[index], node - self.all[index].first end
  end
  return nil, node
end

---@param nodes holdall.Node[]
---@param first holdall.Node
---@return holdall.Node[]
local function shifted(nodes, first)
  for index, node in ipairs(nodes) do nodes[index] = node + first end
  return nodes
end

function Opened:totals()
  local bytes, storage_bytes, count = self.outer:totals()
  for _, contents in ipairs(self.all) do count = count + #contents.objects end
  return bytes, storage_bytes, count
end

function Opened:node(node)
  local contents, inner = self:find(node)
  local kind, own, retained, dominator, is_shared = (contents and contents.graph or self.outer):node(inner)
  if self.by_string[node] then own = own - self.by_string[node].graph:totals() end
  if not contents then return kind, own, retained, dominator, is_shared end
  dominator = dominator and dominator + contents.first or contents.string
  return contents.objects[inner + 1].kind, own, retained, dominator, is_shared
end

function Opened:children(node, limit)
  local contents, inner = self:find(node)
  if self.by_string[node] then
    contents = self.by_string[node]
    if limit and limit < 1 then return {}, 1, (contents.graph:totals()) end
    return { contents.first }, 0, 0
  end
  if not contents then return self.outer:children(node, limit) end
  local nodes, other_count, other_bytes = contents.graph:children(inner, limit)
  return shifted(nodes, contents.first), other_count, other_bytes
end

function Opened:largest(limit)
  local nodes, weights = self.outer:largest(limit), {}
  for _, contents in ipairs(self.all) do
    local more = shifted(contents.graph:largest(limit), contents.first)
    table.move(more, 1, #more, #nodes + 1, nodes)
  end
  for _, node in ipairs(nodes) do weights[node] = select(3, self:node(node)) end
  table.sort(nodes, function(a, b) return weights[a] > weights[b] or (weights[a] == weights[b] and a < b) end)
  for index = #nodes, math.min(limit or #nodes, #nodes) + 1, -1 do nodes[index] = nil end
  return nodes
end

function Opened:follow_heaviest(node)
  local contents, inner = self:find(node)
  if not contents then return self.outer:follow_heaviest(node) end
  local length, bulk = contents.graph:follow_heaviest(inner)
  return length, bulk + contents.first
end

function Opened:step(node)
  local contents, inner = self:find(node)
  if not contents then return self.outer:step(node) end
  local _, depth, head = self.outer:step(contents.string)
  local parent, inner_depth, _, _, place = contents.graph:step(inner)
  if not parent then return contents.string, depth + 1, head, "serialized" end
  local last = contents.steps[place]
  return parent + contents.first, depth + 1 + inner_depth, head, last.step, last.key,
    last.key_node and last.key_node + contents.first
end

function Opened:table(node)
  local contents, inner = self:find(node)
  if not contents then return self.outer:table(node) end
  return contents.objects[inner + 1].items, contents.objects[inner + 1].fields, nil, true
end

function Opened:holds_numbers(node) return not self:find(node) and self.outer:holds_numbers(node) end

function Opened:view(node)
  local contents, inner = self:find(node)
  if not contents then return self.outer:view(node) end
  local tensor = contents.objects[inner + 1]
  return tensor.storage and tensor.storage + contents.first, tensor.view_bytes
end

---@param kind string
---@return holdall.Node[]
function Opened:select_all(kind)
  local nodes = self.outer:select(kind)
  for _, contents in ipairs(self.all) do
    for place, object in ipairs(contents.objects) do
      if object.kind == kind then nodes[#nodes + 1] = contents.first + place - 1 end
    end
  end
  return nodes
end

function Opened:field_names()
  local rows = self.outer:field_names()
  for _, contents in ipairs(self.all) do
    for place, item in ipairs(contents.field_names) do
      rows[#rows + 1] = (place % 3 == 1 or item < 0) and item or item + contents.first
    end
  end
  return rows
end

---@param node holdall.Node
---@return string? description nil for an ordinary node of the message
function Opened:description(node)
  local contents, inner = self:find(node)
  if contents then return contents.objects[inner + 1].description end
  return self.by_string[node] and "string, made by torch.serialize"
end

function Opened:free()
  self.outer:free()
  for _, contents in ipairs(self.all) do contents.graph:free() end
end

---@param graph holdall.Graph
---@return holdall.OpenedGraph? opened nil if it has no such string
function serialized.open(graph)
  local bytes, storage_bytes, _, first = graph:totals()
  local opened = { outer = graph, by_string = {}, all = {} }
  for _, node in ipairs(graph:select("string", math.max(LEAST_BYTES, LEAST_SHARE * (bytes - storage_bytes)))) do
    local contents = lazy("holdall.audit.serialized.scanner").scan(graph:string_bytes(node))
    if contents then
      contents.graph, contents.string, contents.first = core.graph_of_lists(contents.sizes, contents.links), node, first
      opened.by_string[node], opened.all[#opened.all + 1], first = contents, contents, first + #contents.objects
    end
  end
  return opened.all[1] and setmetatable(opened, metatable)
end

return serialized
