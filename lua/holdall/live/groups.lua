-- Names the groups of like objects: by class, by a function's defining line, or by set of keys.

local steps = require "holdall.steps"
local wording = require "holdall.wording"

-- Compiled code would keep the trees that it saw alive.
require "holdall.interpreted"()

local groups = {}

local MOST_KEYS, LONGEST_NAME = 8, 100
local CLASS_FIELDS = { "__typename", "__name" }

groups.KINDS = {
  roots = "all that is alive", table = "weak table or registry", buffer = "string.buffer", trace = "compiled trace",
  vm = "LuaJIT's own state, string table and buffers",
}

---@param keys string[]
---@param field_count integer
---@param has_items boolean
---@return string
local function word_keys(keys, field_count, has_items)
  if field_count == 0 then return has_items and "list" or "empty table" end
  if #keys == 0 then return "dictionary" end
  table.sort(keys)
  local words = { has_items and "[1]" or nil }
  for index = 1, math.min(#keys, MOST_KEYS) do words[#words + 1] = steps.key(keys[index]):gsub("^%.", "") end
  if field_count > math.min(#keys, MOST_KEYS) then words[#words + 1] = "..." end
  return "{" .. table.concat(words, ", ") .. "}"
end

---What a class calls itself, or else what the program calls it.
---@param graph holdall.HeapGraph
---@param class holdall.Node
---@param link holdall.Link?
---@return string?
local function word_class(graph, class, link)
  for _, field in ipairs(CLASS_FIELDS) do
    local name = graph:field(class, field)
    if name and graph:node(name) == "string" then return wording.printable(graph:detail(name), LONGEST_NAME) end
  end
  if not link then return nil end
  local _, _, step, name = graph:link(link)
  return wording.printable(step == "local" and name:match "^local ([^\n]*)" or name, LONGEST_NAME)
end

---The name of every group.
---@param heap holdall.Heap
---@param rows integer[] from graph:groups
---@return table<integer, string>
function groups.names(heap, rows)
  local graph, names, classes, class_groups = heap.graph, {}, {}, {}
  for index = 1, #rows, 3 do
    local group = rows[index]
    local kind, rule, detail, field_count = graph:group(group)
    names[group] = groups.KINDS[kind] or kind
    if rule == "class" then
      classes[detail], class_groups[group] = true, detail
    elseif kind == "table" and rule ~= "kind" then
      names[group] = word_keys(detail, field_count --[[@as integer]], rule == "list")
    elseif kind == "function" then
      names[group] = detail == "" and "C function" or "function, " .. wording.printable(detail)
    elseif kind == "cdata" then
      names[group] = "cdata " .. wording.printable(heap.type_names[detail], LONGEST_NAME)
    end
  end
  local links = graph:naming_links(classes)
  for group, class in pairs(class_groups) do
    names[group] = word_class(graph, class, links[class]) or names[group] .. " with a metatable"
  end
  return names
end

---@param left holdall.Group
---@param right holdall.Group
---@return boolean
function groups.is_larger(left, right)
  return left.bytes > right.bytes or (left.bytes == right.bytes and left.name < right.name)
end

---Groups that have one name are one.
---@param rows integer[] from graph:groups
---@param names table<integer, string>
---@return holdall.Group[] largest first
function groups.add_up(rows, names)
  local list, by_name = {}, {}
  for index = 1, #rows, 3 do
    local name = names[rows[index]]
    local group = by_name[name] or { name = name, count = 0, bytes = 0 }
    if not by_name[name] then list[#list + 1], by_name[name] = group, group end
    group.count, group.bytes = group.count + rows[index + 1], group.bytes + rows[index + 2]
  end
  table.sort(list, groups.is_larger)
  return list
end

return groups
