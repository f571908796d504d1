-- The dominator tree of the live heap, in words. An audit's text, JSON, page and diff take it as they take a message's.

local Tree = require "holdall.audit.tree"
local descriptions = require "holdall.graph.descriptions"
local groups = require "holdall.live.groups"
local paths = require "holdall.live.paths"
local wording = require "holdall.wording"

-- Compiled code would keep the trees that it saw alive.
require "holdall.interpreted"()

---@class holdall.LiveTree: holdall.Tree
---@field graph holdall.HeapGraph
---@field group_names table<integer, string>
---@field groups holdall.Group[]
local LiveTree = setmetatable({ is_live = true, is_holdall_report = true }, Tree)
LiveTree.__index = LiveTree

---@param heap holdall.Heap whose graph may yet have to be weighed
---@return holdall.LiveTree
function LiveTree.of(heap)
  local rows = heap.graph:groups "all"
  local names = groups.names(heap, rows)
  return setmetatable({
    graph = heap.graph, root = 0, is_exact = heap.is_exact, group_names = names, groups = groups.add_up(rows, names),
  }, LiveTree)
end

---@param node holdall.Node
---@return string
function LiveTree:group_name(node) return self.group_names[self.graph:group_of(node)] or groups.KINDS.roots end

---@param part holdall.HeapPart
---@return holdall.Group[]
function LiveTree:groups_of(part) return groups.add_up(self.graph:groups(part), self.group_names) end

---@param node holdall.Node
---@return string word
---@return holdall.Node parent
---@return boolean is_implied
---@return string? place
function LiveTree:step(node)
  local parent, _, _, step, key, key_node = self.graph:step(node)
  local word, place = paths.word_step(self.graph, step, key, key_node)
  return word, parent --[[@as holdall.Node]], false, place
end

---@param tree holdall.LiveTree
---@param start string
---@param links (holdall.Link|false)[]
---@param has_places boolean
---@return string
local function join(tree, start, links, has_places)
  return paths.join(start, links, function(link)
    local word, _, _, place = tree:step((select(2, tree.graph:link(link))))
    return word, has_places and place or nil
  end)
end

function LiveTree:path(node)
  local is_whole = self:node(0) == "roots"
  if node == 0 then return is_whole and "(roots)" or "value" end
  return join(self, is_whole and "" or "value", paths.links_to(self.graph, node), true)
end

function LiveTree:label(node, ancestor)
  ancestor = ancestor or select(4, self:node(node))
  if not ancestor or (ancestor == 0 and self:node(0) == "roots") then return self:path(node) end
  local links = {}
  while node ~= ancestor and #links < paths.KEPT_STEPS do
    local parent, _, _, _, _, _, link = self.graph:step(node)
    links[#links + 1], node = link, parent --[[@as holdall.Node]]
  end
  if node ~= ancestor then links[#links + 1] = false end
  local label = join(self, "", links, false):gsub("^[. ]([^.])", "%1"):gsub("^ ", "")
  return label ~= "" and label or "constant"
end

function LiveTree:describe(node)
  local graph, kind = self.graph, self:node(node)
  if kind == "string" then return descriptions.string(graph:detail(node)) end
  if kind == "tensor" then return graph:detail(node) end
  if kind == "storage" then return descriptions.storage(#self:views(node)) end
  if kind == "prototype" and graph:detail(node) ~= "" then return "prototype, " .. wording.printable(graph:detail(node)) end
  if kind ~= "table" then return self:group_name(node) end
  local has_class = select(2, graph:group(graph:group_of(node))) == "class"
  return descriptions.table(has_class and self:group_name(node) or "table", graph:table(node))
end

return LiveTree
