-- Folds rows whose paths differ only in an index or key, such as rows[1] to rows[9998], into one.

local folding = {}

local SMALLEST_FOLD = 4
local MOST_FIELDS = 40 -- a table with more is a dictionary, whose keys mean as little as indices
local FIELD = "()(%.[%a_][%w_*]*)"

---@class holdall.Fold<T>: { path: string, weight: number, members: T[] }

---Makes the links of a list alike: `.next.next.next` becomes `.next ... `.
---@param path string
---@return string
local function without_runs(path)
  if not path:find "(%.[%a_][%w_]*)%1" then return path end
  local last, last_end, length = nil, 0, 0
  path = path:gsub(" %.%.%. [%d,]+ steps %.%.%. ", " ... "):gsub("(%.[%a_][%w_]*) %.%.%. %1", "%1%1")
  return (path:gsub(FIELD, function(start, field)
    length = field == last and start == last_end and length + 1 or 1
    last, last_end = field, start + #field
    return length == 2 and " ... " or length > 2 and ""
  end))
end

---@param path string
---@return string
local function pattern_of(path)
  return without_runs((path:gsub('%[".-"%]', "[*]"):gsub("%[[^%]]*%]", "[*]"):gsub("(%.[%a_]+)%d[%w_]*", "%1*")))
end

---Puts `.*` for the fields of dictionaries.
---@param patterns string[]
local function hide_words(patterns)
  local hidden, is_counted, fields = {}, {}, {}
  for _, pattern in ipairs(patterns) do hidden[pattern] = pattern end
  for pattern in pairs(hidden) do
    for start, field in pattern:gmatch(FIELD) do
      local holder, path = pattern:sub(1, start - 1), pattern:sub(1, start + #field - 1)
      if not is_counted[path] then is_counted[path], fields[holder] = true, (fields[holder] or 0) + 1 end
    end
  end
  for pattern in pairs(hidden) do
    hidden[pattern] = pattern:gsub(FIELD, function(start)
      return fields[pattern:sub(1, start - 1)] > MOST_FIELDS and ".*"
    end)
  end
  for index, pattern in ipairs(patterns) do patterns[index] = hidden[pattern] end
end

---@param left holdall.Fold<any>
---@param right holdall.Fold<any>
---@return boolean
local function heavier(left, right)
  if math.abs(left.weight) ~= math.abs(right.weight) then return math.abs(left.weight) > math.abs(right.weight) end
  return left.path < right.path
end

---A member that makes up much of its group keeps a row of its own, as do the members of a small group.
---@param folds holdall.Fold<any>[]
---@param group holdall.Fold<table>
---@param field string
local function add_group(folds, group, field)
  local rest = { path = group.path, weight = 0, members = {} }
  for _, member in ipairs(group.members) do
    if #group.members < SMALLEST_FOLD or math.abs(member[field]) > math.abs(group.weight) / 3 then
      folds[#folds + 1] = { path = member.path or "", weight = member[field], members = { member } }
    else
      rest.weight, rest.members[#rest.members + 1] = rest.weight + member[field], member
    end
  end
  if #rest.members == 1 then rest.path = rest.members[1].path or "" end
  if #rest.members > 0 then folds[#folds + 1] = rest end
end

---Returns the folds, heaviest first.
---@generic T
---@param rows T[] each with a `path`, or none
---@param field string the one that holds a row's weight
---@param class_of fun(row: T): string rows of different classes are kept apart
---@return holdall.Fold<T>[]
function folding.fold(rows, field, class_of)
  local patterns, groups, folds = {}, {}, {}
  for index, row in ipairs(rows) do patterns[index] = pattern_of(row.path or "") end
  hide_words(patterns)
  for index, row in ipairs(rows) do
    local pattern = patterns[index]
    local key = class_of(row) .. "\0" .. pattern
    local group = groups[key] or { path = pattern, weight = 0, members = {} }
    groups[key], group.weight, group.members[#group.members + 1] = group, group.weight + row[field], row
  end
  for _, group in pairs(groups) do add_group(folds, group, field) end
  table.sort(folds, heavier)
  return folds
end

return folding
