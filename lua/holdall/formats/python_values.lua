-- The pickled calls that stand for plain values: Python's containers, and NumPy's scalars and arrays.

local ffi = require "ffi"
local dtypes = require "holdall.dtypes"
local npy_header = require "holdall.formats.npy_header"
local npy_text = require "holdall.formats.npy_text"
local source = require "holdall.formats.source"
local tensors = require "holdall.formats.tensors"

local python_values = {}

---Each gets the machine and the arguments, and returns nil for what it does not understand.
---@type table<string, fun(machine: holdall.Unpickler, arguments: table): any>
local CALLS = {}

CALLS["collections.OrderedDict"] = function(machine, arguments)
  local dictionary, items = machine:new_table(), arguments[1] -- Python 2 passed them as a list of pairs
  if items ~= nil and not machine.lengths[items] then return nil end
  for i = 1, machine.lengths[items] or 0 do
    if machine.lengths[items[i]] ~= 2 then return nil end
    machine:store(dictionary, items[i][1], items[i][2])
  end
  return dictionary
end

CALLS["collections.defaultdict"] = function(machine) return machine:new_table() end

local function first_if_list(machine, arguments) return machine.lengths[arguments[1]] and arguments[1] or nil end

local function first_if_string(machine, arguments)
  if machine.lengths[arguments] == 0 then return "" end
  return machine.lengths[arguments] == 1 and type(arguments[1]) == "string" and arguments[1] or nil
end

for _, module in ipairs { "builtins.", "__builtin__." } do
  CALLS[module .. "set"], CALLS[module .. "frozenset"] = first_if_list, first_if_list
  CALLS[module .. "bytes"], CALLS[module .. "bytearray"] = first_if_string, first_if_string
end
CALLS["torch.Size"] = first_if_list

-- Protocol 2 has no bytes, so Python 3 writes them as text.
CALLS["_codecs.encode"] = function(machine, arguments)
  local text = arguments[1]
  if type(text) ~= "string" or arguments[2] ~= "latin1" then return nil end
  machine:charge(source.COST.string + #text)
  return (text:gsub("[\194\195][\128-\191]", function(pair)
    return string.char(pair:byte() % 4 * 64 + pair:byte(2) % 64)
  end))
end

---@param machine holdall.Unpickler
---@param list any
---@return integer[]? sizes nil unless it is a tuple of sizes that a tensor could have
function python_values.sizes(machine, list)
  local rank = machine.lengths[list]
  if not rank then return nil end
  machine.file:check_rank(machine.offset, rank)
  local sizes = {}
  for i = 1, rank do
    if type(list[i]) ~= "number" or not (list[i] >= 0 and list[i] % 1 == 0) then return nil end
    sizes[i] = list[i]
  end
  return sizes
end

---@param object any
---@return string?
local function class_of(object)
  local metatable = type(object) == "table" and getmetatable(object)
  return metatable and metatable.__typename or nil
end

---@param dtype any a numpy.dtype
---@return table descr as in a .npy file's header; empty for anything else
local function descr_of(dtype)
  if class_of(dtype) ~= "numpy.dtype" or type(dtype.__args) ~= "table" or type(dtype.__state) ~= "table" then
    return {}
  end
  local order, code = dtype.__state[2] == ">" and ">" or "", dtype.__args[1]
  return type(code) == "string" and #code < 16 and npy_header.parse_type(order .. code) or {}
end

---@param machine holdall.Unpickler
---@param descr table
---@param bytes any
---@param count number
---@return holdall.Tensor? storage
local function numpy_storage(machine, descr, bytes, count)
  local dtype = not descr.is_big_endian and descr.dtype
  if not dtype or type(bytes) ~= "string" or #bytes ~= count * dtypes.SIZE[dtype] then return nil end
  local storage = machine.file:new_storage(machine.offset, dtype, count)
  if count > 0 then ffi.copy(storage:data(), bytes, #bytes) end
  return storage
end

---@param machine holdall.Unpickler
---@param fields table as in a .npy file's header
---@param bytes any
---@return any strings
local function numpy_text(machine, fields, bytes)
  if type(bytes) ~= "string" or #bytes ~= npy_text.size_of(fields) then return nil end
  local input = { path = machine.file.input.path .. ", a text array", size = #bytes }
  function input.read(_, offset, length) return bytes:sub(offset + 1, offset + length) end
  machine:charge(#bytes) -- a pickle can use one string of zeros many times over
  return npy_text.read(machine.file:part(input, machine.file.format), 0, fields)
end

local function numpy_scalar(machine, arguments)
  local descr = descr_of(arguments[1])
  if descr.length then return numpy_text(machine, { descr = descr, shape = {} }, arguments[2]) end
  local storage = numpy_storage(machine, descr, arguments[2], 1)
  return storage and storage:get(1)
end

---An array of objects lists them in row-major order, whatever its own.
---@param machine holdall.Unpickler
---@param items table
---@param shape integer[]
---@return any lists one for each dimension; at rank 0, a list of the one object
local function nest(machine, items, shape)
  local taken = 0
  local function take(dimension)
    local size, list = shape[dimension] or 1, machine:new_table()
    machine:charge(16 * size)
    for i = 1, size do
      if dimension < #shape then list[i] = take(dimension + 1) else taken, list[i] = taken + 1, items[taken + 1] end
    end
    return list
  end
  return take(1)
end

---@param machine holdall.Unpickler
---@param dtype any
---@param bytes any or a list of objects
---@param sizes any
---@param is_fortran boolean
---@return any array a tensor or lists; nil for an array that can be neither
local function numpy_array(machine, dtype, bytes, sizes, is_fortran)
  local shape, descr = python_values.sizes(machine, sizes), descr_of(dtype)
  if shape and machine.lengths[bytes] == tensors.count(shape) then return nest(machine, bytes, shape) end
  if shape and descr.length then
    return numpy_text(machine, { descr = descr, shape = shape, fortran_order = is_fortran }, bytes)
  end
  local storage = shape and numpy_storage(machine, descr, bytes, tensors.count(shape))
  if not (shape and storage) then return nil end
  local strides = is_fortran and storage:count() > 0 and #shape > 1 and tensors.column_major_strides(shape) or nil
  return machine.file:deliver(machine.file:view(machine.offset, storage, 0, shape, strides))
end

local function numpy_buffer(machine, arguments)
  if arguments[4] ~= "C" and arguments[4] ~= "F" then return nil end
  return numpy_array(machine, arguments[2], arguments[1], arguments[3], arguments[4] == "F")
end

local IS_EMPTY_ARRAY = {}
for _, package in ipairs { "numpy.core.", "numpy._core." } do
  CALLS[package .. "multiarray.scalar"], CALLS[package .. "numeric._frombuffer"] = numpy_scalar, numpy_buffer
  IS_EMPTY_ARRAY[package .. "multiarray._reconstruct"] = true
end

---@param machine holdall.Unpickler
---@param name string
---@param arguments table
---@return any
function python_values.call(machine, name, arguments)
  if CALLS[name] then return CALLS[name](machine, arguments) end
  return nil
end

---NumPy makes an empty array first, and then gives it its state.
---@param machine holdall.Unpickler
---@param object table
---@param state any
---@return any
function python_values.build(machine, object, state)
  local is_array = IS_EMPTY_ARRAY[class_of(object) or ""] and machine.lengths[state] == 5
  return is_array and numpy_array(machine, state[3], state[5], state[2], state[4] == true) or nil
end

return python_values
