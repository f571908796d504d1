-- An nn module makes its `output` and other buffers in its first step, and uses them again in each later one. What
-- fills a field of a module for the first time is therefore no leak; what grows after that is.

-- Compiled code would keep the trees that it saw alive.
require "holdall.interpreted"()

local nn_buffers = {}

local IS_BASE_CLASS = { ["nn.Module"] = true, ["nn.Criterion"] = true }
local MAY_BE_LIST = { output = true, gradInput = true }

---@param graph holdall.HeapGraph
---@param node holdall.Node
---@return holdall.Node?
local function metatable_of(graph, node)
  local link = graph:links_from(node)[1]
  if not link then return nil end
  local _, target, step = graph:link(link)
  return step == "metatable" and target or nil
end

---@param graph holdall.HeapGraph
---@param class holdall.Node?
---@return boolean
local function is_module_class(graph, class)
  local seen = {}
  while class and not seen[class] do
    local name = graph:field(class, "__typename")
    if not name or graph:node(name) ~= "string" then return false end
    if IS_BASE_CLASS[graph:detail(name)] then return true end
    seen[class] = true
    class = metatable_of(graph, class)
  end
  return false
end

---@param tree holdall.LiveTree
---@return table<string, holdall.Node> by path
local function find_modules(tree)
  local graph, is_module_group, modules = tree.graph, {}, {}
  for group in pairs(tree.group_names) do
    local kind, rule, class = graph:group(group)
    is_module_group[group] = kind == "table" and rule == "class" and is_module_class(graph, class) or nil
  end
  for _, node in ipairs(next(is_module_group) and graph:select "table" or {}) do
    if is_module_group[graph:group_of(node)] then modules[tree:path(node)] = node end
  end
  return modules
end

---@class holdall.NnBuffer
---@field nodes holdall.Node[] its tensors, and the lists that they are in
---@field is_filled boolean

---The fields of a module that hold tensors.
---@param graph holdall.HeapGraph
---@param module holdall.Node
---@return table<string, holdall.NnBuffer>
local function buffers_of(graph, module)
  local buffers = {}
  for _, link in ipairs(graph:links_from(module)) do
    local _, value, step, key = graph:link(link)
    local kind = graph:node(value)
    if step == "field" and key and (kind == "tensor" or kind == "table" and MAY_BE_LIST[key]) then
      local buffer, seen = { nodes = { value }, is_filled = false }, { [value] = true }
      for _, node in ipairs(buffer.nodes) do
        local storage = graph:node(node) == "tensor" and graph:view(node)
        if storage and select(2, graph:node(storage)) > 0 then buffer.is_filled = true end
        for _, inner in ipairs(graph:node(node) == "table" and graph:links_from(node) or {}) do
          local _, item, inner_step = graph:link(inner)
          if inner_step == "item" and not seen[item] then buffer.nodes[#buffer.nodes + 1], seen[item] = item, true end
        end
      end
      buffers[key] = buffer
    end
  end
  return buffers
end

---Makes the buffers that are new, or newly filled, incidental in both trees, which must have been weighed.
---@param old holdall.LiveTree
---@param new holdall.LiveTree
---@return table<holdall.Node, true> tensors of the new tree
function nn_buffers.excuse(old, new)
  local old_modules, excused = find_modules(old), {}
  for path, module in pairs(next(old_modules) and find_modules(new) or {}) do
    local before = old_modules[path] and buffers_of(old.graph, old_modules[path])
    for key, buffer in pairs(before and buffers_of(new.graph, module) or {}) do
      if not before[key] or buffer.is_filled and not before[key].is_filled then
        old.graph:excuse(old_modules[path]) -- a new field may make the module itself larger
        new.graph:excuse(module)
        for _, node in ipairs(before[key] and before[key].nodes or {}) do old.graph:excuse(node) end
        for _, node in ipairs(buffer.nodes) do
          new.graph:excuse(node)
          excused[node] = true
        end
      end
    end
  end
  return excused
end

return nn_buffers
