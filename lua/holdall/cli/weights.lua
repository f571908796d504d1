-- Finds every tensor in a model, names each by its path, and notes all that is no tensor.

local core = require "holdall.core"
local errors = require "holdall.errors"
local safetensors = require "holdall.formats.safetensors"
local tables = require "holdall.cli.tables"
local tensors = require "holdall.formats.tensors"
local unloadable = require "holdall.formats.unloadable"
local wording = require "holdall.wording"

local weights = {}

local MOST_NAME_BYTES = 100000000 -- what a safetensors header may take

---A step of a path. Names are joined only when needed, as in a long chain they would take quadratic space.
---@class holdall.Place
---@field parent? holdall.Place
---@field step? string
---@field value any
---@field is_inner? boolean in a function or a metatable, where only tensors are of interest

---@class holdall.Weights
---@field tensors table<string, any> by name; one of a type that holdall lacks is a table
---@field names string[]
---@field renamed string[] names that got a suffix, as two paths read the same
---@field repeated string[] further names of a tensor that has one
---@field others table<string, holdall.Place[]> what is no tensor, by what it is

---@param place holdall.Place
---@return string
function weights.name(place)
  local reversed, steps = {}, {}
  while place.parent do reversed[#reversed + 1], place = place.step, assert(place.parent) end
  for index = #reversed, 1, -1 do steps[#steps + 1] = reversed[index] end
  return #steps > 0 and table.concat(steps, ".") or "value"
end

---@param key any
---@return string
local function step_of(key)
  if type(key) == "string" then return core.is_utf8(key) and key or wording.printable(key) end
  if type(key) == "number" then return ("%.17g"):format(key) end
  return type(key) == "boolean" and tostring(key) or "<" .. type(key) .. ">"
end

---@alias holdall.AddPlace fun(step: string, value: any, is_inner: boolean?)

---@param object table
---@param add holdall.AddPlace
local function open_table(object, add)
  for _, key in ipairs(tables.keys(object)) do
    add(step_of(key), rawget(object, key))
    add("<key>", key, true)
  end
  add("<metatable>", debug.getmetatable(object), true)
end

---@param fn function
---@param add holdall.AddPlace
local function open_function(fn, add)
  local stored = unloadable.original(fn)
  for index = 1, stored and #stored.upvalues or debug.getinfo(fn, "u").nups do
    local name, value = debug.getupvalue(fn, index)
    if stored then name, value = stored.upvalues[index].name, stored.upvalues[index].value end
    add(name ~= "" and step_of(name) or step_of(index), value, true)
  end
  add("<environment>", getfenv(fn), true)
end

---@param found holdall.Weights
---@param what string
---@param place holdall.Place
local function note_other(found, what, place)
  if place.is_inner then return end
  found.others[what] = found.others[what] or {}
  table.insert(found.others[what], place)
end

---Breadth first, so that a table that is reached twice gives its tensors the shorter names.
---@param root any
---@param found holdall.Weights
---@return holdall.Place[] places of the tensors
local function explore(root, found)
  local queue, opened, places = { { value = root } }, {}, {}
  for _, module in pairs(package.loaded) do opened[module] = true end
  for _, place in ipairs(queue) do
    local value, kind = place.value, type(place.value)
    local function add(step, item, is_inner)
      if is_inner and type(item) ~= "table" and type(item) ~= "function" and type(item) ~= "userdata" then return end
      queue[#queue + 1] = { parent = place, step = step, value = item, is_inner = is_inner or place.is_inner }
    end
    if tensors.accept(value) or safetensors.raw_bytes(value) then
      places[#places + 1] = place
    elseif kind ~= "table" and kind ~= "function" then
      note_other(found, kind == "cdata" and "FFI value" or kind == "userdata" and "object" or kind, place)
    elseif opened[value] then
      note_other(found, "repeated " .. kind, place)
    else
      opened[value] = true
      local what = kind == "function" and kind or tables.class(value) and "class name"
        or next(value) == nil and "empty table"
      if what then note_other(found, what, place) end
      if kind == "table" then open_table(value, add) else open_function(value, add) end
    end
  end
  return places
end

---A name that some path gives is never one that is made up for another.
---@param found holdall.Weights
---@param places holdall.Place[]
local function give_names(found, places)
  local uses, bytes, named = { __metadata__ = 1 }, 0, {}
  local is_natural = {}
  for index, place in ipairs(places) do
    found.names[index] = weights.name(place)
    is_natural[found.names[index]], bytes = true, bytes + #found.names[index]
    if bytes > MOST_NAME_BYTES then errors.raise("too_large", "the tensors' paths are too long to serve as names") end
  end
  for index, place in ipairs(places) do
    local path = found.names[index]
    local name = path
    repeat
      uses[path] = (uses[path] or 0) + 1
      if uses[path] > 1 then name = path .. "#" .. uses[path] end
    until name == path or not is_natural[name]
    if name ~= path then table.insert(found.renamed, name) end
    if named[place.value] then table.insert(found.repeated, name) end
    found.names[index], found.tensors[name], named[place.value] = name, tensors.accept(place.value) or place.value, true
  end
end

---@param model any
---@return holdall.Weights
function weights.find(model)
  local found = { tensors = {}, names = {}, renamed = {}, repeated = {}, others = {} }
  give_names(found, explore(model, found))
  return found
end

return weights
