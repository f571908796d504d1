-- The way from the root of a message to each of its objects, in printable words.

local code = require "holdall.graph.code"
local coroutines = require "holdall.graph.coroutines"
local reader = require "holdall.graph.reader"
local steps = require "holdall.steps"
local wording = require "holdall.wording"

local LONGEST_PATH, TAIL_STEPS = 20, 6

---@class holdall.Paths
---@field graph holdall.Graph
---@field root holdall.Node? nil if the value is no object
---@field roots string|string[] the name of the root; or, where it is a list, the names of its items
---@field codes table<holdall.Node, holdall.Code> by prototype
---@field private known_fields table<holdall.Node, table>
local Paths = { LONGEST = LONGEST_PATH }
Paths.__index = Paths

---@class holdall.GraphOptions
---@field compact boolean?
---@field copies_storages boolean? if false, storages weigh nothing
---@field roots string|string[]?
---@field live table<integer, any>? the live objects, by the format's object numbers
---@field is_stored boolean? whether it comes from a file, and so must be one that a decoder takes

---@param message userdata
---@param options holdall.GraphOptions
---@return holdall.Paths
function Paths.new(message, options)
  local graph = reader.read(message, options.compact ~= false, options.copies_storages ~= false, options.is_stored)
  local live, codes = options.live or {}, {}
  for prototype, number in pairs(graph:numbers "prototype") do
    codes[prototype] = code.read(graph, prototype, live[number - 1]) -- a prototype follows its first function
  end
  local root = select(3, graph:totals()) > 0 and 0 or nil
  local paths = { graph = graph, root = root, roots = options.roots or "value", codes = codes, known_fields = {} }
  return setmetatable(paths, Paths)
end

---@param node holdall.Node
---@return holdall.ObjectKind kind
---@return integer self
---@return integer retained
---@return holdall.Node? dominator
---@return boolean is_shared
function Paths:node(node)
  ---@diagnostic disable-next-line: return-type-mismatch
  return self.graph:node(node)
end

---@param closure holdall.Node
---@return holdall.Code
function Paths:code(closure) return self.codes[self.graph:prototype(closure)] end

---@param node holdall.Node
---@return table<string, holdall.Node|string|true>
function Paths:fields(node)
  self.known_fields[node] = self.known_fields[node] or self.graph:fields(node)
  return self.known_fields[node]
end

---The name of one of a function's variables.
---@param closure holdall.Node
---@param variable string|integer
---@return string
function Paths:variable_name(closure, variable)
  local name = type(variable) == "string" and variable or self:code(closure).upvalue_names[variable]
  return wording.printable(name ~= "" and name or tostring(variable))
end

---The last step of the path to a node that is not the root.
---@param node holdall.Node
---@return string
---@return holdall.Node parent
---@return boolean? is_implied whether a path that goes on leaves it out, as Torch7's users index an object's state
function Paths:step(node)
  local parent, _, _, step, key, key_node = self.graph:step(node)
  ---@cast parent holdall.Node
  if step == "item" or step == "field" then
    local root_name = parent == 0 and type(self.roots) == "table" and self.roots[key]
    if root_name then return wording.printable(root_name), parent end
    if key == nil then return steps.object_key(key_node and self:node(key_node) or "nil"), parent end
    return steps.key(key), parent
  end
  if step == "upvalue" then return steps.arrow(step, self:variable_name(parent, key)), parent end
  if step == "global" or step == "local" then return steps.arrow(step, key), parent end
  if step == "vararg" then return steps.arrow(step, "#" .. key), parent end
  if step == "frame" then return steps.arrow(step, key), parent, true end
  if step == "coroutine" then return steps.arrow(step), parent, true end
  local form = step == "state" and self.graph:form(parent)
  return steps.arrow(step), parent, form == "torch object" or form == "known table"
end

---@param node holdall.Node
---@return integer
function Paths:depth(node) return (select(2, self.graph:step(node))) end

---The last `count` steps of the path to a node.
---@param paths holdall.Paths
---@param node holdall.Node
---@param count integer
---@param goes_on boolean? whether more steps will follow
---@return string
local function last_steps(paths, node, count, goes_on)
  local words = {}
  for i = count, 1, -1 do
    local word, parent, is_implied = paths:step(node)
    words[i], node = is_implied and (goes_on or i < count) and "" or word, parent
  end
  return table.concat(words)
end

---@param paths holdall.Paths
---@param node holdall.Node
---@param count integer
---@return string
local function last_steps_cut(paths, node, count)
  if count <= LONGEST_PATH - TAIL_STEPS then return last_steps(paths, node, count) end
  return steps.gap(count - TAIL_STEPS) .. last_steps(paths, node, TAIL_STEPS):gsub("^ ", "")
end

---The shortest path from the root. A long one is cut in the middle.
---@param node holdall.Node
---@return string
function Paths:path(node)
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
function Paths:label(node, ancestor)
  ancestor = ancestor or select(4, self:node(node))
  if not ancestor then return self:path(node) end
  local label = last_steps_cut(self, node, self:depth(node) - self:depth(ancestor))
  return (label:gsub("^%.", ""):gsub("^ %-> ", ""):gsub("^ ", ""))
end

---The file and line of the nearest function or frame on the path to a node.
---@param node holdall.Node
---@return string?
function Paths:holder_source(node)
  for _ = 1, math.min(self:depth(node), LONGEST_PATH) do
    node = self.graph:step(node) --[[@as holdall.Node]]
    if self:node(node) == "function" then return self:code(node).source end
    if self:node(node) == "frame" then return coroutines.source(self, node) end
  end
end

return Paths
