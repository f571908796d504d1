-- The storages, tensors and parameters in PyTorch's pickles, as torch/_utils.py and torch/serialization.py write them.

local dtypes = require "holdall.dtypes"
local pickle = require "holdall.formats.pickle"
local python_values = require "holdall.formats.python_values"
local source = require "holdall.formats.source"
local tensors = require "holdall.formats.tensors"
local wording = require "holdall.wording"

local pytorch_tensors = {}

local STORAGES = {
  Bool = "bool", Char = "int8", Short = "int16", Int = "int32", Long = "int64", Byte = "uint8", Half = "float16",
  BFloat16 = "bfloat16", Float = "float32", Double = "float64", ComplexFloat = "complex64",
  ComplexDouble = "complex128", QInt8 = "int8", QInt32 = "int32", QUInt8 = "uint8", QUInt4x2 = "uint8",
  QUInt2x4 = "uint8", Untyped = "uint8",
}

local DTYPES = { ["torch.float8_e4m3fn"] = "float8_e4m3" }
for dtype in pairs(dtypes.SIZE) do DTYPES["torch." .. dtype] = dtype end

---What a pickle says of a storage, whose bytes lie outside it.
---@class holdall.PytorchStorage
---@field key string
---@field dtype string
---@field count integer
---@field alignment? integer of one without a type, on which any tensor may lie

---@param value any
---@return boolean
local function is_size(value) return type(value) == "number" and value >= 0 and value % 1 == 0 end

---@param machine holdall.Unpickler
---@param id any
---@return holdall.PytorchStorage
local function parse_id(machine, id)
  if not (machine.lengths[id] and id[1] == "storage" and type(id[2]) == "string" and type(id[3]) == "string"
    and #id[2] + #id[3] < 1000 and is_size(id[5])) then
    machine:fail("corrupt", "the pickle refers to something that is no storage")
  end
  local kind = id[2]:match "^torch.*%.(%w+)Storage$"
  if not STORAGES[kind] then
    machine:fail("incompatible", "a storage has the type %s, which holdall lacks", wording.printable(id[2], 80))
  end
  return { key = id[3], dtype = STORAGES[kind], count = id[5], alignment = kind == "Untyped" and 8 or nil }
end

---Names the tensor being read for errors, by the key that waits for it on the stack.
---@param machine holdall.Unpickler
local function note_subject(machine)
  machine.file.subject = nil
  for i = machine.top, math.max(1, machine.top - 4), -1 do
    local item = machine.stack[i]
    if type(item) ~= "string" then return end
    if not item:find "^torch%." then
      machine.file.subject = item
      return
    end
  end
end

---@param machine holdall.Unpickler
---@param storage holdall.Tensor?
---@param arguments table a storage, an offset, sizes and strides, and more that does not matter here
---@param dtype string?
---@param marks any lazy operations, such as a negation, that are still to be applied to the elements
---@return any tensor nil for what stays an object
local function rebuild(machine, storage, arguments, dtype, marks)
  if not storage or not dtype or (type(marks) == "table" and next(marks) ~= nil) then return nil end
  note_subject(machine)
  local shape, strides = python_values.sizes(machine, arguments[3]), python_values.sizes(machine, arguments[4])
  if not (shape and strides and #shape == #strides and is_size(arguments[2])) then
    return machine:fail("corrupt", "a tensor lacks a valid offset, shape or strides")
  end
  local is_empty, file = tensors.count(shape) == 0, machine.file
  local tensor = file:view(machine.offset, tensors.whole(storage, dtype), is_empty and 0 or arguments[2], shape,
    not is_empty and strides or nil)
  tensor = file:deliver(tensor)
  file.subject = nil
  return tensor
end

-- A parameter or a subclass of Tensor arrives as the tensor that it wraps.
local WRAPS_FIRST = {
  ["torch._utils._rebuild_parameter"] = true, ["torch._utils._rebuild_parameter_with_state"] = true,
}
local WRAPS_CALL = { ["torch._tensor._rebuild_from_type"] = true, ["torch._tensor._rebuild_from_type_v2"] = true }

---@param machine holdall.Unpickler
---@param name string
---@param arguments table
---@param storage holdall.Tensor? the first argument, if that is a storage
---@param is_untyped boolean? whether that storage is
---@return any
local function call(machine, name, arguments, storage, is_untyped)
  if name == "torch._utils._rebuild_tensor" or name == "torch._utils._rebuild_tensor_v2" then
    return rebuild(machine, storage, arguments, storage and storage:dtype(), arguments[7])
  elseif name == "torch._utils._rebuild_tensor_v3" then
    return rebuild(machine, storage, arguments, is_untyped and DTYPES[arguments[7]] or nil, arguments[8])
  end
  if WRAPS_FIRST[name] then return arguments[1] end
  return python_values.call(machine, name, arguments)
end

---The class of a module, which the older format wrote with its source.
---@param machine holdall.Unpickler
---@param id any
---@return string?
local function class_in(machine, id)
  return machine.lengths[id] and id[1] == "module" and type(id[2]) == "string" and id[2] or nil
end

---Reads a pickle only for the storages that it names.
---@param file holdall.Source
---@param offset integer
---@return table<string, holdall.PytorchStorage>
---@return integer offset behind the pickle
function pytorch_tensors.survey(file, offset)
  local found, spent = {}, file.spent
  local _, after = pickle.read(file, offset, {
    persistent = function(machine, id)
      local class = class_in(machine, id)
      if class then return class end
      local storage = parse_id(machine, id)
      found[storage.key] = found[storage.key] or storage
      return true
    end,
  })
  file.spent = spent
  return found, after
end

---@param file holdall.Source
---@param offset integer
---@param fetch fun(storage: holdall.PytorchStorage): holdall.Tensor asked once for each key
---@return any value
---@return integer offset behind the pickle
function pytorch_tensors.read(file, offset, fetch)
  local by_key, storages, is_untyped, hooks = {}, {}, {}, { build = python_values.build }

  function hooks.persistent(machine, id)
    local class = class_in(machine, id)
    if class then return class end
    note_subject(machine)
    local stated = parse_id(machine, id)
    if id[6] ~= nil then machine:fail("incompatible", "a storage is part of another; save it with a newer PyTorch") end
    local key = id[2] .. " " .. stated.key
    if not by_key[key] then
      machine:charge(source.COST.tensor + 3 * source.COST.entry + #key)
      local storage = fetch(stated)
      by_key[key] = file:deliver(storage, true)
      storages[by_key[key]], is_untyped[storage] = storage, stated.alignment ~= nil
    end
    file.subject = nil
    return by_key[key]
  end

  function hooks.call(machine, name, arguments)
    if WRAPS_CALL[name] and type(arguments[1]) == "string" and machine.lengths[arguments[3]] then
      name, arguments = arguments[1], arguments[3]
    end
    local storage = storages[arguments[1]]
    return call(machine, name, arguments, storage, is_untyped[storage])
  end

  return pickle.read(file, offset, hooks)
end

return pytorch_tensors
