-- Says what takes a value over `max_bytes`.

local Tree = require "holdall.audit.tree"
local advice = require "holdall.audit.advice"
local errors = require "holdall.errors"
local wording = require "holdall.wording"

local budget = {}

---Frees the graph, and raises `too_large`.
---@param paths holdall.Paths
---@param facts holdall.RefusalFacts
---@param ways string[]? to shrink it, in place of the usual ones
function budget.refuse(paths, facts, ways)
  local tree = Tree.from_paths(paths)
  local size, limit = wording.size(facts.bytes), wording.size(facts.max_bytes)
  if size == limit then size, limit = wording.count(facts.bytes, "byte"), wording.count(facts.max_bytes) end
  local clauses, parts = { ("%s to copy, and max_bytes is %s"):format(size, limit) }, {}
  for i, node in ipairs(advice.heaviest(tree)) do
    parts[i] = ("%s at %s (%s)"):format(wording.size(tree:retained(node)), tree:path(node), tree:describe(node))
  end
  if #parts > 0 then clauses[2] = table.concat(parts, ", ") end
  ways = ways or advice.ways(tree, facts.copies_storages and select(2, tree.graph:totals()) or 0)
  tree.graph:free()
  ways[#ways + 1] = "raise max_bytes"
  errors.raise("too_large", "%s; %s", table.concat(clauses, "; "), table.concat(ways, ", or "))
end

return budget
