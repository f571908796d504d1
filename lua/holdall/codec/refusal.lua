-- Words the encoder's refusals. The encoder keeps no paths while it walks: when it meets trouble it finishes the
-- message, and this module finds the place in it.

local Tree = require "holdall.audit.tree"
local advice = require "holdall.audit.advice"
local blockers = require "holdall.graph.blockers"
local errors = require "holdall.errors"
local wording = require "holdall.wording"

local refusal = {}

---@class holdall.RefusalFacts: holdall.TreeOptions
---@field bytes number that would be copied
---@field max_bytes number?
---@field ways string[]? to shrink it, in place of the usual ones

---@param tree holdall.Tree
---@return string?
local function unsendable(tree)
  local nodes = blockers.find(tree)
  local first = nodes[1]
  if not first then return nil end
  local what, remedy = blockers.explain(tree, first)
  local source = tree:holder_source(first)
  local text = ("%s at %s%s; %s"):format(what, tree:path(first), source and " (" .. source .. ")" or "", remedy)
  if #nodes == 1 then return text end
  return ("%s (and %s more: holdall.audit lists them all)"):format(text, wording.count(#nodes - 1))
end

---@param tree holdall.Tree
---@param facts holdall.RefusalFacts
---@return string
local function too_large(tree, facts)
  local size, limit = wording.size(facts.bytes), wording.size(facts.max_bytes)
  if size == limit then size, limit = wording.count(facts.bytes, "byte"), wording.count(facts.max_bytes) end
  local clauses, parts = { ("%s to copy, and max_bytes is %s"):format(size, limit) }, {}
  for i, node in ipairs(advice.heaviest(tree)) do
    parts[i] = ("%s at %s (%s)"):format(wording.size(tree:retained(node)), tree:path(node), tree:describe(node))
  end
  if #parts > 0 then clauses[2] = table.concat(parts, ", ") end
  local ways = facts.ways or advice.ways(tree, facts.copies_storages and select(2, tree.graph:totals()) or 0)
  ways[#ways + 1] = "raise max_bytes"
  clauses[#clauses + 1] = table.concat(ways, ", or ")
  return table.concat(clauses, "; ")
end

---Raises `unsendable` or `too_large`, or returns if nothing is wrong.
---@param message userdata
---@param facts holdall.RefusalFacts
function refusal.check(message, facts)
  local tree = Tree.new(message, facts)
  local code, text = "unsendable", unsendable(tree)
  if not text and facts.max_bytes and facts.bytes > facts.max_bytes then
    code, text = "too_large", too_large(tree, facts)
  end
  tree.graph:free()
  if text then errors.raise(code, "%s", text) end
end

---Raises `too_large` for what `share` would copy for other processes.
---@param message userdata in which the tensors that are not copied are empty
---@param max_bytes number
---@param compact boolean
function refusal.refuse_snapshots(message, max_bytes, compact)
  local tree = Tree.new(message, { compact = compact })
  local ways = { "make large tensors with shared = true" }
  local text = too_large(tree, { bytes = tree.graph:totals(), max_bytes = max_bytes, ways = ways })
  tree.graph:free()
  errors.raise("too_large", "%s", text)
end

return refusal
