-- Names the heaviest parts of a value, and says how to be rid of them.

local wording = require "holdall.wording"

local advice = {}

local NOTABLE_SHARE = 0.1
local MOST_PARTS = 3
local NEAREST_STEPS = 32
local NN_BUFFERS = { output = true, gradInput = true, finput = true, fgradInput = true }

---The few objects that account for most of a node's weight, heaviest first, or else the node itself. None of them holds
---another, and a tensor stands for its storage.
---@param tree holdall.Tree
---@param node holdall.Node
---@return holdall.Node[]
local function parts_of(tree, node)
  local length, bulk = tree:chain(node)
  if length or tree:node(node) == "tensor" or tree:depth(node) >= NEAREST_STEPS then return { bulk or node } end
  local parts, bytes = {}, 0
  for _, child in ipairs(tree:children(tree:body(node), MOST_PARTS)) do
    if tree:retained(child) < NOTABLE_SHARE * tree:retained(0) then break end
    for _, part in ipairs(parts_of(tree, child)) do parts[#parts + 1] = part end
  end
  table.sort(parts, function(a, b) return tree:is_heavier(a, b) end)
  while #parts > MOST_PARTS do table.remove(parts) end
  for _, part in ipairs(parts) do bytes = bytes + tree:retained(part) end
  return bytes > tree:retained(node) / 2 and parts or { node }
end

---@param tree holdall.Tree
---@return holdall.Node[]
function advice.heaviest(tree) return tree.root and parts_of(tree, tree.root) or {} end

---The last step on the way to a node by which it came along unasked, and the node that this step leads to.
---@param tree holdall.Tree
---@param node holdall.Node
---@return holdall.Step? step
---@return string name of the variable, or else the path
local function capture_of(tree, node)
  local at = node
  for _ = 1, math.min(tree:depth(node), NEAREST_STEPS) do
    local parent, _, _, step, key = tree.graph:step(at)
    ---@cast parent holdall.Node
    if step == "upvalue" or step == "global" then return step, tree:variable_name(parent, key) end
    if step == "environment" or step == "metatable" then return step, tree:path(at) end
    at = parent
  end
  return nil, tree:path(node)
end

---How to stop a node from coming along unasked, if it does.
---@param tree holdall.Tree
---@param node holdall.Node
---@return string?
local function release(tree, node)
  local step, name = capture_of(tree, node)
  if step == "upvalue" then return ("build %s in the worker"):format(name) end
  if step == "global" then
    return ([[define %s in the worker (a pool's init, or globals = "receiver")]]):format(name)
  end
  return step and ("send %s by name (holdall.register)"):format(name)
end

---@param tree holdall.Tree
---@param node holdall.Node
---@return string?
local function restructure(tree, node)
  local kind, own, retained = tree:node(node)
  if kind == "string" or kind == "cdata" then
    return ("keep the bytes of %s in a tensor, which can be shared"):format(tree:path(node))
  elseif kind == "table" and own > retained / 2 and tree.graph:holds_numbers(node) then
    return ("keep the numbers of %s in a tensor, which can be shared"):format(tree:path(node))
  end
end

---@param tree holdall.Tree
---@return integer
local function code_bytes(tree)
  local bytes = 0
  for prototype in pairs(tree.codes) do bytes = bytes + select(2, tree:node(prototype - 1)) end
  return bytes
end

---The layers of Torch7's nn keep the results of their last pass, which the next one makes again.
---@param tree holdall.Tree
---@return string?
local function clear_buffers(tree)
  local names, bytes = {}, 0
  for _, field in ipairs(tree:heavy_fields()) do
    if NN_BUFFERS[field.name] and tree:fields(tree.graph:step(field.node) --[[@as holdall.Node]]).gradInput then
      names[#names + 1], bytes = field.name, bytes + field.bytes
    end
  end
  if bytes < NOTABLE_SHARE * tree:retained(0) then return nil end
  return ("call the model's clearState() to drop the %s in its layers' buffers (%s)"):format(wording.size(bytes),
    table.concat(names, ", "))
end

---Ways to write fewer elements.
---@param tree holdall.Tree
---@return string[]
local function for_storages(tree)
  local ways, unviewed = { clear_buffers(tree) }, 0
  for _, storage in ipairs(tree.graph:select "storage") do
    unviewed = unviewed + math.max(tree:retained(storage) - select(2, tree.graph:storage(storage)), 0)
  end
  if unviewed > tree:retained(0) / 2 then table.insert(ways, 1, "write only what the views reach (compact = true)") end
  return ways
end

---@param tree holdall.Tree
---@param node holdall.Node
---@return string
local function leave_out(tree, node)
  return ("leave out %s, or put something smaller in its place (the option replace)"):format(tree:path(node))
end

---Ways to make the value smaller, each a phrase that starts with a verb.
---@param tree holdall.Tree
---@param storage_bytes integer of those that are copied
---@return string[]
function advice.ways(tree, storage_bytes)
  local heaviest = advice.heaviest(tree)[1]
  if not heaviest then return {} end
  local half, holder = tree:retained(0) / 2, tree:serialized_in(heaviest)
  if holder then
    local unpack_it = "send the value itself in place of the string at %s, which torch.serialize filled with a copy"
    return { unpack_it:format(tree:path(holder)), release(tree, heaviest) }
  end
  if code_bytes(tree) > half then
    return { "move the code into a module that the receiver can require", "leave out debug information (strip = true)" }
  end
  local ways = storage_bytes > half and for_storages(tree) or { restructure(tree, heaviest) }
  if storage_bytes > half then
    local noun = #tree.graph:select "storage" == 1 and "storage" or "storages"
    ways[#ways + 1] = ("share the %s (holdall.share, or a pool)"):format(noun)
  end
  ways[#ways + 1] = release(tree, heaviest)
  if #ways > 0 then return ways end
  if heaviest == tree.root then return { "send it in parts, or only the part that is needed" } end
  return { leave_out(tree, heaviest) }
end

---The same for a file, which can share nothing.
---@param tree holdall.Tree
---@return string[]
function advice.ways_for_file(tree)
  local heaviest = advice.heaviest(tree)[1]
  if not heaviest then return {} end
  local ways = for_storages(tree)
  ways[#ways + 1] = release(tree, heaviest)
  local is_one_part = heaviest ~= tree.root and not tree:serialized_in(heaviest) and not select(5, tree:node(heaviest))
  return #ways == 0 and is_one_part and { leave_out(tree, heaviest) } or ways
end

return advice
