-- NumPy's .npz files, and the zip archives that they are.

local files = require "holdall.files"
local harness = require "harness"
local holdall = require "holdall"
local python = require "python"
local zip = require "zip_fixture"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local function saved(value, extension)
  local path = harness.temporary_path(extension)
  holdall.save(path, value)
  return path
end

local ARRAY = harness.read_file(saved(holdall.totensor { 1, 2 }, ".npy"))

test("numpy_reads_what_is_written_and_all_of_it_can_be_mapped", function()
  local matrix = holdall.totensor({ { 1, 2 }, { 3, 4 } }, "int16")
  local path = saved({ ["é/t"] = matrix:transpose(1, 2), one = holdall.totensor { 0.5 } }, ".npz")
  for _, tensor in pairs(holdall.load(path, { mmap = true })) do equal(tensor:storage():kind(), "mapped") end
  local script = "for path in sys.argv[1:]: print(sorted(v.tolist().__repr__() for v in numpy.load(path).values()))"
  equal(python.run("numpy", script, path, saved({}, ".npz")), "['[0.5]', '[[1, 3], [2, 4]]']\n[]\n")
  same(holdall.load(saved({}, ".npz")), {})
end)

test("what_numpy_writes_is_read_stored_or_compressed", function()
  for _, save in ipairs { "savez", "savez_compressed" } do
    local path = harness.temporary_path ".npz"
    python.run("numpy", "numpy." .. save .. [[(sys.argv[1], a=numpy.arange(300000.0), big=numpy.array([258], ">i4"),
      empty=numpy.zeros((0, 2)), words=numpy.asfortranarray([["a", "é€😀"], ["", "b\0c"] ]),
      word="one", raw=[b"x", b"yz"])
    ]], path)
    for _, mmap in ipairs { false, true } do
      local all = holdall.load(path, { mmap = mmap })
      same({ all.a:get(300000), all.big:get(1), all.empty:shape(), all.words, all.word, all.raw },
        { 299999, 258, { 0, 2 }, { { "a", "é€😀" }, { "", "b\0c" } }, "one", { "x", "yz" } })
    end
  end
end)

test("an_odd_array_does_not_cost_the_others", function()
  local path = harness.temporary_path ".npz"
  python.run("numpy", [=[numpy.savez(sys.argv[1], plain=[1.5], config={"rate": 0.5, "sizes": numpy.arange(3)},
    ragged=numpy.asfortranarray(numpy.array([[[1], "a"], [None, [2, 3]]], object)), keyless={None: 1},
    days=numpy.array([1, 2], "M8[D]"), rows=numpy.zeros(3, [("it's ]", "u1"), ("b", "<i2", (2,))]))
  ]=], path)
  local all = holdall.load(path)
  same({ all.plain:get(1), all.config.rate, all.config.sizes:totable(), all.ragged },
    { 1.5, 0.5, { 0, 1, 2 }, { { { 1 }, "a" }, { nil, { 2, 3 } } } })
  same({ all.days.dtype, all.days.shape, all.days.bytes:get(9), all.keyless.dtype }, { "<M8[D]", { 2 }, 2, "|O" })
  same({ all.rows.dtype, all.rows.bytes:count() }, { [=[[("it's ]", '|u1'), ('b', '<i2', (2,))]]=], 15 })
end)

test("what_inflates_counts_towards_the_limit", function()
  local path = harness.temporary_path ".npz"
  python.run("numpy", "numpy.savez_compressed(sys.argv[1], zeros=numpy.zeros(2**20))", path)
  raises(function() holdall.load(path) end, "holdall: too_large: ", "zeros.npy", "allow more with max_bytes")
  raises(function() holdall.load(path, { mmap = true, max_bytes = 2 ^ 22 }) end, "holdall: too_large: ")
  equal(holdall.load(path, { max_bytes = 2 ^ 25 }).zeros:count(), 2 ^ 20)
end)

test("a_member_that_lies_is_refused_by_name", function()
  for _, members in ipairs {
    { { "x.npy", ARRAY, crc = 1 } }, { { "x.npy", ARRAY, deflates = true, crc = 1 } },
    { { "x.npy", ARRAY, deflates = true, size = #ARRAY - 1 } },
    { { "x.npy", ARRAY, deflates = true, size = #ARRAY + 1 } },
    { { "x.npy", ARRAY, deflates = true, size = 2 ^ 31 } }, { { "x.npy", ARRAY:sub(1, -2) } },
    { { "x.npy", "no array at all" } }, { { "x.npy", ARRAY }, { "x.npy", ARRAY } },
  } do
    local path = harness.temporary_file(zip.archive(members))
    raises(function() holdall.load(path) end, "holdall: corrupt: ", "x.npy")
    raises(function() files.verify(path) end, "holdall: corrupt: ", "x.npy")
  end
end)

test("what_an_archive_cannot_hold_is_refused_with_its_path", function()
  raises(function() saved({ a = 1 }, ".npz") end, "holdall: unsendable: a number at value.a")
  raises(function() saved({ a = holdall.tensor("bfloat16", {}) }, ".npz") end, "bfloat16 at value.a")
  raises(function() saved(holdall.totensor { 1 }, ".npz") end, "a tensor without a name")
end)
