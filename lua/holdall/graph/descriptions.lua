-- A few words on what an object is.

local coroutines = require "holdall.graph.coroutines"
local steps = require "holdall.steps"
local vocabulary = require "holdall.t7_vocabulary"
local wording = require "holdall.wording"

local descriptions = {}

local LONGEST_NAME, LONGEST_PREVIEW = 100, 20

local FIRST_PATH = { export = 3, marker = 1, ["local"] = 1 }

---What a node of the kind "name" is called, such as "pl.tablex.size", and its form. All that modules have count as one.
---@param paths holdall.Paths
---@param node holdall.Node
---@return string name
---@return string form
function descriptions.name(paths, node)
  local form, labels = paths.graph:form(node)
  if form == "registered part" then return wording.printable(labels[1], LONGEST_NAME), "registered" end
  local path = form == "module" and table.concat(labels, "\0") or labels[FIRST_PATH[form]]
  if not path then return wording.printable(labels[1], LONGEST_NAME), form end
  return wording.printable(path:gsub("^_G%z", ""):gsub("%z", "."), LONGEST_NAME), "module"
end

---The name of a class, which is a metatable or the first item of a built object.
---@param paths holdall.Paths
---@param class holdall.Node
---@return string?
local function class_name(paths, class)
  local kind = paths:node(class)
  if kind == "name" then return (descriptions.name(paths, class)) end
  local name
  if kind == "object" then
    local form, labels = paths.graph:form(class)
    if form == "known table" then return nil end
    name = labels[1]
  elseif kind == "string" then
    name = paths.graph:string(class)
  else
    local fields = paths:fields(class)
    name = fields.__typename or fields.__name
    if type(name) == "number" then name = paths:node(name) == "string" and paths.graph:string(name) end
  end
  return type(name) == "string" and wording.printable(name, LONGEST_NAME) or nil
end

---The name of the class of a built object.
---@param paths holdall.Paths
---@param node holdall.Node
---@return string
function descriptions.class(paths, node)
  local _, labels, class = paths.graph:form(node)
  local name = labels[1] or class and paths:fields(class).name -- Torch7's bridge may describe a class in a table
  if type(name) == "string" then return wording.printable(name, LONGEST_NAME) end
  return class and class_name(paths, class) or "object"
end

---@param name string "table", or that of a class
---@param items integer
---@param fields integer
---@return string
function descriptions.table(name, items, fields)
  if items > 0 then name = name .. ", " .. wording.count(items, "item") end
  if fields > 0 then name = name .. ", " .. wording.count(fields, "field") end
  return items + fields == 0 and name .. ", empty" or name
end

---@param start string
---@return string
function descriptions.string(start) return "string " .. steps.quote(start, LONGEST_PREVIEW) end

---@param views integer
---@return string
function descriptions.storage(views) return views > 1 and "storage of " .. wording.count(views, "view") or "storage" end

---@type table<holdall.ObjectKind, fun(paths: holdall.Paths, node: holdall.Node): string>
local describers = {}

function describers.table(paths, node)
  local items, fields, metatable = paths.graph:table(node)
  return descriptions.table(metatable and class_name(paths, metatable) or "table", items, fields)
end

describers["function"] = function(paths, node)
  local source = paths:code(node).source
  return source and "function, " .. source or "function"
end

function describers.string(paths, node) return descriptions.string((paths.graph:string(node))) end

function describers.tensor(paths, node)
  local dtype, shape, is_torch = paths.graph:tensor(node)
  local sizes = {}
  for i, size in ipairs(shape) do sizes[i] = ("%.0f"):format(size) end
  local word = is_torch and vocabulary.TYPE_NAMES[dtype]
  local name = word and "torch." .. word .. "Tensor" or "tensor " .. dtype
  return name .. "[" .. table.concat(sizes, "x") .. "]"
end

function describers.storage(paths, node) return descriptions.storage((paths.graph:storage(node))) end

function describers.cdata(paths, node)
  local form, labels = paths.graph:form(node)
  local is_array = form == "FFI array" or form == "FFI structs"
  return "cdata " .. wording.printable(labels[1], LONGEST_NAME) .. (is_array and "[]" or "")
end

function describers.object(paths, node)
  local form, name = paths.graph:form(node), descriptions.class(paths, node)
  if form == "torch object" then return name end
  if form == "known table" then return "table" end
  return form == "torch definition" and "class " .. name or name .. ", saved by its hook"
end

describers.coroutine, describers.frame = coroutines.describe, coroutines.describe

function describers.name(paths, node) return descriptions.name(paths, node) .. ", by name" end

function describers.blocker(paths, node)
  return wording.printable(select(2, paths.graph:form(node))[1]) .. ", unsendable"
end

---@param paths holdall.Paths
---@param node holdall.Node
---@return string
function descriptions.describe(paths, node) return describers[paths:node(node)](paths, node) end

return descriptions
