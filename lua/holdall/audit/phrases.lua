-- Parts of the audit's warnings.

local steps = require "holdall.steps"
local wording = require "holdall.wording"

local phrases = {}

local MOST_LISTED = 3

---@param set table<string, true>
---@return string[]
function phrases.sorted_keys(set)
  local keys = {}
  for key in pairs(set) do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

---"cfg.lr", "cfg.lr and cfg.decay", or "cfg.a, cfg.b, cfg.c and 2 more".
---@param names string[]
---@param owner string? the table that they are fields of
---@return string
function phrases.listing(names, owner)
  local words = {}
  for i = 1, math.min(#names, MOST_LISTED) do
    words[i] = owner and owner .. steps.key(names[i]) or wording.printable(names[i])
  end
  local last = #names > MOST_LISTED and wording.count(#names - MOST_LISTED) .. " more" or table.remove(words)
  return #words > 0 and table.concat(words, ", ") .. " and " .. last or last
end

---@param tree holdall.Tree
---@param holder holdall.Node
---@return string
function phrases.subject(tree, holder)
  local source = tree:code(holder).source
  return source and "the function at " .. source or "the function"
end

return phrases
