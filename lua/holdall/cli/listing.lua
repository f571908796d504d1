-- What `holdall show` prints: a value, much as Lua source would give it.

local steps = require "holdall.steps"
local tables = require "holdall.cli.tables"
local tensors = require "holdall.formats.tensors"
local wording = require "holdall.wording"

local listing = {}

local FIRST_ELEMENTS = 6
local LONGEST_STRING = 200
local LONGEST_INLINE = 80
local DEEPEST = 1000 -- tables are listed by recursion

---@class holdall.ListingLimits
---@field depth integer
---@field items integer

---Where a table is opened: at its shortest path, of those that are shown.
---@class holdall.Home
---@field path string
---@field depth integer from 1
---@field keys any[]
---@field is_opened? boolean

---@class holdall.Listing: holdall.ListingLimits
---@field homes table<table, holdall.Home>

---@param text string
---@return string
local function word_string(text)
  return steps.quote(text, LONGEST_STRING) .. (#text > LONGEST_STRING and " (" .. wording.size(#text) .. ")" or "")
end

---@param tensor holdall.Tensor
---@return string
local function first_elements(tensor)
  local shape, index, words = tensor:shape(), {}, {}
  for position = 0, math.min(tensor:count(), FIRST_ELEMENTS) - 1 do
    local rest = position
    for dimension = #shape, 1, -1 do
      index[dimension], rest = rest % shape[dimension] + 1, math.floor(rest / shape[dimension])
    end
    local element = tensor:get(unpack(index))
    local is_fraction = type(element) == "number" and element % 1 ~= 0
    words[position + 1] = is_fraction and ("%.5g"):format(element) or tostring(element):gsub("U?LL$", "")
  end
  if tensor:count() > FIRST_ELEMENTS then words[#words + 1] = "..." end
  return #words > 0 and " { " .. table.concat(words, ", ") .. " }" or ""
end

---@param value any anything but a table that is to be opened
---@return string
local function word_leaf(value)
  local kind, tensor = type(value), tensors.accept(value)
  if tensor then return tostring(value) .. first_elements(tensor) end
  if kind == "string" then return word_string(value) end
  if kind == "number" then return steps.key(value):sub(2, -2) end
  if kind == "function" or kind == "userdata" or kind == "thread" then return "<" .. kind .. ">" end
  return wording.printable((tostring(value):gsub(": 0x%x+$", "")))
end

---@param root any
---@param limits holdall.ListingLimits
---@return table<table, holdall.Home>
local function find_homes(root, limits)
  local homes, queue = {}, {}
  local function add(value, path, depth)
    if type(value) ~= "table" or homes[value] then return end
    homes[value], queue[#queue + 1] = { path = path, depth = depth, keys = tables.keys(value) }, value
  end
  add(root, "value", 1)
  for _, object in ipairs(queue) do
    local home = homes[object]
    for position = 1, home.depth <= limits.depth and math.min(#home.keys, limits.items) or 0 do
      local key = home.keys[position]
      add(key, home.path .. steps.arrow "key", home.depth + 1)
      add(rawget(object, key), home.path .. steps.key(key), home.depth + 1)
    end
  end
  return homes
end

local word_value

---@param state holdall.Listing
---@param object table
---@param position integer among its keys
---@return string
local function word_item(state, object, position)
  local home = state.homes[object]
  local key = home.keys[position]
  local step = steps.key(key)
  local name = rawequal(key, position) and "" or step:find "^%." and step:sub(2) .. " = "
    or "[" .. word_value(state, key, home.path .. steps.arrow "key") .. "] = "
  return name .. word_value(state, rawget(object, key), home.path .. step)
end

---@param state holdall.Listing
---@param object table
---@return string
local function word_table(state, object)
  local home, class, items = state.homes[object], tables.class(object), {}
  local count, opening = #home.keys, class and wording.printable(class, LONGEST_STRING) .. " {" or "{"
  home.is_opened = true
  if count == 0 then return opening .. "}" end
  if home.depth > state.depth then return ("%s ... %s }"):format(opening, wording.count(count, "item")) end
  for position = 1, math.min(count, state.items) do items[position] = word_item(state, object, position) end
  if count > state.items then items[#items + 1] = "... " .. wording.count(count - state.items) .. " more" end
  local inline, indent = table.concat(items, ", "), "\n" .. ("  "):rep(home.depth - 1)
  if #inline <= LONGEST_INLINE and not inline:find "\n" then return opening .. " " .. inline .. " }" end
  return opening .. indent .. "  " .. table.concat(items, "," .. indent .. "  ") .. indent .. "}"
end

---@param state holdall.Listing
---@param value any
---@param path string
---@return string
function word_value(state, value, path)
  if type(value) ~= "table" then return word_leaf(value) end
  local home = state.homes[value]
  return (home.is_opened or home.path ~= path) and "<same as " .. home.path .. ">" or word_table(state, value)
end

---@param value any
---@param limits holdall.ListingLimits
---@return string
function listing.of_value(value, limits)
  local state = { depth = math.min(limits.depth, DEEPEST), items = limits.items }
  state.homes = find_homes(value, state)
  return word_value(state, value, "value")
end

---For a value that cannot be loaded: its largest objects.
---@param report holdall.Report
---@param limits holdall.ListingLimits
---@return string
function listing.of_report(report, limits)
  local tree, lines = assert(require("holdall.audit.report").tree(report)), {}
  for index, node in ipairs(tree:largest(limits.items)) do
    lines[index] = tree:path(node) .. ": " .. tree:describe(node)
  end
  table.sort(lines)
  if report.count > #lines then lines[#lines + 1] = "... " .. wording.count(report.count - #lines) .. " more" end
  return table.concat(lines, "\n")
end

return listing
