-- The dominator tree of a message, in words: paths, labels and descriptions, all printable. It works out only what
-- it is asked for, so that a report of a million objects costs little more than their graph.

local code = require "holdall.graph.code"
local descriptions = require "holdall.graph.descriptions"
local graphs = require "holdall.graph.reader"
local steps = require "holdall.steps"
local wording = require "holdall.wording"

local LONGEST_PATH, TAIL_STEPS = 20, 6
local LONG_CHAIN, BULK_SHARE = 32, 0.1
local HEAVY_FIELD = 0.01 -- of the whole

---@class holdall.Tree
---@field graph holdall.Graph
---@field root holdall.Node? nil if the value is no object
---@field roots string|string[] the name of the root; or, where it is a list, the names of its items
---@field codes table<holdall.Node, holdall.Code> by prototype
---@field private field_totals holdall.FieldTotal[]?
---@field private known_fields table<holdall.Node, table>
local Tree = {}
Tree.__index = Tree

---@class holdall.TreeOptions
---@field compact boolean?
---@field copies_storages boolean? if false, storages weigh nothing
---@field roots string|string[]?
---@field live table<integer, any>? the live objects, by the format's object numbers

---@param message userdata
---@param options holdall.TreeOptions
---@return holdall.Tree
function Tree.new(message, options)
  local graph = graphs.new(message, options.compact ~= false, options.copies_storages ~= false)
  local live, codes = options.live or {}, {}
  for prototype, number in pairs(graph:numbers "prototype") do
    codes[prototype] = code.read(graph, prototype, live[number - 1]) -- a prototype follows its first function
  end
  local root = select(3, graph:totals()) > 0 and 0 or nil
  local tree = { graph = graph, root = root, roots = options.roots or "value", codes = codes, known_fields = {} }
  return setmetatable(tree, Tree)
end

---@param node holdall.Node
---@return holdall.ObjectKind kind
---@return integer self
---@return integer retained
---@return holdall.Node? dominator
---@return boolean is_shared
function Tree:node(node)
  ---@diagnostic disable-next-line: return-type-mismatch
  return self.graph:node(node)
end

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

---@param closure holdall.Node
---@return holdall.Code
function Tree:code(closure) return self.codes[self.graph:prototype(closure)] end

---@param node holdall.Node
---@return table<string, holdall.Node|string|true>
function Tree:fields(node)
  self.known_fields[node] = self.known_fields[node] or self.graph:fields(node)
  return self.known_fields[node]
end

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

---The name of one of a function's variables.
---@param closure holdall.Node
---@param variable string|integer
---@return string
function Tree:variable_name(closure, variable)
  local name = type(variable) == "string" and variable or self:code(closure).upvalue_names[variable]
  return wording.printable(name ~= "" and name or tostring(variable))
end

---The last step of the path to a node that is not the root.
---@param node holdall.Node
---@return string
---@return holdall.Node parent
---@return boolean? is_implied whether a path that goes on leaves it out, as Torch7's users index an object's state
function Tree:step(node)
  local parent, _, _, step, key, key_node = self.graph:step(node)
  ---@cast parent holdall.Node
  if step == "item" or step == "field" then
    local root_name = parent == 0 and type(self.roots) == "table" and self.roots[key]
    if root_name then return wording.printable(root_name), parent end
    if key == nil then return steps.object_key(key_node and self:node(key_node) or "nil"), parent end
    return steps.key(key), parent
  end
  if step == "upvalue" then return steps.arrow(step, self:variable_name(parent, key)), parent end
  if step == "global" then return steps.arrow(step, key), parent end
  return steps.arrow(step), parent, step == "state" and self.graph:form(parent) == "torch object"
end

---@param node holdall.Node
---@return integer
function Tree:depth(node) return (select(2, self.graph:step(node))) end

---The last `count` steps of the path to a node.
---@param tree holdall.Tree
---@param node holdall.Node
---@param count integer
---@param goes_on boolean? whether more steps will follow
---@return string
local function last_steps(tree, node, count, goes_on)
  local words = {}
  for i = count, 1, -1 do
    local word, parent, is_implied = tree:step(node)
    words[i], node = is_implied and (goes_on or i < count) and "" or word, parent
  end
  return table.concat(words)
end

---@param tree holdall.Tree
---@param node holdall.Node
---@param count integer
---@return string
local function last_steps_cut(tree, node, count)
  if count <= LONGEST_PATH - TAIL_STEPS then return last_steps(tree, node, count) end
  return steps.gap(count - TAIL_STEPS) .. last_steps(tree, node, TAIL_STEPS):gsub("^ ", "")
end

---The shortest path from the root. A long one is cut in the middle.
---@param node holdall.Node
---@return string
function Tree:path(node)
  local _, depth, head = self.graph:step(node)
  local head_depth = self:depth(head)
  local start = last_steps(self, head, head_depth, head ~= node)
  if type(self.roots) == "string" then
    start = wording.printable(self.roots --[[@as string]]) .. start
  elseif start == "" or start:find "^[.[ ]" then
    start = "value" .. start
  end
  return start .. last_steps_cut(self, node, depth - head_depth)
end

---The part of a node's path that follows its dominator, or another of its ancestors: "rows", "upvalue cache".
---@param node holdall.Node
---@param ancestor? holdall.Node
---@return string
function Tree:label(node, ancestor)
  ancestor = ancestor or select(4, self:node(node))
  if not ancestor then return self:path(node) end
  local label = last_steps_cut(self, node, self:depth(node) - self:depth(ancestor))
  return (label:gsub("^%.", ""):gsub("^ %-> ", ""):gsub("^ ", ""))
end

---The file and line of the nearest function on the path to a node.
---@param node holdall.Node
---@return string?
function Tree:holder_source(node)
  for _ = 1, math.min(self:depth(node), LONGEST_PATH) do
    node = self.graph:step(node) --[[@as holdall.Node]]
    if self:node(node) == "function" then return self:code(node).source end
  end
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
    if stems[parent] and depth <= LONGEST_PATH then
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
