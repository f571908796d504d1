local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"
local core = require "holdall.core"

local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local DTYPES = { "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float8_e4m3",
  "float8_e5m2", "float16", "bfloat16", "float32", "float64", "complex64", "complex128" }

local function counting(shape, dtype)
  local tensor = holdall.tensor(dtype or "float64", shape)
  local flat = tensor:reshape { -1 }
  for i = 1, #flat do flat[i] = i end
  return tensor
end

test("every_dtype_starts_at_zero_and_holds_one", function()
  for _, dtype in ipairs(DTYPES) do
    local zero, one = "0", "1"
    if dtype == "bool" then zero, one = "false", "true" end
    if dtype:find "complex" then zero, one = "0+0i", "1+0i" end
    local tensor = holdall.tensor(dtype, { 2, 3 })
    tensor:set(2, 2, 1)
    equal(tensor:dtype(), dtype)
    equal(tostring(tensor:get(2, 1)), zero, dtype)
    equal(tostring(tensor:get(2, 2)), one, dtype)
    equal(tostring(tensor:get(2, 3)), zero, dtype)
    equal(tostring(tensor:transpose(1, 2):clone():get(2, 2)), one, dtype)
    assert(tensor:data() ~= nil)
  end
end)

test("a_tensor_describes_itself", function()
  local tensor = holdall.tensor("float32", { 2, 3, 4 })
  same(tensor:shape(), { 2, 3, 4 })
  same(tensor:strides(), { 12, 4, 1 })
  equal(tensor:count(), 24)
  equal(#tensor, 2)
  equal(tostring(tensor), "tensor float32[2x3x4]")
  equal(tensor:is_contiguous(), true)
  equal(tensor:transpose(1, 3):is_contiguous(), false)
  equal(tensor:is_read_only(), false)
  equal(tensor.no_such_method, nil)
end)

test("only_tensors_are_tensors", function()
  local tensor = holdall.tensor("int8", { 1 })
  equal(holdall.is_tensor(tensor), true)
  for _, other in ipairs { {}, 1, "tensor", io.stdout, tensor:storage(), tensor:data() } do
    equal(holdall.is_tensor(other), false)
  end
  equal(holdall.is_tensor(), false)
  raises(function() tensor.shape(io.stdout) end, "tensor expected, got userdata")
end)

test("rank_zero_has_one_element_and_no_index", function()
  local scalar = holdall.tensor("int32", {})
  scalar:set(7)
  equal(scalar:get(), 7)
  equal(scalar:count(), 1)
  equal(scalar:clone():totable(), 7)
  same(scalar:reshape({ 1, 1 }):totable(), { { 7 } })
  equal(holdall.totensor(2.5):get(), 2.5)
  raises(function() return scalar[1] end, "rank 0")
  raises(function() return scalar:select(1, 1) end, "dimension 1 is out of range")
end)

test("empty_tensors_take_every_operation", function()
  local empty = holdall.tensor("float32", { 2, 0, 3 })
  equal(empty:count(), 0)
  same(empty:fill(1):copy(empty):clone():totable(), { {}, {} })
  same(empty:select(3, 3):shape(), { 2, 0 })
  same(empty:reshape({ 0, 7 }):shape(), { 0, 7 })
  same(holdall.totensor({}):shape(), { 0 })
  same(counting({ 3 }):narrow(1, 4, 0):totable(), {})
  raises(function() return empty:get(1, 1, 1) end, "out of range")
end)

test("views_share_their_elements", function()
  local tensor = counting { 3, 4 }
  same(tensor:select(2, 2):totable(), { 2, 6, 10 })
  same(tensor:narrow(2, 2, 2):totable(), { { 2, 3 }, { 6, 7 }, { 10, 11 } })
  same(tensor:transpose(1, 2)[4]:totable(), { 4, 8, 12 })
  same(tensor:reshape({ 2, -1 })[2]:totable(), { 7, 8, 9, 10, 11, 12 })
  tensor:transpose(1, 2):narrow(1, 2, 1):fill(0)
  same(tensor[2]:totable(), { 5, 0, 7, 8 })
end)

test("reshape_gives_a_view_or_says_that_it_cannot", function()
  local columns = counting({ 2, 6 }):narrow(2, 1, 4)
  same(columns:reshape({ 2, 2, 2 }):totable(), { { { 1, 2 }, { 3, 4 } }, { { 7, 8 }, { 9, 10 } } })
  raises(function() columns:reshape { 8 } end, "reshape a clone")
  raises(function() columns:reshape { 3, 3 } end, "8 elements")
  raises(function() columns:reshape { 3, -1 } end, "in place of -1")
  raises(function() columns:reshape { -1, -1 } end, "in place of -1")
end)

test("assigning_to_an_index_sets_fills_or_copies", function()
  local tensor = holdall.tensor("int16", { 4, 2 })
  tensor[1][2] = 5
  tensor[2] = 6
  tensor[3] = holdall.totensor { 7, 8 }
  tensor[4] = { 9, 10 }
  same(tensor:totable(), { { 0, 5 }, { 6, 6 }, { 7, 8 }, { 9, 10 } })
  raises(function() tensor[1] = { 1, 2, 3 } end, "cannot copy the shape [3] into the shape [2]")
  raises(function() tensor[1] = nil end, "number expected, got nil")
  raises(function() tensor.label = 1 end, "index expected, got string")
end)

test("a_wrong_index_is_an_error", function()
  local tensor = counting { 2, 3 }
  for _, index in ipairs { 0, -1, 4, 1e300, 0 / 0, math.huge } do
    raises(function() return tensor:get(1, index) end, "out of range 1 to 3")
    raises(function() tensor:set(1, index, 0) end, "out of range 1 to 3")
    raises(function() return tensor[1][index] end, "out of range 1 to 3")
    raises(function() return tensor:select(2, index) end, "out of range 1 to 3")
    raises(function() return tensor:narrow(2, index, 1) end, "out of range 1 to 3")
  end
  raises(function() return tensor[1.5] end, "not a whole number")
  raises(function() return tensor:get(1) end, "takes 2 indices, got 1")
  raises(function() tensor:set(1, 1) end, "takes 2 indices, got 1")
  raises(function() return tensor:narrow(2, 2, 3) end, "length 3 is out of range 0 to 2")
  raises(function() return tensor:transpose(1, 3) end, "dimension 3")
  raises(function() return tensor:select(1) end, "index expected, got nil")
end)

test("a_wrong_shape_dtype_or_option_is_named", function()
  raises(function() holdall.tensor("float", { 1 }) end, "#1", "unknown dtype 'float'", "complex128")
  raises(function() holdall.tensor("int8", 3) end, "#2", "table expected")
  raises(function() holdall.tensor("int8", { 2, -1 }) end, "#2", "negative")
  raises(function() holdall.tensor("int8", { 1.5 }) end, "#2", "whole number")
  raises(function() holdall.tensor("int8", { 1, nil, 3 }) end, "#2", "item 2 is nil")
  raises(function() holdall.tensor("int8", { 2 ^ 32, 2 ^ 32 }) end, "more than 2^53 elements")
  raises(function() holdall.tensor("int8", { ("1"):rep(33):byte(1, -1) }) end, "rank is at most 32")
  raises(function() holdall.tensor("int8", { 1 }, { share = true }) end, "#3", "unknown option 'share'")
  raises(function() holdall.tensor("int8", { 1 }, { shared = 1 }) end, "'shared' must be a boolean")
end)

test("more_memory_than_there_is_gives_an_error", function()
  raises(function() holdall.tensor("float64", { 2 ^ 50 }) end, "holdall: too_large: not enough memory")
  raises(function() holdall.tensor("uint8", { 2 ^ 43 }, { shared = true }) end, "holdall: too_large: not enough memory")
end)

test("integer_types_refuse_what_they_cannot_hold", function()
  local limits = { int8 = { -128, 127 }, uint8 = { 0, 255 }, int16 = { -32768, 32767 }, uint16 = { 0, 65535 },
    int32 = { -2 ^ 31, 2 ^ 31 - 1 }, uint32 = { 0, 2 ^ 32 - 1 } }
  for dtype, limit in pairs(limits) do
    local tensor = holdall.totensor(limit, dtype)
    for _, wrong in ipairs { limit[1] - 1, limit[2] + 1, 0.5, 0 / 0, math.huge, 2i, 0xffffffffffffffffULL } do
      raises(function() tensor[1] = wrong end, dtype .. " cannot hold")
      raises(function() tensor:fill(wrong) end, dtype .. " cannot hold")
    end
    same(tensor:totable(), limit)
  end
  raises(function() holdall.totensor({ 2 ^ 63 }, "int64") end, "cannot hold")
  raises(function() holdall.totensor({ -1LL }, "uint64") end, "uint64 cannot hold -1")
  raises(function() holdall.totensor({ 2 }, "bool") end, "bool cannot hold 2")
end)

test("64_bit_integers_are_numbers_where_exact_and_cdata_beyond", function()
  local given = { 5LL, 2 ^ 53, 9007199254740993LL, -9007199254740993LL, -2 ^ 63 }
  same(holdall.totensor(given, "int64"):totable(),
    { 5, 2 ^ 53, 9007199254740993LL, -9007199254740993LL, -9223372036854775807LL - 1 })
  equal(tostring(holdall.totensor({ 0xffffffffffffffffULL })[1]), "18446744073709551615ULL")
end)

test("only_numeric_values_are_elements", function()
  local tensor = holdall.tensor("complex64", { 1 })
  tensor[1] = ffi.new("float _Complex", 1, -2)
  equal(tostring(tensor[1]), "1-2i")
  tensor[1] = ffi.new("float", 0.5)
  equal(tostring(tensor[1]), "0.5+0i")
  for _, wrong in ipairs { "1", ffi.typeof "int64_t", ffi.new "int[1]", print } do
    raises(function() tensor:set(1, wrong) end, "number expected")
  end
end)

test("any_nan_pattern_reads_as_a_number", function()
  local bits = holdall.totensor({ 0xfffa000000001234ULL, 0xffffffffffffffffULL })
  for _, value in ipairs(core.view(bits, "float64", 0, { 2 }):totable()) do
    equal(type(value), "number")
    assert(value ~= value)
  end
end)

test("totensor_takes_its_dtype_from_the_elements", function()
  equal(tostring(holdall.totensor { { 1, 2 }, { 3, 4 } }), "tensor float64[2x2]")
  same(holdall.totensor({ true, false }):totable(), { true, false })
  equal(holdall.totensor({ 1, 2LL }):dtype(), "int64")
  equal(holdall.totensor({ 1, 2i }):dtype(), "complex128")
end)

test("totensor_says_where_a_table_is_wrong", function()
  raises(function() holdall.totensor { { 1, 2 }, { 3 } } end, "2 items expected", "at [2]")
  raises(function() holdall.totensor { { 1, 2 }, 3 } end, "table expected, got number at [2]")
  raises(function() holdall.totensor { { 1, 2 }, { 3, "4" } } end, "number expected, got string at [2][2]")
  raises(function() holdall.totensor({ 1, 300 }, "uint8") end, "uint8 cannot hold 300 at [2]")
  raises(function() holdall.totensor { x = 1 } end, "other keys")
  raises(function() holdall.totensor { { 1 }, { 2, [30] = 3 } } end, "a hole", "at [2]")
  raises(function() holdall.totensor { [0] = 1, 2 } end, "other keys")
  equal(#holdall.totensor { 1, 2, n = 2 }, 2)
  local cycle = {}
  cycle[1] = cycle
  raises(function() holdall.totensor(cycle) end, "nested more than 32 deep")
end)

test("copy_converts_or_leaves_the_target_as_it_was", function()
  local target = holdall.tensor("uint8", { 3 })
  same(target:copy(holdall.totensor { 1, 2, 255 }):totable(), { 1, 2, 255 })
  raises(function() target:copy(holdall.totensor { 7, 8, 256 }) end, "uint8 cannot hold 256")
  same(target:totable(), { 1, 2, 255 })
end)

test("a_matrix_can_be_copied_from_its_own_transpose", function()
  local matrix = counting { 2, 2 }
  same(matrix:copy(matrix:transpose(1, 2)):totable(), { { 1, 3 }, { 2, 4 } })
end)

test("a_clone_is_contiguous_and_on_its_own", function()
  local tensor = counting { 2, 3 }
  local clone = tensor:transpose(1, 2):clone()
  tensor:fill(0)
  same(clone:storage():totable(), { 1, 4, 2, 5, 3, 6 })
end)

test("take_gives_the_slices_at_a_list_or_a_tensor_of_indices", function()
  local matrix = counting({ 3, 2 }, "int16")
  local rows = matrix:take(1, { 3, 1, 3 })
  equal(tostring(rows), "tensor int16[3x2]")
  same(rows:totable(), { { 5, 6 }, { 1, 2 }, { 5, 6 } })
  same(matrix:take(2, { 2LL }):totable(), { { 2 }, { 4 }, { 6 } })
  for _, dtype in ipairs { "uint8", "int32", "int64", "float16" } do
    local indices = holdall.totensor({ { 3, 0 }, { 2, 0 } }, dtype):select(2, 1)
    same(matrix:take(1, indices):totable(), { { 5, 6 }, { 3, 4 } })
  end
  same(matrix:take(1, {}):shape(), { 0, 2 })
  same(holdall.tensor("uint8", { 3, 0 }):take(1, { 2 }):shape(), { 1, 0 })
  rows:fill(0)
  equal(matrix:get(3, 1), 5)
end)

test("take_fills_out_even_if_that_is_its_source_or_its_indices", function()
  local out = holdall.tensor("float32", { 2, 2 })
  assert(rawequal(counting({ 3, 2 }, "uint8"):take(1, { 3, 1 }, out), out))
  same(out:totable(), { { 5, 6 }, { 1, 2 } })
  same(out:take(1, { 2, 1 }, out):totable(), { { 1, 2 }, { 5, 6 } })
  local indices = holdall.totensor({ 2, 3, 1 }, "int64")
  same(holdall.totensor({ 1e9, 2e9, 3e9 }, "int64"):take(1, indices, indices):totable(), { 2e9, 3e9, 1e9 })
end)

test("take_says_what_is_wrong_and_writes_nothing", function()
  local vector, out = holdall.totensor { 1, 2, 300 }, holdall.totensor({ 7, 7 }, "uint8")
  for _, case in ipairs {
    { { 1, 4 }, "index 4 at [2] is out of range 1 to 3" }, { { 1, 0 }, "index 0 at [2]" }, { { 1, -1 }, "index -1" },
    { { 1, 1.5 }, "cannot hold 1.5" }, { { 1, 0 / 0 }, "cannot hold" }, { { 1, "2" }, "number expected" },
    { { 1, 3 }, "uint8 cannot hold 300" }, { { 1 }, "the shape [1] into the shape [2]" }, { { { 1, 2 } }, "rank 2" },
    { { true, true }, "a mask" }, { 1, "tensor expected, got number" }, { { 1, -2 ^ 63 }, "out of range" },
  } do
    raises(function() vector:take(1, case[1], out) end, case[2])
    same(out:totable(), { 7, 7 })
  end
  raises(function() vector:take(2, { 1 }) end, "dimension 2 is out of range")
  raises(function() holdall.totensor(1):take(1, { 1 }) end, "there is none")
  raises(function() holdall.tensor("uint8", { 0 }):take(1, { 1 }) end, "out of range")
  raises(function() vector:take(1, { 1 }, {}) end, "tensor expected, got table")
  local endless = core.view(holdall.totensor({ 1 }, "int64"), "int64", 0, { 2 ^ 50 }, { 0 })
  raises(function() vector:take(1, endless) end, "holdall: too_large")
  local path = harness.temporary_path()
  holdall.save(path, out)
  raises(function() vector:take(1, { 1, 2 }, holdall.load(path, { mmap = true })) end, "read-only")
  out:release()
  raises(function() vector:take(1, { 1, 2 }, out) end, "released")
end)

test("a_tiny_view_of_absurd_size_never_hangs", function()
  local storage = holdall.tensor("uint8", { 2 ^ 16 })
  local repeated = core.view(storage, "uint8", 0, { 2 ^ 26, 2 ^ 26 }, { 0, 0 })
  local folded = core.view(storage, "uint8", 0, { 2 ^ 13, 2 ^ 13, 2 ^ 13, 2 ^ 13 }, { 1, 1, 1, 1 })
  equal(repeated:fill(3):get(2 ^ 26, 5), 3)
  equal(tostring(repeated), "tensor uint8[67108864x67108864]")
  raises(function() folded:fill(1) end, "holdall: too_large")
  for _, view in ipairs { repeated, folded } do
    raises(function() view:totable() end, "holdall: too_large")
    raises(function() view:clone() end, "holdall: too_large")
    raises(function() view:copy(view) end, "holdall: too_large")
  end
  raises(function() holdall.tensor("uint8", { 2 ^ 40, 0 }):totable() end, "holdall: too_large")
  local nested = {}
  for _ = 1, 31 do nested = { nested, nested } end
  raises(function() holdall.totensor(nested) end, "holdall: too_large")
end)

test("tensors_on_one_storage_give_one_storage_object", function()
  local tensor = counting({ 2, 3 }, "int32")
  local storage = tensor[2]:storage()
  assert(rawequal(storage, tensor:storage()))
  equal(core.view(tensor, "uint8", 0, { 1 }):storage(), storage)
  assert(tensor:clone():storage() ~= storage)
  equal(tostring(storage), "storage int32[6]")
  same({ #storage, storage[4], storage:bytes(), storage:kind() }, { 6, 4, 24, "private" })
  storage[1] = 9
  equal(tensor:get(1, 1), 9)
  raises(function() return storage[7] end, "out of range 1 to 6")
  storage:release()
  equal(tensor:storage()[1], 9)
end)

test("use_after_release_is_an_error_and_views_live_on", function()
  local tensor = counting { 2, 2 }
  local row = tensor[2]
  tensor:release()
  tensor:release()
  for _, method in ipairs { "shape", "strides", "dtype", "count", "get", "set", "select", "narrow", "transpose",
    "reshape", "fill", "copy", "clone", "totable", "data", "storage" } do
    raises(function() tensor[method](tensor, 1, 1, 1) end, "the tensor was released")
  end
  raises(function() return tensor[1] end, "released")
  raises(function() row:copy(tensor) end, "released")
  equal(tostring(tensor), "tensor (released)")
  same(row:totable(), { 3, 4 })
end)

test("a_pointer_keeps_its_storage_alive_even_after_release", function()
  local tensor = holdall.tensor("float32", { 2, 2 ^ 20 }):fill(2)
  local row = tensor[2]
  local pointer = row:data()
  row:release()
  tensor:release()
  for _ = 1, 3 do collectgarbage() end
  assert(ffi.istype("float *", pointer))
  equal(pointer[2 ^ 20 - 1], 2)
end)

test("a_finalizer_that_releases_a_tensor_in_use_does_no_harm", function()
  local tensor = holdall.tensor("float64", { 2 ^ 16, 4 }):fill(1)
  collectgarbage()
  getmetatable(newproxy(true)).__gc = function() tensor:release() end
  local rows = tensor:totable()
  equal(tostring(tensor), "tensor (released)")
  same(rows[2 ^ 16], { 1, 1, 1, 1 })
end)

test("cdata_elements_stay_right_once_the_loop_is_hot", function()
  local wide, complex = holdall.tensor("uint64", { 1 }), holdall.tensor("complex64", { 1 })
  for i = 1, 2000 do
    wide[1], complex[1] = 0xffffffffffffffffULL - i, ffi.new("complex", i, -i)
    equal(wide[1], 0xffffffffffffffffULL - i)
    equal(complex[1].im, -i)
    equal(wide:data()[0], 0xffffffffffffffffULL - i)
  end
end)
