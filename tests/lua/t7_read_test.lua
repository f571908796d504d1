local harness = require "harness"
local holdall = require "holdall"
local t7_fixture = require "t7_fixture"
local unloadable = require "holdall.formats.unloadable"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local scratch = harness.temporary_path()
local function load(bytes, options) return holdall.load(harness.write_file(scratch, bytes), options) end

local function test_each_encoding(name, body)
  for _, encoding in ipairs { "b64", "b32", "ascii" } do
    test(name .. "_in_" .. encoding, function() body(t7_fixture.new(encoding), encoding) end)
  end
end

local binary, ascii = t7_fixture.new "b64", t7_fixture.new "ascii"

local function model(f)
  return f.object(1, "nn.Linear", f.table(2, {
    f.string "weight", f.tensor(3, "Float", { 2, 2 }, { 2, 1 }, 1, f.storage(4, "Float", { 1, 2, 3, 4.5 })),
    f.string "note", f.string "two\nlines", f.string "mask", f.vector(5, "Byte", { 10, 0, 32 }),
    f.string "rate", f.number(0.125),
  }), 2)
end

local function check_model(linear)
  same(getmetatable(linear), { __typename = "nn.Linear", __version = 2 })
  same({ linear.weight:totable(), linear.note, linear.mask:totable(), linear.rate },
    { { { 1, 2 }, { 3, 4.5 } }, "two\nlines", { 10, 0, 32 }, 0.125 })
end

test_each_encoding("plain_values_load", function(f)
  equal(load(f.null), nil)
  equal(load(f.boolean(false)), false)
  equal(1 / load(f.number(-1 / math.huge)), -math.huge)
  same(load(f.list(1, { f.number(0.1), f.string "", f.string " \n\0\255", f.boolean(true), f.number(0 / 0),
    f.number(-math.huge), f.table(2, { f.boolean(false), f.table(3, {}) }) })),
    { 0.1, "", " \n\0\255", true, 0 / 0, -math.huge, { [false] = {} } })
end)

test_each_encoding("cycles_and_shared_objects_keep_their_identity", function(f)
  local cycle = load(f.table(1, { f.reference(3, 1), f.reference(3, 1) }))
  equal(cycle[cycle], cycle)
  local object = load(f.object(1, "A", f.table(2, { f.string "a", f.reference(4, 1) })))
  equal(object.a, object)
  local twice = load(f.list(-7, { f.vector(2e9, "Int", { 1 }), f.reference(4, 2e9), f.reference(3, -7) }))
  assert(rawequal(twice[1], twice[2]) and twice[3] == twice)
end)

test_each_encoding("an_object_becomes_a_table_that_knows_its_class", function(f)
  check_model(load(model(f)))
  check_model(load(model(f), { trusted = true }))
  local unversioned = load(f.reference(4, 1) .. f.text "nn.Tanh" .. f.table(2, {}))
  same(getmetatable(unversioned), { __typename = "nn.Tanh", __version = 0 })
end)

test_each_encoding("every_type_loads_and_cuda_tensors_come_to_the_host", function(f)
  for word, dtype in pairs {
    Byte = "uint8", Char = "int8", Short = "int16", Int = "int32", Long = "int64", Float = "float32",
    Double = "float64", Cuda = "float32", CudaLong = "int64", CudaDouble = "float64", CudaByte = "uint8",
  } do
    local numbers = { 0, 100, dtype == "uint8" and 255 or -128 }
    local tensor = load(f.vector(1, word, numbers))
    equal(tensor:dtype(), dtype)
    for i, number in ipairs(numbers) do equal(tensor[i], number, word) end
  end
end)

test("half_tensors_are_bits_in_binary_and_numbers_in_ascii", function()
  local storage = binary.object(2, "torch.HalfStorage", binary.long(2) .. "\0\60\0\193")
  same(load(binary.tensor(1, "Half", { 2 }, { 1 }, 1, storage)):totable(), { 1, -2.5 })
  same(load(ascii.vector(1, "Half", { 1, -2.5 })):totable(), { 1, -2.5 })
end)

test_each_encoding("views_of_one_storage_stay_aliased", function(f)
  local value = load(f.list(1, {
    f.tensor(2, "Double", { 3, 2 }, { 1, 3 }, 1, f.storage(3, "Double", { 1, 2, 3, 4, 5, 6 })),
    f.tensor(4, "Double", { 2, 2 }, { 0, 1 }, 5, f.reference(4, 3)), f.reference(4, 3),
  }))
  value[1]:set(3, 2, 60)
  same(value[1]:totable(), { { 1, 4 }, { 2, 5 }, { 3, 60 } })
  same(value[2]:totable(), { { 5, 60 }, { 5, 60 } })
  equal(value[3][6], 60)
end)

test_each_encoding("a_bare_storage_is_a_storage", function(f)
  for _, numbers in ipairs { { 3, -5 }, { 0, 0, 7 }, {} } do
    local storage = load(f.storage(1, "Long", numbers))
    equal(holdall.is_tensor(storage), false)
    equal(#storage, #numbers)
    for i, number in ipairs(numbers) do equal(storage[i], number) end
  end
end)

test_each_encoding("a_tensor_without_dimensions_is_empty", function(f)
  same(load(f.tensor(1, "Float", {}, {}, 1, f.null)):shape(), { 0 })
  same(load(f.tensor(1, "Float", {}, {}, 9, f.storage(2, "Float", { 1 }))):shape(), { 0 })
end)

test_each_encoding("tds_containers_become_tables", function(f)
  local vec = f.object(2, "tds.Vec", f.long(3) .. f.number(7) .. f.null .. f.object(3, "tds.AtomicCounter", f.long(9)))
  local hash = load(f.object(1, "tds.Hash", f.long(1) .. f.string "vec" .. vec, 0))
  same(hash, { vec = { 7, nil, { value = 9 } } })
  equal(getmetatable(hash.vec).__typename, "tds.Vec")
end)

test("a_class_that_wrote_itself_in_its_own_way_is_known_or_named", function()
  local f = binary
  same(load(f.object(1, "nn.GPU", f.table(2, {}) .. f.table(3, { f.string "device", f.number(2) }))), { device = 2 })
  raises(function() load(f.object(1, "my.Odd", f.long(77))) end, "holdall: incompatible: ", "my.Odd")
  raises(function() load(f.object(1, "my.Odd", f.table(2, {}) .. f.number(1))) end, "holds 12 bytes more")
end)

test_each_encoding("models_that_were_trained_on_several_gpus_load", function(f)
  local function layer(n) return f.object(n, "nn.Mul", f.table(n + 1, { f.string "n", f.number(n) })) end
  local gpus, dimension = f.list(2, { f.number(1), f.number(2) }), f.string "dimension"
  same(load(f.object(1, "nn.DataParallelTable", gpus .. f.table(3, {
    f.string "gpuAssignments", f.reference(3, 2), f.string "modules", f.list(4, { layer(5) }),
  }), 3)), { gpuAssignments = { 1, 2 }, modules = { { n = 5 } } })
  same(load(f.object(1, "nn.ModelParallelTable", gpus .. layer(3) .. layer(5) .. f.table(7, { dimension, f.number(2) }),
    2)), { gpuAssignments = { 1, 2 }, modules = { { n = 3 }, { n = 5 } }, dimension = 2 })
  for _, class in ipairs { "nn.DataParallelTable", "nn.ModelParallelTable" } do
    same(load(f.object(1, class, f.table(2, { dimension, f.number(1) }), 1)), { dimension = 1 })
  end
end)

test("ascii_survives_crlf_a_byte_order_mark_and_blank_lines_at_the_end", function()
  check_model(load((model(ascii):gsub("\n", "\r\n"))))
  check_model(load("\239\187\191" .. model(ascii) .. "\n \n"))
  local lines = ("a\n"):rep(20000)
  equal(load((ascii.string(lines):gsub("\n", "\r\n"))), lines)
end)

test("ascii_numbers_are_exact_or_refused", function()
  local longs = load(ascii.vector(1, "Long", { "9007199254740993", "-9223372036854775808" }))
  equal(tostring(longs[1]) .. tostring(longs[2]), "9007199254740993LL-9223372036854775808LL")
  same(load(ascii.vector(1, "Float", { "-nan", "-nan(ind)", "-1.#INF", "1e+02" })):totable(),
    { 0 / 0, 0 / 0, -math.huge, 100 })
  for word, text in pairs { Long = "9223372036854775808", Short = "32768", Int = "1.5", Float = "1,5" } do
    raises(function() load(ascii.vector(1, word, { text })) end, "holdall: corrupt: ", text)
  end
end)

test("a_nan_cannot_pose_as_a_pointer", function()
  local list = load(binary.list(1, { binary.int(1) .. "\8\0\0\0\0\0\250\255" }))
  assert(type(list[1]) == "number" and list[1] ~= list[1])
end)

local function counter_file(f, tag)
  local count = 0
  local function step() count = count + 1 return count end
  local function peek() return count end
  local function upvalue(index) return tag == 7 and f.number(10) or f.upvalue(index, "count", 1, f.number(10)) end
  return f.list(1, { f.closure(2, string.dump(step), { upvalue(4) }, tag),
    f.closure(5, string.dump(peek), { upvalue(7) }, tag), f.vector(8, "Double", { 1.5 }) })
end

test_each_encoding("an_untrusted_function_only_raises_and_the_weights_load", function(f)
  local value = load(counter_file(f))
  equal(raises(value[1], "holdall: untrusted: ", "trusted = true"), unloadable.reason(value[1]))
  equal(value[3][1], 1.5)
  equal(unloadable.reason(print), nil)
end)

test_each_encoding("trusted_functions_run_and_share_their_upvalues", function(f)
  local step, peek = unpack(load(counter_file(f), { trusted = true }))
  for expected = 11, 500 do
    step()
    equal(peek(), expected)
  end
end)

test("functions_of_older_files_load", function()
  equal(load(counter_file(binary, 7), { trusted = true })[1](), 11)
  local first, second
  local dump = string.dump(function() return first, second end)
  local bytes = binary.int(6) .. binary.text(dump) .. binary.table(1, { binary.number(2), binary.number(5) })
  same({ load(bytes, { trusted = true })() }, { nil, 5 })
  first, second = 1, 2
end)

test("bytecode_of_another_vm_raises_only_when_called", function()
  for _, dump in ipairs { "\27LJ\1\8\2=f\0", "\27LuaQ\0\1\4\8\4\8\0" } do
    local value = load(binary.list(1, { binary.closure(2, dump, {}), binary.number(4) }), { trusted = true })
    raises(value[1], "holdall: incompatible: ", "at byte 24")
    equal(value[2], 4)
  end
end)

test("the_audit_reports_a_stand_in", function()
  harness.contains(tostring(holdall.audit(load(counter_file(binary)))), "trusted = true")
end)

test_each_encoding("a_file_cut_anywhere_is_refused", function(f)
  local whole = model(f)
  for length = 1, #whole - 1 do raises(function() load(whole:sub(1, length)) end, "holdall: corrupt: ") end
  raises(function() load(whole:sub(1, -3)) end, "cut short", "byte ")
end)

test_each_encoding("a_file_that_holds_more_is_not_passed_off_as_whole", function(f)
  raises(function() load(model(f) .. f.number(1)) end, "holdall: corrupt: ", "byte " .. #model(f), "several objects")
end)

test_each_encoding("a_view_whose_storage_was_shrunk_is_empty_and_the_audit_says_so", function(f)
  local shrunk = f.tensor(4, "Float", { 3 }, { 1 }, 1, f.storage(5, "Float", { 1, 2 }))
  local layer = f.object(2, "nn.Linear", f.table(3, { f.string "output", shrunk }))
  local path = harness.temporary_file(f.list(1, { f.number(0), layer }))
  local warnings = holdall.audit_file(path).warnings
  harness.same({ holdall.load(path)[2].output:shape(), #warnings, warnings[1].kind, warnings[1].path },
    { { 0 }, 1, "shrunk_storage", "value[2].output" })
end)

test_each_encoding("an_error_in_a_tensor_has_its_path", function(f)
  local broken = f.tensor(2, "Float", { -1 }, { 1 }, 1, f.storage(3, "Float", { 1, 2 }))
  raises(function() load(f.table(1, { f.string "weight", broken })) end, "in value.weight, a tensor is not valid")
end)

test_each_encoding("lies_are_refused", function(f)
  local floats = f.storage(2, "Float", { 1, 2 })
  for bytes, text in pairs {
    [f.tensor(1, "Float", { 2 ^ 30, 2 }, { 2 ^ 30, 1 }, 1, floats)] = "not valid",
    [f.tensor(1, "Float", { 1 }, { 1 }, 0, floats)] = "not valid",
    [f.tensor(1, "Float", { -1 }, { 1 }, 1, floats)] = "not valid",
    [f.tensor(1, "Float", { 2 }, { -1 }, 1, floats)] = "not valid",
    [f.tensor(1, "Double", { 1 }, { 1 }, 1, floats)] = "storage of its type",
    [f.tensor(1, "Float", { 1 }, { 1 }, 1, f.number(1))] = "storage of its type",
    [f.object(1, "torch.FloatStorage", f.long(2e9))] = "cut short",
    [f.reference(3, 1) .. f.int(2e9)] = "cut short",
    [f.int(2) .. f.int(-1)] = "negative",
    [f.list(1, { f.int(9) })] = "9 is no type",
    [f.table(1, { f.null, f.null })] = "nil or NaN",
    [f.table(1, { f.number(0 / 0), f.null })] = "nil or NaN",
    [f.table(1, { f.number(1), f.number(1), f.number(1), f.number(2) })] = "same key twice",
    [f.reference(8, 1) .. f.text "x" .. f.number(1)] = "upvalues",
  } do
    raises(function() load(bytes) end, "holdall: corrupt: ", text, "byte ")
  end
end)

test("depth_takes_no_stack_and_obeys_max_depth", function()
  local parts, key = {}, binary.int(1) .. binary.string "next"
  for i = 1, 50000 do parts[i] = binary.reference(3, i) .. key end
  local bytes = table.concat(parts) .. binary.boolean(true)
  local link, links = load(bytes), 0
  while link ~= true do link, links = link.next, links + 1 end
  equal(links, 50000)
  raises(function() load(bytes, { max_depth = 49999 }) end, "holdall: too_large: ", "max_depth")
end)

test("memory_is_bounded", function()
  local f = binary
  raises(function() load(f.string(("x"):rep(5000)), { max_bytes = 4000 }) end, "holdall: too_large: ", "max_bytes")
  local numbers, objects = {}, {}
  for i = 1, 2000 do numbers[i], objects[i] = f.number(i), f.object(i + 2, "A", f.reference(3, 2)) end
  objects[1] = f.list(2, numbers)
  raises(function() load(f.list(1, objects)) end, "holdall: too_large: ", "no sound file")
end)

test("number_keys_that_collide_are_refused", function()
  local items = {}
  for i, key in ipairs(require "colliding_numbers"(2000)) do
    items[2 * i - 1], items[2 * i] = binary.number(key), binary.null
  end
  raises(function() load(binary.table(1, items)) end, "holdall: too_large: ", "collide")
end)

test("aligned_storages_are_mapped", function()
  local tensor = load(binary.vector(1, "Byte", { 1, 2 }), { mmap = true })
  raises(function() tensor[1] = 0 end, "read-only")
  check_model(holdall.load(harness.temporary_file(model(binary)), { mmap = true }))
end)
