local harness = require "harness"
local holdall = require "holdall"
local python = require "python"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local function file(header, data)
  return string.char(#header % 256, #header / 256, 0, 0, 0, 0, 0, 0) .. header .. data
end

local function entry(name, dtype, shape, first, last)
  return ('"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%s,%s]}'):format(name, dtype, shape, first, last)
end

local function load(entries, data, options)
  return holdall.load(harness.temporary_file(file("{" .. table.concat(entries, ",") .. "}", data)), options)
end

test("tensors_and_metadata_load_at_any_alignment", function()
  for padding = 0, 3 do
    local value, metadata = load({
      entry("caf\\u00e9:\\\"", "I16", "1,2", 1, 5), entry("flag", "BOOL", "", 0, 1), entry("none", "F64", "0,3", 1, 1),
      entry("brain", "BF16", "1", 5, 7), (" "):rep(padding) .. '"__metadata__":{"format":"pt"}',
    }, "\1\1\0\255\255\192\63", { mmap = true })
    same({ value['café:"']:totable(), value.flag:get(), value.none:shape(), value.brain[1] },
      { { { 1, -1 } }, true, { 0, 3 }, 1.5 })
    same(metadata, { format = "pt" })
  end
  same({ load({}, "") }, { {} })
  same({ load({ '"__metadata__":null' }, "") }, { {} })
end)

test("every_type_round_trips_and_is_mapped", function()
  local path, value = harness.temporary_path ".safetensors", {}
  for dtype in ("bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float8_e4m3 float8_e5m2 float16 bfloat16 "
    .. "float32 float64 complex64"):gmatch "%S+" do
    value[dtype] = holdall.tensor(dtype, { 3 }):fill(dtype == "bool" or 2)
  end
  holdall.save(path, value, { metadata = { ["a\0\n"] = "é/" } })
  local back, metadata = holdall.load(path, { mmap = true })
  same(metadata, { ["a\0\n"] = "é/" })
  for dtype, tensor in pairs(value) do
    equal(back[dtype]:dtype(), dtype)
    equal(tostring(back[dtype][3]), tostring(tensor[3]))
    raises(function() back[dtype]:copy(tensor) end, "read-only")
  end
end)

test("python_reads_what_we_write", function()
  local path = harness.temporary_path ".safetensors"
  local transposed = holdall.totensor({ { 1, 2 }, { 3, 4 } }, "int16"):transpose(1, 2)
  holdall.save(path, { a = transposed, b = holdall.tensor("float64", {}):fill(7) })
  python.run("numpy", [=[
import json
data = open(sys.argv[1], "rb").read()
start = 8 + int.from_bytes(data[:8], "little")
assert start % 8 == 0 and json.loads(data[8:start]) == {
    "a": {"dtype": "I16", "shape": [2, 2], "data_offsets": [8, 16]},
    "b": {"dtype": "F64", "shape": [], "data_offsets": [0, 8]}}
assert numpy.frombuffer(data, "<f8", 1, start) == 7
assert numpy.frombuffer(data, "<i2", offset=start + 8).tolist() == [1, 3, 2, 4]
]=], path)
end)

test("a_header_that_lies_is_refused", function()
  local good = entry("a", "U8", "4", 0, 4)
  for entries, text in pairs {
    [{ good, good }] = "a key twice",
    [{ good, entry("\\u0061", "I8", "4", 0, 4) }] = "a key twice",
    [{ good, entry("b", "U8", "4", 0, 4) }] = "overlap",
    [{ entry("a", "U8", "3", 1, 4) }] = "gap",
    [{ entry("a", "U8", "3", 0, 3) }] = "1 byte more",
    [{ entry("a", "U8", "5", 0, 5) }] = "cut short",
    [{ entry("a", "U8", "5000000000", 0, "5000000000") }] = "cut short",
    [{ entry("a", "F32", "4", 0, 4) }] = "does not match",
    [{ entry("a", "U8", "-4", 4, 0) }] = "lacks a valid",
    [{ entry("a", "U8", "4", 0, "18446744073709551620") }] = "lacks a valid",
    [{ good, entry("b", "U8", "0,4e15,4e15", 0, 0) }] = "not valid",
    [{ '"a":5' }] = "lacks a valid",
    [{ good, '"__metadata__":{"n":1}' }] = "metadata",
    [{ good .. "}\0{" }] = "not UTF-8",
    [{ '"a":' .. ("["):rep(5000) }] = "not JSON",
  } do
    raises(function() load(entries, "1234") end, "holdall: corrupt: ", text, "byte ")
  end
  raises(function() load({ entry("scale", "Q8_0", "4", 0, 4) }, "1234") end,
    "holdall: incompatible: ", "Q8_0", "scale")
end)

test("a_file_cut_anywhere_says_so", function()
  local whole = file("{" .. entry("a", "U8", "4", 0, 4) .. "}", "1234")
  for length = 4, #whole - 1 do
    raises(function() holdall.load(harness.temporary_file(whole:sub(1, length))) end, "holdall: corrupt: ", "cut short")
  end
end)

test("what_the_format_cannot_hold_is_refused_with_its_path", function()
  local path, tensor = harness.temporary_path ".safetensors", holdall.tensor("uint8", { 1 })
  for text, value in pairs {
    ["a table at value.layer;"] = { layer = { weight = tensor } },
    ["a key that is a number at value[1];"] = { tensor },
    ["a tensor without a name"] = tensor,
    ["a reserved name"] = { __metadata__ = tensor },
    ["not UTF-8"] = { ["\255"] = tensor },
    ["complex128 at value.z;"] = { z = holdall.tensor("complex128", { 1 }) },
  } do
    raises(function() holdall.save(path, value) end, "holdall: unsendable: ", text)
  end
  raises(function() holdall.save(path, {}, { metadata = { epoch = 3 } }) end, "bad argument #3 to 'save'", "metadata")
  equal(io.open(path), nil)
end)
