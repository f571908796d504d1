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
---@field start string of every path
---@field stems { node: holdall.Node, path: string, place: string? }[]?
local LiveTree = setmetatable({ is_live = true, is_holdall_report = true }, Tree)
LiveTree.__index = LiveTree

---@param heap holdall.Heap whose graph may yet have to be weighed
---@return holdall.LiveTree
function LiveTree.of(heap)
  local rows = heap.graph:groups "all"
  local names = groups.names(heap, rows)
  return setmetatable({
    graph = heap.graph, root = 0, is_exact = heap.is_exact, group_names = names, groups = groups.add_up(rows, names),
    start = heap.graph:node(0) == "roots" and "" or "value",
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

---A path that is not cut, without its last place. Long lists of objects share most of theirs, so the latest at each
---depth is kept.
---@param tree holdall.LiveTree
---@param node holdall.Node
---@param depth integer
---@return string path
---@return string? place
local function stem_of(tree, node, depth)
  if depth == 0 then return tree.start end
  local stems = rawget(tree, "stems") or {}
  if stems[depth] and stems[depth].node == node then return stems[depth].path, stems[depth].place end
  tree.stems = stems
  local word, parent, _, next_place = tree:step(node)
  local path, place = stem_of(tree, parent, depth - 1)
  path, place = paths.extend(path, place, word, next_place)
  stems[depth] = { node = node, path = path, place = place }
  return path, place
end

function LiveTree:path(node)
  if node == 0 then return self.start == "" and "(roots)" or self.start end
  local depth = self:depth(node)
  if depth > 2 * paths.KEPT_STEPS then return join(self, self.start, paths.links_to(self.graph, node), true) end
  local path, place = stem_of(self, node, depth)
  return path .. (place or "")
end

function LiveTree:split_path(node)
  local depth = node > 0 and self:depth(node)
  if not depth or depth > 2 * paths.KEPT_STEPS then return self:path(node) end
  return stem_of(self, node, depth)
end

function LiveTree:label(node, ancestor)
  ancestor = ancestor or select(4, self:node(node))
  if not ancestor or (ancestor == 0 and self.start == "") then return self:path(node) end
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
  if kind == "prototype" and graph:detail(node) ~= "" then
    return "prototype, " .. wording.printable(graph:detail(node))
  end
  if kind ~= "table" then return self:group_name(node) end
  local has_class = select(2, graph:group((graph:group_of(node)))) == "class"
  return descriptions.table(has_class and self:group_name(node) or "table", graph:table(node))
end

return LiveTree
