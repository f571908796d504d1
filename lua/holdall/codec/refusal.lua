-- Words the encoder's refusals. The encoder keeps no paths while it walks: when it meets trouble it finishes the
-- message, and this module finds the place in it.

local Paths = require "holdall.graph.paths"
local blockers = require "holdall.graph.blockers"
local errors = require "holdall.errors"
local lazy = require "holdall.lazy"
local wording = require "holdall.wording"

local refusal = {}

---@class holdall.RefusalFacts: holdall.GraphOptions
---@field bytes number that would be copied
---@field max_bytes number?

---@param paths holdall.Paths
---@return string?
local function unsendable(paths)
  local nodes = blockers.find(paths)
  local first = nodes[1]
  if not first then return nil end
  local what, remedy = blockers.explain(paths, first)
  local source = paths:holder_source(first)
  local text = ("%s at %s%s; %s"):format(what, paths:path(first), source and " (" .. source .. ")" or "", remedy)
  if #nodes == 1 then return text end
  return ("%s (and %s more: holdall.audit lists them all)"):format(text, wording.count(#nodes - 1))
end

---Raises `unsendable` or `too_large`, or returns if nothing is wrong. Only the second needs the audit.
---@param message userdata
---@param facts holdall.RefusalFacts
function refusal.check(message, facts)
  local paths = Paths.new(message, facts)
  local text = unsendable(paths)
  if not text and facts.bytes > (facts.max_bytes or math.huge) then
    lazy("holdall.audit.budget").refuse(paths, facts)
  end
  paths.graph:free()
  if text then errors.raise("unsendable", "%s", text) end
end

---For each unsendable value, the nearest of some tables and functions that is on its path.
---@param message userdata
---@param candidates table<integer, any> by the format's object numbers
---@return integer[] numbers
function refusal.holders(message, candidates)
  local graph, found, seen = Paths.new(message, {}).graph, {}, {}
  local tables, functions = graph:numbers "table", graph:numbers "function"
  for _, blocker in ipairs(graph:select "blocker") do
    local node = blocker --[[@as holdall.Node?]]
    while node and not seen[node] do
      local number = tables[node] or functions[node]
      seen[node], found[#found + 1] = true, candidates[number] and number
      node = not candidates[number] and graph:step(node) or nil
    end
  end
  graph:free()
  return found
end

---Raises `too_large` for what `share` would copy for other processes.
---@param message userdata in which the tensors that are not copied are empty
---@param max_bytes number
---@param compact boolean
function refusal.refuse_snapshots(message, max_bytes, compact)
  local paths = Paths.new(message, { compact = compact })
  local facts = { bytes = paths.graph:totals(), max_bytes = max_bytes }
  lazy("holdall.audit.budget").refuse(paths, facts, { "make large tensors with shared = true" })
end

return refusal
