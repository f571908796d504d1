-- Gives each thread working buffers of its own. A module's `forward` writes and resizes its `output` and other tensors,
-- so of all that it holds only its parameters may be shared.

local classes = require "holdall.torch.classes"

local buffers = {}

require "holdall.interpreted"()

local PARAMETERS = { "weight", "bias", "gradWeight", "gradBias", "running_mean", "running_var", "running_std" }

---What one encoding or decoding knows. Storages are keyed by their addresses.
---@class holdall.Buffers
---@field seen table<table, true>
---@field shared table<any, true> the storages of parameters
---@field working table<userdata, true> the other tensors that modules hold
---@field copies table<any, any> of storages

---@return holdall.Buffers
function buffers.new() return { seen = {}, shared = {}, working = {}, copies = {} } end

---@param value any
---@return any? storage if it is a tensor that has one
local function storage_of(value)
  local name = type(value) == "userdata" and package.loaded.torch.typename(value)
  return name and name:find "^torch%.%a+Tensor$" and value:storage() or nil
end

---@param class table?
---@return boolean
local function is_module_class(class)
  while classes.name_of(class) do
    if classes.name_of(class) == "nn.Module" or classes.name_of(class) == "nn.Criterion" then return true end
    class = debug.getmetatable(class)
  end
  return false
end

---@param known holdall.Buffers
---@param module table
local function note_parameters(known, module)
  local lists = { select(2, pcall(function() return module:parameters() end)) }
  lists[3] = {}
  for i, key in ipairs(PARAMETERS) do lists[3][i] = rawget(module, key) end
  for _, list in next, lists do
    for _, tensor in next, type(list) == "table" and list or {} do
      local storage = storage_of(tensor)
      if storage then known.shared[package.loaded.torch.pointer(storage)] = true end
    end
  end
end

---If an object is a module, notes the tensors in it, in its plain tables and in its own modules.
---@param known holdall.Buffers
---@param object table
---@param class table?
function buffers.note(known, object, class)
  if known.seen[object] or not is_module_class(class) then return end
  local queue = { object }
  known.seen[object] = true
  for _, holder in ipairs(queue) do
    if debug.getmetatable(holder) then note_parameters(known, holder) end
    for _, value in next, holder do
      local metatable = debug.getmetatable(value)
      if storage_of(value) then
        known.working[value] = true
      elseif type(value) == "table" and not known.seen[value] and (not metatable or is_module_class(metatable))
        and not classes.name_of(value) and rawget(value, "_G") ~= value then
        known.seen[value], queue[#queue + 1] = true, value
      end
    end
  end
end

---@param known holdall.Buffers
---@param value any
---@return boolean
function buffers.is_working(known, value)
  return known.working[value] and not known.shared[package.loaded.torch.pointer(value:storage())] or false
end

---Views of one storage stay so, unless they are a small part of it: an output may be a view of a whole dataset.
---@param known holdall.Buffers
---@param tensor any
---@return any
function buffers.copy(known, tensor)
  local storage = storage_of(tensor)
  if not storage or tensor:dim() == 0 or storage:size() > math.max(4 * tensor:nElement(), 2 ^ 16) then
    return tensor:clone()
  end
  local address = package.loaded.torch.pointer(storage)
  known.copies[address] = known.copies[address] or storage.new(storage:size()):copy(storage)
  return tensor.new(known.copies[address], tensor:storageOffset(), tensor:size(), tensor:stride())
end

return buffers
