local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"
local transit = require "transit"
local test, equal, raises = harness.test, harness.equal, harness.raises

local function round_trip(value) return holdall.decode(holdall.encode(value), { trusted = true }) end

local function refused(value, ...)
  raises(function() holdall.encode { field = value } end, "holdall: unsendable:", "value.field", ...)
end

test("integers_and_complex_numbers_stay_cdata_and_need_no_trust", function()
  local values = { 5LL, -9007199254740993LL, 18446744073709551615ULL, 2i, ffi.new("complex float", 1, -2) }
  for i, copy in ipairs(holdall.decode(holdall.encode(values))) do
    equal(type(copy), type(values[i]))
    equal(tostring(copy), tostring(values[i]))
  end
end)

test("boxed_scalars_keep_their_type", function()
  for name in ("bool int8_t uint8_t int16_t uint16_t int unsigned long float double"):gmatch "%S+" do
    local copy = round_trip(ffi.new(name, 1))
    equal(tostring(ffi.typeof(copy)), tostring(ffi.typeof(name)))
    equal(ffi.new(name .. "[1]", copy)[0], ffi.new(name .. "[1]", 1)[0])
  end
end)

test("an_integer_keeps_its_identity_as_a_key", function()
  local key = 7LL
  local copy = round_trip { key, { [key] = "found" } }
  equal(copy[2][copy[1]], "found")
end)

test("arrays_keep_their_elements_size_and_identity", function()
  local grid = ffi.new("int16_t[2][3]", { { 1, 2, 3 }, { 4, 5, 6 } })
  local vector = ffi.new("double[?]", 4, { 1, 2, 3, 4 })
  local copy = round_trip { vector, vector, grid, grid[1], ffi.new("uint8_t[?]", 0), ffi.new("const float[2]", 1, 2) }
  assert(rawequal(copy[1], copy[2]))
  harness.same({ copy[1][3], copy[3][1][2], copy[4][0], copy[6][1] }, { 4, 6, 4, 2 })
  harness.same({ ffi.sizeof(copy[1]), ffi.sizeof(copy[3]), ffi.sizeof(copy[4]), ffi.sizeof(copy[5]) }, { 32, 12, 6, 0 })
end)

test("arrays_of_many_lengths_do_not_fill_the_table_of_types", function()
  local first = tonumber(ffi.typeof "struct {}")
  for length = 1, 300 do round_trip(ffi.new("float[?]", length)) end
  harness.at_most(tonumber(ffi.typeof "struct {}") - first, 10, "the types made")
end)

test("what_has_no_meaning_elsewhere_is_refused", function()
  refused(ffi.cast("void *", 64), "a pointer (void *)")
  refused(ffi.new "char *[2]", "char *[2]")
  refused(ffi.new "struct { int x; }", "register its type")
  refused(ffi.new "struct { int x; }[2]")
  refused(ffi.typeof "double[1000]", "the FFI type")
  refused(ffi.new("struct { int n; int items[?]; }", 2), "no fixed size")
  local declarations = { "char *p;", "struct { void *p; } inner[2];", "union { int i; void *p; };", "int &r;" }
  for number, declaration in ipairs(declarations) do
    local holder = ffi.typeof("struct { int x; " .. declaration .. " }")
    holdall.register("holder " .. number, holder)
    refused(holder(), "holds a pointer")
  end
end)

local function declare(fields)
  return ("local ffi = require 'ffi' ffi.cdef 'typedef struct { %s } sample;' "):format(fields)
    .. "local Sample = ffi.metatype('sample', { __index = { sum = function(s) return s.x + s.y[1] + s.flag end } }) "
    .. "holdall.register('sample', Sample) "
end

local FIELDS = "int x; float y[2]; unsigned flag : 3; union { char c; short s; }; enum { A, B } e;"

test("a_registered_struct_travels_as_do_a_reference_to_one_and_its_type", function()
  transit.check(declare(FIELDS) .. [[
    local array = ffi.new("sample[2]", { {}, { 30, { 0, 5 }, 7 } })
    _G.kept = array
    return { Sample(40, { 0, 1 }, 1), array[1], ffi.typeof "sample" }]], declare(FIELDS) .. [[
    local v = holdall.decode(bytes)
    harness.same({ v[1]:sum(), v[2]:sum(), v[3](42):sum() }, { 42, 42, 42 })]])
end)

test("a_struct_whose_layout_differs_is_incompatible", function()
  local bytes = transit.send(declare(FIELDS) .. "return Sample()")
  local changes =
    { ["int x"] = "float x", ["y%[2%]"] = "z[2]", [": 3"] = ": 4", ["char c"] = "bool c", ["e;"] = "e, f;" }
  for from, to in pairs(changes) do
    transit.receive(bytes, declare((FIELDS:gsub(from, to)))
      .. "raises(receive, 'holdall: incompatible:', \"'sample'\")")
  end
end)

test("a_type_that_holds_a_pointer_travels_through_hooks", function()
  local Text = ffi.typeof "struct { const char *bytes; }"
  holdall.register("text", Text, {
    save = function(text) return ffi.string(text.bytes) end,
    restore = function(state) return { restored = state } end,
  })
  harness.same(round_trip { Text "hello" }, { { restored = "hello" } })
end)

harness.test("many_values_of_one_type_arrive_as_each_alone_would", function()
  ffi.cdef "typedef struct { int id; float weight; } run_item;"
  holdall.register("run_item", ffi.typeof "run_item")
  local array, special, list = ffi.new("run_item[1]", { { 7, 0.5 } }), 9LL, {}
  for i = 1, 20 do
    list[#list + 1], list[#list + 2], list[#list + 3] = -i * 1LL, i * 1ULL, ffi.new("run_item", -i, i / 4)
  end
  list.again, list[61], list[62] = list[1], array[0], ffi.new("run_item", 1, 0 / 0)
  local copy = holdall.decode(holdall.encode(list))
  for i = 1, 20 do
    harness.same({ tostring(copy[3 * i - 2]), tostring(copy[3 * i - 1]), copy[3 * i].id, copy[3 * i].weight },
      { -i .. "LL", i .. "ULL", -i, i / 4 })
  end
  assert(rawequal(copy.again, copy[1]) and copy[61].id == 7 and copy[62].weight ~= copy[62].weight)
  ffi.cast("uint32_t *", list[62])[1] = 0xffffffff
  harness.raises(function() holdall.decode(holdall.encode(list)) end, "holdall: untrusted:")
  holdall.register("special", special)
  assert(rawequal(holdall.decode(holdall.encode { 1LL, 2LL, special })[3], special))
  holdall.register("special", false)
end)

harness.test("every_copy_of_a_struct_with_a_finalizer_gets_it", function()
  local finalized = 0
  local Guarded = ffi.metatype("struct { int id; }", { __gc = function() finalized = finalized + 1 end })
  holdall.register("guarded", Guarded)
  local list = { Guarded(1), Guarded(2), Guarded(3) }
  holdall.decode(holdall.encode(list))
  collectgarbage()
  collectgarbage()
  harness.same({ finalized, #list }, { 3, 3 })
end)
