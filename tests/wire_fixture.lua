-- Builds the bytes of docs/format.md by hand, wrong ones included. Each function returns a string of them.

local ffi = require "ffi"

ffi.cdef "uint64_t XXH3_64bits(const void *bytes, size_t size);"
local xxhash = ffi.load "libxxhash.so.0"

local wire = { NIL = "\xc0", TRUE = "\xc3", EMPTY = "\x90" }

local TAGS = {
  reference = 0, cell = 1, tensor = 2, storage = 3, torch_tensor = 4, torch_storage = 5, assigned_global = 6,
  receivers_global = 7, null = 8, table = 16, shape = 17, record = 18, metatable = 19, ["function"] = 20,
  globals = 21, prototype = 32, registered = 33, module = 34, ffi_scalar = 35, ffi_array = 36, ffi_struct = 37,
  torch_class = 38, blocker = 39, export = 40, marker = 41, ["local"] = 42, registered_part = 43,
  ffi_structs = 44, restored = 48, filled = 49, torch_object = 50, torch_definition = 51, known_table = 52,
  coroutine = 22, idle_coroutine = 23, wrapped_coroutine = 24, frame = 25, protected_call = 26,
}

function wire.little_endian(c_type, number) return ffi.string(ffi.new(c_type .. "[1]", number), ffi.sizeof(c_type)) end
jit.off(wire.little_endian) -- compiled, it now and then gives other bytes

local function big_endian(c_type, number) return wire.little_endian(c_type, number):reverse() end

local function header(short, most_in_short, long)
  return function(count)
    return count <= most_in_short and string.char(short + count) or long .. big_endian("uint32_t", count)
  end
end

wire.array_header, wire.map_header, wire.string_header = header(0x90, 15, "\xdd"), header(0x80, 15, "\xdf"),
  header(0xa0, 31, "\xdb")

function wire.integer(number)
  return number >= 0 and number < 128 and string.char(tonumber(number)) or "\xd3" .. big_endian("int64_t", number)
end

function wire.double(number) return "\xcb" .. big_endian("double", number) end

function wire.string(text) return wire.string_header(#text) .. text end

function wire.bin(bytes) return "\xc6" .. big_endian("uint32_t", #bytes) .. bytes end

function wire.array(items) return wire.array_header(#items) .. table.concat(items) end

-- From keys and values in turn.
function wire.map(items) return wire.map_header(#items / 2) .. table.concat(items) end

-- The tag is a name from TAGS, or a number.
function wire.mark(tag, argument)
  argument, tag = argument or 0, string.char(TAGS[tag] or tag)
  return argument < 256 and "\xd4" .. tag .. string.char(argument) or "\xd6" .. tag .. big_endian("uint32_t", argument)
end

function wire.form(tag, items, argument)
  return wire.array_header(#items + 1) .. wire.mark(tag, argument) .. table.concat(items)
end

local function each(convert, list)
  local converted = {}
  for i, item in ipairs(list) do converted[i] = convert(item) end
  return converted
end

function wire.leaf(tag, ...) return wire.form(tag, each(wire.bin, { ... })) end

function wire.prototype(fn) return wire.leaf("prototype", jit.version, string.dump(fn)) end

local function integers(list) return wire.array(each(wire.integer, list)) end

-- The directory and the bytes of these storages, which are strings. A view is a list of integers.
function wire.tensors(storages, views)
  local sizes = integers(each(string.len, storages))
  return wire.bin(wire.array { sizes, wire.array(each(integers, views)) }) .. wire.bin(table.concat(storages))
end

-- Puts a graph in an envelope with the right length and checksum.
function wire.seal(graph, tensors)
  local body = (tensors and "\2\1" .. tensors or "\2\0") .. graph
  return "\xc9" .. big_endian("uint32_t", #body + 8) .. "h" .. big_endian("uint64_t", xxhash.XXH3_64bits(body, #body))
    .. body
end

return wire
