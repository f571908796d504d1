-- PyTorch's checkpoints, and the pickles in them.

local fixture = require "pytorch_fixture"
local harness = require "harness"
local holdall = require "holdall"
local python = require "python"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

for _, layout in ipairs { "archive", "legacy" } do
  local function load(pickled, options)
    return holdall.load(harness.temporary_file(fixture[layout](pickled)), options)
  end

  test("tensors_parameters_and_objects_arrive_from_the_" .. layout, function()
    local model = load(fixture.MODEL)
    same(model.weight:totable(), { { 1, 2, 3 }, { 4, 5, 6 } })
    model.weight:set(2, 2, 50)
    same(model.column:totable(), { 2, 50 })
    same({ model.options, getmetatable(model.options) }, { { rate = 0.5 }, { __typename = "argparse.Namespace" } })
    same(model.steps, { 1, nil, -1 })
    equal(model.self, model)
  end)

  test("a_call_is_never_made_from_the_" .. layout, function()
    local path = harness.temporary_path()
    local call = load(fixture.call("os", "mkdir", fixture.text(path)), { trusted = true })
    same({ call, getmetatable(call) }, { { __args = { path } }, { __typename = "os.mkdir" } })
    equal(io.open(path), nil)
  end)

  test("a_tensor_that_is_still_to_be_negated_stays_an_object_in_the_" .. layout, function()
    local object = load(fixture.tensor(0, { 6 }, { 1 }, "}" .. fixture.text "neg" .. "\136s"))
    equal(getmetatable(object).__typename, "torch._utils._rebuild_tensor_v2")
  end)

  test("the_integers_and_booleans_of_protocol_1_arrive_from_the_" .. layout, function()
    local list = load "(I01\nI00\nI0\nL-129L\nL4294967296L\nL-9007199254740993L\nL18446744073709551615L\nt"
    same({ unpack(list, 1, 5) }, { true, false, 0, -129, 2 ^ 32 })
    same({ tostring(list[6]), tostring(list[7]) }, { "-9007199254740993LL", "18446744073709551615ULL" })
    equal(load("L1180591620717411303424L\n").hex, "400000000000000000")
  end)

  test("lies_are_refused_in_the_" .. layout, function()
    for pickled, text in pairs {
      ["}" .. fixture.text "fc.bias" .. fixture.tensor(4, { 3 }, { 1 }) .. "s"] = "in 'fc.bias', a tensor is not valid",
      [fixture.tensor(0, { 3 }, {})] = "lacks a valid offset",
      ["X\255\255\255\127"] = "cut short", ["0"] = "a value that it lacks", ["h\5"] = "a value that it lacks",
      ["Nr\255\255\255\255"] = "memo", ["}(K\1u"] = "lacks its value", ["K\1K\2a"] = "no list", ["\255"] = "opcode",
      ["}NK\1s"] = "None", ["K\1Q"] = "no storage", ["t"] = "lacks a mark",
    } do
      raises(function() load(pickled) end, "holdall: ", text)
    end
    raises(function() load(("]"):rep(5000), { max_bytes = 100000 }) end, "holdall: too_large: ")
  end)

  test("every_cut_is_refused_in_the_" .. layout, function()
    local bytes, path = fixture[layout](fixture.MODEL), harness.temporary_path()
    for length = 0, #bytes - 3, 3 do
      raises(function() holdall.load(harness.write_file(path, bytes:sub(1, length))) end, "holdall: corrupt: ")
    end
  end)
end

test("storages_are_mapped_from_the_archive", function()
  local model = holdall.load(harness.temporary_file(fixture.archive(fixture.MODEL)), { mmap = true })
  same({ model.weight:storage():kind(), model.column:totable() }, { "mapped", { 2, 5 } })
end)

test("what_python_pickles_arrives_in_every_protocol", function()
  for protocol = 2, 5 do
    local path = harness.temporary_path()
    python.run("numpy", [[
import collections, pickle, zipfile
class Slotted:
    __slots__ = ("x",)
slotted, array = Slotted(), numpy.asfortranarray(numpy.arange(6, dtype="int16").reshape(2, 3))
slotted.x = 4
value = dict(numbers=[-70000, 2**40, -2**53, 0.25, True], wide=[-2**63, 2**64 - 1], huge=2**70, text="größe",
    bytes=b"\0\xff", set={7}, ordered=collections.OrderedDict(a=1), classes={i: i for i in range(2000)}, none=None,
    slotted=slotted, arrays=(array, array), scalar=numpy.float32(1.5), name=numpy.str_("é"), blank=numpy.str_(""),
    names=numpy.asfortranarray([ ["a", "bc"], ["", "ü"] ]), codes=numpy.array([b"x", b"yz"]), one=numpy.array("one"))
with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("a/data.pkl", pickle.dumps(value, int(sys.argv[2])))
]], path, tostring(protocol))
    local value = holdall.load(path)
    same(value.arrays[2]:totable(), { { 0, 1, 2 }, { 3, 4, 5 } })
    same({ value.arrays[1] == value.arrays[2], value.classes[0], value.classes[1999] }, { true, 0, 1999 })
    value.arrays, value.classes = nil, nil
    same(value, {
      numbers = { -70000, 2 ^ 40, -2 ^ 53, 0.25, true }, wide = { -0x7fffffffffffffffLL - 1, 0xffffffffffffffffULL },
      huge = { hex = "400000000000000000" }, text = "größe", bytes = "\0\255", set = { 7 }, ordered = { a = 1 },
      slotted = { x = 4 }, scalar = 1.5, name = "é", blank = "", names = { { "a", "bc" }, { "", "ü" } },
      codes = { "x", "yz" }, one = "one",
    })
  end
end)
