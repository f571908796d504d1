-- How a diff reads: the few changes that explain the others.

local folding = require "holdall.audit.folding"
local wording = require "holdall.wording"

local diff_text = {}

local MOST_ROWS, MOST_GROUPS, MOST_ROWS_UNDER_GROUPS = 15, 10, 6
local ROOTS = { value = true, ["(roots)"] = true, ["the main thread"] = true, ["the running coroutine"] = true }
local STORAGE = " -> storage"
local EXPLAINED = 0.95 -- a row says nothing new if this much of its change is in one row below it

---@param bytes integer
---@return string
local function signed(bytes) return (bytes > 0 and "+" or "") .. wording.size(bytes) end

---@param change holdall.Change
---@return "new"|"gone"|"grew"|"shrank"
local function verdict(change)
  return change.before == 0 and "new" or change.after == 0 and "gone" or change.change > 0 and "grew" or "shrank"
end

---Whether a report's path ends on a link far down a list. Each of those retains the next, so they cannot be summed.
---@param path string
---@param is_census boolean
---@return boolean
local function is_inner_link(path, is_census)
  local link = not is_census and path:match "%.[%a_][%w_]*$"
  return link and path:sub(-3 * #link) == link:rep(3) or false
end

---Without the root, which the headline covers, holdall's own modules, and the storages and links that the rows of
---their holders cover.
---@param changes holdall.Change[]
---@param is_census boolean
---@return holdall.Change[]
local function worth_showing(changes, is_census)
  local by_tensor, is_covered, kept = {}, {}, {}
  for _, change in ipairs(changes) do
    if change.path:sub(-#STORAGE) == STORAGE then by_tensor[change.path:sub(1, -#STORAGE - 1)] = change end
  end
  for _, change in ipairs(changes) do
    local storage = by_tensor[change.path]
    if storage and change.change / storage.change >= EXPLAINED then is_covered[storage] = true end
  end
  for _, change in ipairs(changes) do
    local is_noise = ROOTS[change.path] or change.path:find '^package%.loaded%["holdall%.'
    if not is_covered[change] and not is_noise and not is_inner_link(change.path, is_census) then
      kept[#kept + 1] = change
    end
  end
  return #kept > 0 and kept or changes
end

---A variable's place follows its indexing, so `local x in a.lua:3` leads to `local x.y in a.lua:3`.
---@param path string
---@return string
local function without_places(path) return (path:gsub(" in [^ ]+:%d+", "")) end

---The folds whose paths lead to that of another.
---@param by_path table<string, holdall.Fold<holdall.Change>>
---@param fold holdall.Fold<holdall.Change>
---@return holdall.Fold<holdall.Change>[]
local function folds_above(by_path, fold)
  local above, path = {}, without_places(fold.path)
  for step in path:gmatch "()[.%[ ]" do above[#above + 1] = by_path[path:sub(1, step - 1)] end
  return above
end

---Without the folds that have nearly all of their change in one below them, and those that only came or went with one
---above them.
---@param folds holdall.Fold<holdall.Change>[]
---@return holdall.Fold<holdall.Change>[]
local function causes(folds)
  local by_path, is_explained, kept = {}, {}, {}
  for index = #folds, 1, -1 do by_path[without_places(folds[index].path)] = folds[index] end
  for _, fold in ipairs(folds) do
    for _, above in ipairs(folds_above(by_path, fold)) do
      if fold.weight / above.weight >= EXPLAINED then is_explained[above] = true end
    end
  end
  for _, fold in ipairs(folds) do
    local fate, is_cause = verdict(fold.members[1]), not is_explained[fold]
    for _, above in ipairs((fate == "new" or fate == "gone") and folds_above(by_path, fold) or {}) do
      local is_part = verdict(above.members[1]) == fate and fold.weight / above.weight <= 1
      if is_part and not is_explained[above] then is_cause = false end
    end
    kept[#kept + 1] = is_cause and fold or nil
  end
  return kept
end

---@param fold holdall.Fold<holdall.Change>
---@return string
local function word_row(fold)
  local first, count, are_alike = fold.members[1], 0, true
  for _, member in ipairs(fold.members --[[@as table[] ]]) do
    count = count + (member.count or 1)
    are_alike = are_alike and not member.count and member.description == first.description
  end
  local note = verdict(first)
  if count > 1 then
    note = wording.count(count) .. " " .. note
  elseif first.before > 0 and first.after > 0 then
    note = wording.size(first.before) .. " -> " .. wording.size(first.after)
  end
  local description = first.description == "" and "" or (are_alike and "; " or "; such as ") .. first.description
  return ("%12s  %s  (%s%s)"):format(signed(fold.weight), fold.path, note, description)
end

---Lines for the groups that multiplied or grew, each with the path that holds it.
---@param groups holdall.GroupChange[]
---@return string[]
function diff_text.group_lines(groups)
  local lines = {}
  for index = 1, math.min(#groups, MOST_GROUPS) do
    local group = groups[index]
    local count = group.count > 0 and wording.count(group.count) .. " more" or "larger"
    lines[#lines + 1] = ("%12s  %s  (%s)"):format(signed(group.bytes), group.name, count)
    if group.path then lines[#lines + 1] = (" "):rep(14) .. "at " .. group.path end
  end
  local others = #groups - MOST_GROUPS
  if others > 0 then lines[#lines + 1] = "  and " .. wording.count(others, "smaller group") end
  return lines
end

---@param before integer
---@param after integer
---@return string
local function word_totals(before, after)
  return ("%s -> %s (%s)"):format(wording.size(before), wording.size(after),
    before == after and "no change" or signed(after - before))
end

---@param result holdall.Diff
---@param heap integer[]?
---@return string
local function headline(result, heap)
  local totals = word_totals(result.before, result.after)
  if not heap then return totals end
  return ("Storages: %s; Lua's heap, garbage included: %s"):format(totals:gsub(" %(no change%)", ""),
    word_totals(heap[1], heap[2]))
end

---@param result holdall.Diff
---@param basis holdall.DiffBasis
---@param rows? integer
---@return string
function diff_text.render(result, basis, rows)
  local lines, grown = { headline(result, basis.lua_heaps) }, {}
  for _, group in ipairs(result.groups or {}) do grown[#grown + 1] = group.path and group end
  if #grown > 0 then lines[2] = "\n      growth  group\n" .. table.concat(diff_text.group_lines(grown), "\n") end
  local changes = worth_showing(basis.summary or result.changes, basis.lua_heaps ~= nil)
  local folds = causes(folding.fold(changes, "change", verdict))
  local shown = math.min(#folds, rows or #grown > 0 and MOST_ROWS_UNDER_GROUPS or MOST_ROWS)
  if shown > 0 then lines[#lines + 1] = "\n      change  path" end
  for index = 1, shown do lines[#lines + 1] = word_row(folds[index]) end
  if #folds > shown then lines[#lines + 1] = "  and " .. wording.count(#folds - shown, "smaller change") end
  return table.concat(lines, "\n")
end

return diff_text
