-- Chooses the few rows of a dominator tree that explain most of its weight. A chain of tables that only lead to one
-- heavy object takes one row, and so do the siblings that are left out.

local wording = require "holdall.wording"

local outline = {}

local COLLAPSE_SHARE = 0.95 -- of a table, for its heaviest child to stand in for it
local MOST_COLLAPSED = 8
local WORTH_OPENING = 0.01 -- of the whole, for a nested row
local MOST_NESTED = 8
local CROWD_DISCOUNT = 4
local LIKE_SHOWN, LIKE_CROWD, LIKE_SHARE = 2, 8, 0.1 -- rows shown of more than a crowd, none with that share
local CONTAINERS = { table = true, object = true, coroutine = true }

---@class holdall.Row
---@field node holdall.Node? nil for the row of those left out
---@field retained integer
---@field label string
---@field description string
---@field rows holdall.Row[] those under it

---A row, with the children that may yet be shown under it.
---@class holdall.OpenRow: holdall.Row
---@field level integer 0 for a row with a whole path
---@field is_top boolean
---@field waiting holdall.Node[]
---@field has_views boolean? whether those are the tensors on a storage, which weigh what they view
---@field hidden_count integer
---@field hidden_bytes integer

---@param tree holdall.Tree
---@param node holdall.Node
---@return holdall.Node
local function collapse(tree, node)
  local needed = COLLAPSE_SHARE * tree:retained(node)
  for _ = 1, MOST_COLLAPSED do
    local kind = tree:node(node)
    local child = CONTAINERS[kind] and tree:children(tree:body(node), 1)[1]
    if not child or tree:retained(child) < needed then break end
    node = child
  end
  return node
end

---@param tree holdall.Tree
---@param row holdall.OpenRow
---@param child holdall.Node
---@return integer
local function weight(tree, row, child) return row.has_views and tree:viewed(child) or tree:retained(child) end

---Lists the children that a row may show. A tensor stands for its storage, and a long chain for its links. A storage
---that several tensors share is divided among them.
---@param tree holdall.Tree
---@param row holdall.OpenRow
---@param limit integer
local function open(tree, row, limit)
  local node = tree:body(row.node --[[@as holdall.Node]])
  if tree:node(node) == "tensor" or row.level >= MOST_NESTED then return end
  row.waiting, row.hidden_count, row.hidden_bytes = tree:children(node, limit)
  row.has_views = tree:node(node) == "storage" and #tree:views(node) > 1
  if row.has_views then row.waiting = tree:views(node) end
  for _, child in ipairs(row.waiting) do
    row.hidden_count, row.hidden_bytes = row.hidden_count + 1, row.hidden_bytes + weight(tree, row, child)
  end
end

---@param tree holdall.Tree
---@param node holdall.Node
---@param parent holdall.OpenRow?
---@param limit integer
---@return holdall.OpenRow
local function new_row(tree, node, parent, limit)
  local length, bulk = tree:chain(node)
  if not length then node = collapse(tree, node) end
  local level, is_view = parent and parent.level + 1 or 0, parent and parent.has_views
  local above = parent and (is_view and select(4, tree:node(parent.node)) or parent.node)
  local row = {
    node = node, retained = tree:retained(node), description = tree:describe(node), level = level,
    label = level > 0 and tree:label(node, above) or tree:path(node),
    is_top = not parent, rows = {}, waiting = {}, hidden_count = 0, hidden_bytes = 0,
  }
  if is_view then
    row.retained, row.label = tree:viewed(node), "viewed by " .. row.label
  elseif length then
    row.description, row.waiting = "chain of " .. wording.count(length, "object"), { bulk }
    if bulk then row.hidden_count, row.hidden_bytes = 1, tree:retained(bulk) end
  else
    open(tree, row, limit)
  end
  return row
end

---Whether the next child is one more of a crowd of small ones like those that are shown.
---@param tree holdall.Tree
---@param row holdall.OpenRow
---@param child holdall.Node
---@param least number the bytes of a notable object
---@return boolean
local function is_more_of_the_same(tree, row, child, least)
  local example = row.waiting[#row.rows - LIKE_SHOWN + 1]
  if not example or row.hidden_count <= LIKE_CROWD then return false end
  local bytes = weight(tree, row, child)
  if weight(tree, row, example) >= math.min(LIKE_SHARE * row.retained, 2 * bytes) then return false end
  local stands_out = bytes >= math.max(2 * row.hidden_bytes / row.hidden_count, least)
  if stands_out then return false end
  return select(4, tree.graph:step(child)) == "item" or tree:describe(example) == tree:describe(child)
end

---Whether a child deserves a line: for its weight, as an example of many that weigh much together, as one of the first
---at the top level, or because it takes the line that would say that it was left out.
---@param tree holdall.Tree
---@param row holdall.OpenRow
---@param child holdall.Node
---@return boolean
local function is_notable(tree, row, child)
  local least = WORTH_OPENING * tree:retained(0)
  if is_more_of_the_same(tree, row, child, least) then return false end
  return weight(tree, row, child) >= least or (#row.rows < LIKE_SHOWN and row.hidden_bytes >= least)
    or (row.is_top and #row.rows < LIKE_CROWD) or (#row.rows > 0 and row.hidden_count == 1)
end

---The lines that showing its next child adds under a row, where those left out take one.
---@param row holdall.OpenRow
---@return integer
local function cost(row)
  local has_fold = row.hidden_count > 0 and (#row.rows > 0 or row.level < 0)
  return 1 + (row.hidden_count > 1 and 1 or 0) - (has_fold and 1 or 0)
end

---Puts a row that has more to show in the queue, whose last row is the next to get a line. Many light children count
---for something too. Children that are not notable come after all that are, if at all.
---@param tree holdall.Tree
---@param queue { row: holdall.OpenRow, claim: number }[]
---@param row holdall.OpenRow
---@param is_filled boolean?
local function enqueue(tree, queue, row, is_filled)
  local child = row.waiting[#row.rows + 1]
  if not child then return end
  local claim = math.max(weight(tree, row, child), #row.rows < LIKE_SHOWN and row.hidden_bytes / CROWD_DISCOUNT or 0)
  if not is_notable(tree, row, child) then
    if not is_filled then return end
    claim = claim - tree:retained(0)
  end
  local at = #queue + 1
  while at > 1 and queue[at - 1].claim >= claim do at = at - 1 end
  table.insert(queue, at, { row = row, claim = claim })
end

---What to call the children that are left out: "rows" under a list of that name, else by their kind.
---@param tree holdall.Tree
---@param row holdall.OpenRow
---@return string
local function left_out(tree, row)
  local node = tree:body(row.node --[[@as holdall.Node]])
  local kind = row.has_views and "view" or select(4, tree:children(node, #row.rows))
  local count = wording.count(row.hidden_count) .. " more "
  if kind and row.hidden_count > 1 and tree:node(node) == "table" and select(2, tree.graph:table(node)) == 0 then
    local plural = tree:path(node):match "[. ]([%l_]+[^s%W]s)$"
    if plural then return count .. plural end
  end
  kind = (kind == nil or kind == "cdata") and "object" or kind
  return count .. kind .. (row.hidden_count == 1 and "" or "s")
end

---The row above all others. That of the roots, or of a table which mostly holds one heavy thing, is not shown, and
---has the level -1.
---@param tree holdall.Tree
---@param limit integer
---@return holdall.OpenRow
local function top_row(tree, limit)
  local kind, _, retained = tree:node(0)
  local heaviest = kind == "table" and tree:children(0, 1)[1]
  local is_container = heaviest and tree:retained(heaviest) >= retained / 2 and not tree:chain(0)
    and heaviest ~= select(3, tree.graph:table(0))
  if not (is_container or kind == "roots") or limit < 2 then return new_row(tree, 0, nil, limit) end
  local row = { node = 0, retained = retained, label = "", description = "", level = -1, is_top = true, rows = {} }
  open(tree, row, limit)
  return row
end

---The rows at the top level.
---@param tree holdall.Tree
---@param limit integer rows in all
---@param is_filled boolean? whether to use up the limit on what would else be too small or too alike to show
---@return holdall.Row[]
function outline.choose(tree, limit, is_filled)
  if not tree.root or limit < 1 then return {} end
  local top = top_row(tree, limit)
  local rows, queue, room = { top }, {}, limit - 1
  enqueue(tree, queue, top, is_filled)
  while #queue > 0 do
    local row = table.remove(queue).row
    if cost(row) <= room then
      local child = row.waiting[#row.rows + 1]
      room = room - cost(row)
      rows[#rows + 1] = new_row(tree, child, row, limit)
      row.rows[#row.rows + 1] = rows[#rows]
      row.hidden_count, row.hidden_bytes = row.hidden_count - 1, row.hidden_bytes - weight(tree, row, child)
      enqueue(tree, queue, row, is_filled)
      enqueue(tree, queue, rows[#rows], is_filled)
    end
  end
  for _, row in ipairs(rows) do
    if #row.rows > 0 and row.hidden_count > 0 then
      table.insert(row.rows, { retained = row.hidden_bytes, label = left_out(tree, row), description = "", rows = {} })
    end
  end
  return top.level < 0 and top.rows or { top }
end

return outline
