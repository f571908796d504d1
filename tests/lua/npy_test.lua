local harness = require "harness"
local holdall = require "holdall"
local python = require "python"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local function npy(header, data)
  return "\147NUMPY\1\0" .. string.char(#header % 256, #header / 256) .. header .. data
end

local function header(descr, shape)
  return ("{'descr': %s, 'fortran_order': False, 'shape': %s, }\n"):format(descr, shape)
end

local function load(bytes, options) return holdall.load(harness.temporary_file(bytes), options) end

local DTYPES = {
  "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "float32", "float64",
  "complex64", "complex128",
}

test("we_read_what_numpy_writes_and_it_reads_what_we_write", function()
  local folder = harness.temporary_path()
  local cases = [=[
import itertools, os
os.makedirs(sys.argv[1], exist_ok=True)
def cases():
    layouts = [((2, 3, 2), "C", "<"), ((2, 3, 2), "F", ">"), ((3, 2), "F", "<"), ((), "C", ">"), ((0, 3), "F", "<")]
    for number, (dtype, (shape, order, end)) in enumerate(itertools.product(sys.argv[2:], layouts), 1):
        array = numpy.arange(1, 1 + numpy.prod(shape, dtype=int)).reshape(shape) * (1 + 2j)
        array = array if "complex" in dtype else array.real % 5
        array = numpy.array(array, numpy.dtype(dtype).newbyteorder(end), order=order)
        yield f"{sys.argv[1]}/{number}.npy", array, (number % 3 + 1, 0)
]=]
  python.run("numpy", cases .. [[
for path, array, version in cases():
    with open(path, "wb") as file: numpy.lib.format.write_array(file, array, version)
]], folder, unpack(DTYPES))
  for number = 1, 5 * #DTYPES do
    local path = folder .. "/" .. number .. ".npy"
    local tensor = holdall.load(path, { mmap = number % 2 == 0 })
    equal(tensor:dtype(), DTYPES[math.ceil(number / 5)])
    if tensor:dtype() == "float32" and number % 5 == 2 then
      same(tensor:totable(), { { { 1, 2 }, { 3, 4 }, { 0, 1 } }, { { 2, 3 }, { 4, 0 }, { 1, 2 } } })
    end
    holdall.save(path .. ".npy", tensor)
  end
  python.run("numpy", cases .. [[
for path, array, _ in cases():
    ours = numpy.load(path + ".npy")
    assert ours.dtype.name == array.dtype.name and ours.shape == array.shape and (ours == array).all(), path
]], folder, unpack(DTYPES))
end)

test("headers_of_other_writers_load", function()
  for _, text in ipairs {
    header("'<i2'", "(2,)"), header("u'=i2'", "(2L,)"), header("'int16'", "( 2 , )"), header("'<h'", "(2,)"),
    '{"shape":(2,),"fortran_order":True,"descr":"<i2"}', " " .. header("'<i2'", "(2,)") .. (" "):rep(300),
  } do
    same(load(npy(text, "\1\0\254\255"), { mmap = true }):totable(), { 1, -2 })
  end
end)

test("a_long_big_endian_array_is_swapped_throughout", function()
  local tensor = load(npy(header("'>u2'", "(70000,)"), ("\1\2"):rep(69999) .. "\3\4"))
  same({ tensor[1], tensor[65537], tensor[70000] }, { 258, 258, 772 })
end)

test("what_we_write_is_aligned_and_can_be_mapped", function()
  local path = harness.temporary_path ".NPY"
  holdall.save(path, holdall.totensor { { 1, 2 } }:transpose(1, 2))
  equal(#harness.read_file(path), 128 + 16)
  local mapped = holdall.load(path, { mmap = true, max_bytes = 1000 })
  same(mapped:totable(), { { 1 }, { 2 } })
  raises(function() mapped:fill(0) end, "read-only")
end)

test("a_type_that_we_lack_is_refused_by_name", function()
  for descr, name in pairs {
    ["[('a', '<i4')]"] = "structured", ["'|V8'"] = "'|V8' (raw records)", ["'|O'"] = "pickled",
    ["'<M8[ns]'"] = "datetime64", ["'<f16'"] = "long double",
  } do
    raises(function() load(npy(header(descr, "(1,)"), "")) end, "holdall: incompatible: ", name)
  end
  local path = harness.temporary_path ".npy"
  raises(function() holdall.save(path, holdall.tensor("bfloat16", { 1 })) end, "holdall: unsendable: ", "bfloat16")
  raises(function() holdall.save(path, {}) end, "holdall: unsendable: ", "one tensor")
end)

test("a_bad_header_is_refused_with_its_offset", function()
  for _, text in ipairs {
    "", "{}", header("'<f4'", "(-1,)"), header("'<f4'", "(1 1)"), header("'<f4'", "(1,)") .. "x", header("4", "(1,)"),
    header("'<f4'", "(1,), 'shape': (1,)"), header("'<f4'", "(1,), 'more': 1"), header("'<f4'", "(1e99,)"),
    header("'<f4'", "(4294967296, 4294967296)"), header("'<f4'", "(" .. ("9"):rep(400) .. ", 0)"),
  } do
    raises(function() load(npy(text, "1234")) end, "holdall: corrupt: ", "byte ")
  end
  raises(function() load(npy(header("'|u1'", "(" .. ("1,"):rep(33) .. ")"), "1")) end, "holdall: incompatible: ", "32")
  raises(function() load "\147NUMPY\4\0\0\0" end, "holdall: incompatible: ", "4.0")
end)

test("a_file_must_be_whole_and_no_more", function()
  local whole = npy(header("'<i2'", "(2,)"), "1234")
  for length = 1, #whole - 1 do raises(function() load(whole:sub(1, length)) end, "holdall: corrupt: ", "cut short") end
  raises(function() load(whole .. whole) end, "holdall: corrupt: ", "several arrays")
  raises(function() load(npy(header("'>i2'", "(5000,)"), ("x"):rep(10000)), { max_bytes = 9000 }) end, "too_large")
end)
