-- A few words on what an object is.

local steps = require "holdall.steps"
local wording = require "holdall.wording"

local descriptions = {}

local LONGEST_NAME, LONGEST_PREVIEW = 100, 20

local TORCH_TYPES = {
  uint8 = "Byte", int8 = "Char", int16 = "Short", int32 = "Int", int64 = "Long",
  float16 = "Half", float32 = "Float", float64 = "Double",
}

---What a node of the kind "name" is called, such as "pl.tablex.size", and its form.
---@param tree holdall.Tree
---@param node holdall.Node
---@return string name
---@return string form
function descriptions.name(tree, node)
  local form, labels = tree.graph:form(node)
  if form == "module" and labels[1] == "_G" and labels[2] then table.remove(labels, 1) end
  return wording.printable(form == "module" and table.concat(labels, ".") or labels[1], LONGEST_NAME), form
end

---The name of a class, which is a metatable or the first item of a built object.
---@param tree holdall.Tree
---@param class holdall.Node
---@return string?
local function class_name(tree, class)
  local kind = tree:node(class)
  if kind == "name" then return (descriptions.name(tree, class)) end
  local name
  if kind == "object" then
    name = select(2, tree.graph:form(class))[1]
  elseif kind == "string" then
    name = tree.graph:string(class)
  else
    local fields = tree:fields(class)
    name = fields.__typename or fields.__name
    if type(name) == "number" then name = tree:node(name) == "string" and tree.graph:string(name) end
  end
  return type(name) == "string" and wording.printable(name, LONGEST_NAME) or nil
end

---The name of the class of a built object.
---@param tree holdall.Tree
---@param node holdall.Node
---@return string
function descriptions.class(tree, node)
  local _, labels, class = tree.graph:form(node)
  local name = labels[1] or class and tree:fields(class).name -- Torch7's bridge may describe a class in a table
  if type(name) == "string" then return wording.printable(name, LONGEST_NAME) end
  return class and class_name(tree, class) or "object"
end

---@type table<holdall.ObjectKind, fun(tree: holdall.Tree, node: holdall.Node): string>
local describers = {}

function describers.table(tree, node)
  local items, fields, metatable = tree.graph:table(node)
  local text = metatable and class_name(tree, metatable) or "table"
  if items > 0 then text = text .. ", " .. wording.count(items, "item") end
  if fields > 0 then text = text .. ", " .. wording.count(fields, "field") end
  return items + fields == 0 and text .. ", empty" or text
end

describers["function"] = function(tree, node)
  local source = tree:code(node).source
  return source and "function, " .. source or "function"
end

function describers.string(tree, node) return "string " .. steps.quote(tree.graph:string(node), LONGEST_PREVIEW) end

function describers.tensor(tree, node)
  local dtype, shape, is_torch = tree.graph:tensor(node)
  local sizes = {}
  for i, size in ipairs(shape) do sizes[i] = ("%.0f"):format(size) end
  local name = is_torch and TORCH_TYPES[dtype] and "torch." .. TORCH_TYPES[dtype] .. "Tensor" or "tensor " .. dtype
  return name .. "[" .. table.concat(sizes, "x") .. "]"
end

function describers.storage(tree, node)
  local views = tree.graph:storage(node)
  return views > 1 and "storage of " .. wording.count(views, "view") or "storage"
end

function describers.cdata(tree, node)
  local form, labels = tree.graph:form(node)
  return "cdata " .. wording.printable(labels[1], LONGEST_NAME) .. (form == "array" and "[]" or "")
end

function describers.object(tree, node)
  local form, name = tree.graph:form(node), descriptions.class(tree, node)
  if form == "torch object" then return name end
  return form == "torch definition" and "class " .. name or name .. ", saved by its hook"
end

function describers.name(tree, node) return descriptions.name(tree, node) .. ", by name" end

function describers.blocker(tree, node)
  return wording.printable(select(2, tree.graph:form(node))[1]) .. ", unsendable"
end

---@param tree holdall.Tree
---@param node holdall.Node
---@return string
function descriptions.describe(tree, node) return describers[tree:node(node)](tree, node) end

return descriptions
