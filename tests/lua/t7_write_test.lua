local harness = require "harness"
local holdall = require "holdall"
local f = require("t7_fixture").new "b64"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local function save(value, options)
  local path = harness.temporary_path ".t7"
  holdall.save(path, value, options)
  return path
end

local function bytes_of(value, options) return harness.read_file(save(value, options)) end

test("the_bytes_are_those_that_torch7_writes", function()
  local weight = holdall.totensor({ 1, 2 }, "float32")
  equal(bytes_of { 1.5, "a", false, setmetatable({ weight = weight }, { __typename = "nn.Mul" }), weight },
    f.list(1, { f.number(1.5), f.string "a", f.boolean(false),
      f.object(2, "nn.Mul", f.table(3, { f.string "weight", f.vector(4, "Float", { 1, 2 }) })), f.reference(4, 4) }))
  equal(bytes_of(nil), f.null)
  equal(bytes_of(holdall.tensor("int32", { 0 })), f.tensor(1, "Int", {}, {}, 1, f.null))
end)

test("what_was_read_without_its_class_or_code_is_written_back_as_it_was", function()
  local cuda = f.string "torch.CudaTensor"
  local device = f.list(2, { cuda }) .. f.table(3, { f.string "_type", cuda })
  local gpus = f.list(2, { f.number(1) })
  for _, bytes in ipairs {
    f.object(1, "nn.Tanh", f.table(2, { f.string "self", f.reference(4, 1) }), 3),
    f.object(1, "tds.Hash", f.long(1) .. f.string "a" .. f.object(2, "tds.Vec", f.long(2) .. f.null .. f.number(1)), 0),
    f.object(1, "tds.AtomicCounter", f.long(-4), 0),
    f.object(1, "nn.GPU", device),
    f.object(1, "nn.DataParallelTable", gpus .. f.table(3, { f.string "gpuAssignments", f.reference(3, 2) }), 3),
    f.object(1, "nn.ModelParallelTable", gpus .. f.table(3, {}) .. f.table(4, { f.string "_type", cuda }), 2),
    f.storage(1, "Long", { 4, 5 }),
    f.storage(1, "Float", {}),
    f.closure(1, "\27LJ\1 of another VM", { f.upvalue(3, "self", 1, f.reference(8, 1)) }),
  } do
    equal(bytes_of(holdall.load(harness.temporary_file(bytes))), bytes)
  end
end)

test("views_stay_aliased_and_what_they_do_not_reach_is_left_out", function()
  local whole = holdall.tensor("float64", { 1000, 2 })
  local views = { whole:narrow(1, 500, 2):transpose(1, 2), whole:select(1, 501):fill(3) }
  local back = holdall.load(save(views))
  back[2][1] = 7
  same(back[1]:totable(), { { 0, 7 }, { 0, 3 } })
  equal(#back[1]:storage(), 4)
  equal(#holdall.load(save(views, { compact = false }))[1]:storage(), 2000)
end)

test("columns_and_distant_rows_do_not_bring_their_matrix", function()
  local matrix = holdall.tensor("int32", { 100, 100 })
  for i = 1, 10000 do matrix:storage()[i] = i end
  for _, views in ipairs { { matrix:select(2, 7), matrix:narrow(2, 90, 1) }, { matrix[100], matrix[1] } } do
    local back = holdall.load(save(views))
    same({ back[1]:totable(), back[2]:totable() }, { views[1]:totable(), views[2]:totable() })
    equal(back[1]:storage(), back[2]:storage())
    equal(#back[1]:storage(), 200)
  end
  local with_storage = holdall.load(save { matrix:select(2, 7), matrix:storage() })
  same({ with_storage[1][2], with_storage[2]:totable() }, { 107, matrix:storage():totable() })
end)

test("closures_keep_their_shared_upvalues", function()
  local count = 5
  local back = holdall.load(save { function() count = count + 1 end, function() return count end }, { trusted = true })
  back[1]()
  equal(back[2](), 6)
end)

test("depth_takes_no_stack", function()
  local list = {}
  for _ = 1, 50000 do list = { list } end
  equal(#bytes_of(list), 12 + 50000 * 24)
end)

test("what_torch7_cannot_hold_is_refused_with_its_path_and_the_old_file_stays", function()
  local path, out = save "old", io.stdout
  for text, value in pairs {
    ["a coroutine at value.a[1];"] = { a = { coroutine.create(function() end) } },
    ["an FFI value at value.n;"] = { n = 1LL },
    ["a C function at value[1];"] = { print },
    ["a userdata at value.log -> upvalue out;"] = { log = function() return out end },
    ["an environment of its own at value;"] = setfenv(function() end, {}),
    ["a C function at value.modules[2].run;"] = setmetatable(
      { gpuAssignments = { 1, 2 }, modules = { {}, { run = print } } },
      { __typename = "nn.ModelParallelTable", __version = 2 }),
    ["__typename at value[1];"] = { setmetatable({}, {}) },
    ["a tensor of bfloat16 at value.w;"] = { w = holdall.tensor("bfloat16", { 1 }) },
    ["a tensor of rank 0 at value;"] = holdall.tensor("float32", {}),
    ["an empty tensor of rank 2 at value;"] = holdall.tensor("float32", { 0, 3 }),
  } do
    raises(function() holdall.save(path, value) end, "holdall: unsendable: ", text)
  end
  raises(function() holdall.save(path, holdall.tensor("uint8", { 500 }), { max_bytes = 500 }) end, "too_large")
  equal(holdall.load(path), "old")
end)

local function backwards(rows)
  local bytes = f.tensor(1, "Int", { rows, 3 }, { 0, -1 }, 3, f.storage(2, "Int", { 1, 2, 3 }))
  return holdall.load(harness.temporary_file(bytes))
end

test("a_view_with_a_negative_stride_is_written_as_a_copy", function()
  equal(bytes_of(backwards(2)), f.tensor(1, "Int", { 2, 3 }, { 3, 1 }, 1, f.storage(2, "Int", { 3, 2, 1, 3, 2, 1 })))
end)

test("max_bytes_refuses_such_a_copy_before_it_is_made", function()
  raises(function() save(backwards(2 ^ 40), { max_bytes = 1e6 }) end, "holdall: too_large", "max_bytes is")
end)
