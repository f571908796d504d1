-- Makes PyTorch's checkpoints without PyTorch, from pieces of a pickle of protocol 2.

local ffi = require "ffi"
local little_endian = require("holdall.formats.destination").little_endian
local zip = require "zip_fixture"

local fixture = {}

function fixture.text(text) return "X" .. little_endian(#text, 4) .. text end
function fixture.call(module, name, arguments) return ("c%s\n%s\n(%stR"):format(module, name, arguments or "") end

local function integer(number) return "J" .. little_endian(number, 4) end

local function tuple(numbers)
  local items = {}
  for i, number in ipairs(numbers) do items[i] = integer(number) end
  return "(" .. table.concat(items) .. "t"
end

-- A view of the one storage, "0", which holds the floats 1 to 6.
function fixture.tensor(first, shape, strides, more)
  local storage = "(" .. fixture.text "storage" .. "ctorch\nFloatStorage\n" .. fixture.text "0" .. fixture.text "cuda:0"
    .. integer(6) .. "tQ"
  return fixture.call("torch._utils", "_rebuild_tensor_v2", storage .. integer(first) .. tuple(shape) .. tuple(strides)
    .. "\137" .. fixture.call("collections", "OrderedDict") .. (more or ""))
end

local ELEMENTS = ffi.string(ffi.new("float[6]", 1, 2, 3, 4, 5, 6), 24)

function fixture.archive(pickled)
  return zip.archive {
    { "model/data.pkl", "\128\2" .. pickled .. ".", crc = 0 }, { "model/byteorder", "little" },
    { "model/data/0", ELEMENTS },
  }
end

function fixture.legacy(pickled)
  local has_storage = pickled:find "Storage"
  return "\128\2\138\10l\252\156F\249 j\168P\25.\128\2M\233\3.\128\2}.\128\2" .. pickled .. ".\128\2]"
    .. (has_storage and fixture.text "0" .. "a." .. little_endian(6, 8) .. ELEMENTS or ".")
end

-- Two views of one storage, a parameter, an object and scalars.
fixture.MODEL = fixture.call("collections", "OrderedDict") .. "q\0("
  .. fixture.text "weight" .. fixture.tensor(0, { 2, 3 }, { 3, 1 })
  .. fixture.text "column"
  .. fixture.call("torch._utils", "_rebuild_parameter", fixture.tensor(1, { 2 }, { 3 }) .. "\136}")
  .. fixture.text "options" .. "cargparse\nNamespace\n)\129}" .. fixture.text "rate" .. "G\63\224\0\0\0\0\0\0sb"
  .. fixture.text "steps" .. "](K\1N\138\1\255e" .. fixture.text "self" .. "h\0u"

return fixture
