-- The options --only and --dtype of `holdall convert`.

local console = require "holdall.cli.console"
local core = require "holdall.core"
local dtypes = require "holdall.dtypes"
local wording = require "holdall.wording"

local selection = {}

---`*` stands for any text. Each piece is taken at its first place, so no pattern is slow.
---@param name string
---@param pattern string
---@return boolean
local function matches(name, pattern)
  local first, middle, last = pattern:match "^([^*]*)(.*%*)([^*]*)$"
  if not first then return name == pattern or name:sub(1, #pattern + 1) == pattern .. "." end
  if name:sub(1, #first) ~= first then return false end
  local reached = #first
  for piece in middle:gmatch "[^*]+" do
    reached = select(2, name:find(piece, reached + 1, true))
    if not reached then return false end
  end
  return #name - #last >= reached and name:sub(#name - #last + 1) == last
end

---@param names string[]
---@param is_kept table<string, boolean>
---@return string[]
local function kept(names, is_kept)
  local list = {}
  for _, name in ipairs(names) do list[#list + 1] = is_kept[name] and name or nil end
  return list
end

---Drops the tensors that no pattern names. A pattern that names none is a mistake.
---@param found holdall.Weights
---@param patterns string[]
---@return string[] dropped
function selection.keep_only(found, patterns)
  local is_kept, dropped = {}, {}
  for _, pattern in ipairs(patterns) do
    local has_matched = false
    for _, name in ipairs(found.names) do
      if matches(name, pattern) then is_kept[name], has_matched = true, true end
    end
    if not has_matched then
      console.fail(("--only '%s' matches no tensor%s"):format(wording.printable(pattern, 200),
        found.names[1] and ("; one is called '%s'"):format(wording.printable(found.names[#found.names], 200)) or ""))
    end
  end
  for _, name in ipairs(found.names) do
    if not is_kept[name] then dropped[#dropped + 1], found.tensors[name] = name, nil end
  end
  for _, list in ipairs { "names", "renamed", "repeated" } do found[list] = kept(found[list], is_kept) end
  return dropped
end

---Integers stay as they are: they are counts and indices, which rounding would break.
---@param found holdall.Weights
---@param dtype string
function selection.convert(found, dtype)
  for name, tensor in pairs(found.tensors) do
    if core.is_tensor(tensor) and dtypes.is_float(tensor:dtype()) and tensor:dtype() ~= dtype then
      found.tensors[name] = core.tensor(dtype, tensor:shape()):copy(tensor)
    end
  end
end

return selection
