-- Bytes that holdall did not write, under a right checksum and under a wrong one. What the decoder calls corrupt, so do
-- `verify` and the audit.

local ffi = require "ffi"
local files = require "holdall.files"
local harness = require "harness"
local holdall = require "holdall"
local wire = require "wire_fixture"
local test, equal, raises = harness.test, harness.equal, harness.raises
local array, bin, form, leaf, map, mark, text = wire.array, wire.bin, wire.form, wire.leaf, wire.map, wire.mark,
  wire.string
local NIL, EMPTY, ONE, KEY = wire.NIL, wire.EMPTY, wire.integer(1), wire.string "key"

local TRUSTED = { trusted = true }

holdall.register("class", {}, { save = print, restore = function() return {} end })
holdall.register("pair", ffi.typeof "struct { int32_t a, b; }")

local function refused(graph, fault, options, tensors)
  raises(function() holdall.decode(wire.seal(graph, tensors), options) end, "holdall: corrupt: ", fault, "byte")
  local path = harness.temporary_file(wire.seal(graph, tensors))
  raises(function() files.verify(path) end, "holdall: corrupt: ")
  raises(function() holdall.audit_file(path) end, "holdall: corrupt: ")
end

-- Each row has a fault, and then graphs that have it.
local function check_all(rows, options, tensors)
  for _, row in ipairs(rows) do
    for i = 2, #row do refused(row[i], row[1], options, tensors) end
  end
end

local function with_either_trust(rows, tensors)
  check_all(rows, nil, tensors)
  check_all(rows, TRUSTED, tensors)
end

test("the_fixture_writes_what_the_encoder_writes", function()
  local graph = array { form("shape", { text "x", ONE }, 1), form("record", { ONE }) }
  equal(wire.seal(graph), holdall.encode { { x = 1 }, { x = 1 } })
end)

test("malformed_scalars_and_marks_are_corrupt", function()
  with_either_trust {
    { "cut short, or of no type", "\xc1", bin "bytes", "\xc7\0\0", "\xd7\0" .. ("\0"):rep(8), "\xcb\0",
      "\xcf" .. ("\xff"):rep(8) },
    { "too large an integer", wire.integer(2 ^ 32), wire.integer(-2 ^ 31 - 1) },
    { "more bytes follow", ONE .. ONE },
    { "a reference to no object", mark "reference", array { mark("reference", 1) },
      array { mark("reference", 2 ^ 32 - 1) } },
    { "a mark that cannot stand here", mark "cell", mark "assigned_global", mark "receivers_global", mark(15),
      mark "table" },
    { "a channel that the message lacks", mark(9) },
    { "not yet, or not, a value", form("restored", { text "class", mark "reference" }) },
  }
end)

test("malformed_tables_are_corrupt", function()
  local shape = form("shape", { KEY, ONE }, 1)
  with_either_trust {
    { "a key that is nil or NaN", map { NIL, ONE }, map { wire.double(0 / 0), ONE },
      form("table", { ONE, NIL, ONE }, 1) },
    { "a key without a value", map { KEY, NIL }, form("shape", { KEY, NIL }, 1),
      array { shape, form("record", { NIL }) } },
    { "a table of the wrong size", form("table", { ONE }, 2), form("table", { ONE, ONE }, 1),
      form("table", {}, 2 ^ 32 - 1) },
    { "a shape of the wrong size", form("shape", {}), form("shape", { KEY }, 1), form("shape", {}, 2 ^ 31),
      wire.array_header(2051) .. mark("shape", 1025) .. KEY:rep(2050) },
    { "a name that is no string", form("shape", { ONE, ONE }, 1), form("shape", { mark "reference", ONE }, 1) },
    { "a record of no shape", form("record", {}), array { shape, form("record", { ONE }, 1) } },
    { "does not fit its shape", array { shape, form("record", {}) } },
    { "a metatable form of the wrong size", form("metatable", { EMPTY }), form("metatable", { EMPTY, EMPTY, EMPTY }) },
    { "no new table", form("metatable", { KEY, EMPTY }),
      form("metatable", { form("metatable", { EMPTY, EMPTY }), EMPTY }) },
    { "a metatable that is no table", form("metatable", { EMPTY, NIL }), form("metatable", { EMPTY, KEY }) },
  }
end)

test("malformed_leaves_and_hooked_objects_are_corrupt", function()
  with_either_trust {
    { "a form that cannot stand here", form("metatable", { EMPTY, EMPTY }, 1), form("globals", {}),
      wire.prototype(test),
      leaf("blocker", "what", "advice"), leaf(31, "label"), leaf(45, "label"), form(54, { KEY, ONE }), form(255, {}) },
    { "a form of the wrong size", leaf "registered", leaf("registered", "class", "more"), leaf("ffi_scalar", "bool"),
      wire.array_header(66) .. mark "registered" .. bin(""):rep(65), form("restored", { KEY }),
      form("filled", { KEY, ONE, ONE }) },
    { "a label of the wrong type", form("registered", { text "class" }) },
    { "an FFI scalar of the wrong type or size", leaf("ffi_scalar", "int64_t", "short"),
      leaf("ffi_scalar", "void *", "8 bytes.") },
    { "an FFI struct of the wrong size", leaf("ffi_struct", "pair", "struct 8 {a@0 int32_t; b@4 int32_t}", "short") },
  }
  check_all({
    { "an FFI array of no known type", leaf("ffi_array", "char *", "") },
    { "an FFI array of the wrong size", leaf("ffi_array", "int16_t", "odd"), leaf("ffi_array", "int8_t", "odd", "2") },
    { "an FFI array of the wrong shape", leaf("ffi_array", "int8_t", "", "0"),
      leaf("ffi_array", "int8_t", "", "65536", "65536") },
  }, TRUSTED)
  raises(function() holdall.decode(wire.seal(form("restored", { ONE, ONE }))) end, "holdall: corrupt: ", "not a name")
end)

test("tensors_that_do_not_match_the_directory_are_corrupt", function()
  with_either_trust { { "not the directory's next", mark "tensor" } }
  with_either_trust({
    { "not the directory's next", mark("tensor", 1), array { mark "tensor", mark "tensor" },
      array { mark "tensor", mark("tensor", 1) } },
    { "a tensor is not used", NIL },
  }, wire.tensors({ "four" }, { { 0, 1, 0, 4, 1 } }))
  for _, view in ipairs { { 0, 1, 0, 3, 1 }, { 0, 1, 1, 3, 1 }, { 0, 1, 0, 4, 0 }, { 0, 1, 0, 2, 2, 2, 1 },
    { 0, 1, 0 } } do
    with_either_trust({ { "not all of it", mark "storage", mark "torch_storage" } }, wire.tensors({ "four" }, { view }))
  end
end)

test("malformed_functions_are_corrupt_even_if_trusted", function()
  local plain, two = wire.prototype(function() end), wire.prototype(function() return ONE, KEY end)
  local function closure(...) return form("function", { ... }) end
  check_all({
    { "a function of the wrong size", closure(), closure(plain) },
    { "a function without a prototype", closure(NIL, NIL), closure(mark "reference", NIL),
      closure(leaf("prototype", "one"), NIL) },
    { "does not fit its prototype", closure(plain, NIL, ONE), closure(two, NIL, ONE) },
    { "an environment that is no table", closure(plain, ONE) },
    { "not yet, or not, a value", closure(plain, mark("reference", 1)),
      closure(two, form("globals", {}), mark("reference", 2), ONE) },
    { "a reference to no upvalue", closure(two, NIL, mark "cell", ONE), closure(two, NIL, ONE, mark("cell", 1)) },
    { "one upvalue twice", closure(two, NIL, ONE, mark "cell") },
    { "a wrong list of globals", closure(plain, form("globals", { KEY })), closure(plain, form("globals", {}, 1)) },
    { "a name that is no string", closure(plain, form("globals", { ONE, ONE })) },
    { "a global without a value", closure(plain, form("globals", { KEY, NIL })) },
    { "damaged bytecode", closure(leaf("prototype", jit.version, string.dump(test):sub(1, -9)), NIL) },
  }, TRUSTED)
end)

test("a_hook_that_gives_the_wrong_type_for_its_place_is_incompatible_and_the_bytes_verify", function()
  holdall.register("state", {}, { save = print, restore = function(state) return state end })
  local function restored(state) return form("restored", { text "state", state }) end
  for _, graph in ipairs { form("metatable", { EMPTY, restored(ONE) }), map { restored(wire.double(0 / 0)), ONE } } do
    raises(function() holdall.decode(wire.seal(graph)) end, "holdall: incompatible: ", "a name or a hook")
    assert(files.verify(harness.temporary_file(wire.seal(graph))))
  end
  harness.same(holdall.decode(wire.seal(array { restored(KEY), mark("reference", 1) })), { "key", "key" })
  refused(array { restored(KEY), form("shape", { mark("reference", 1), ONE }, 1) }, "a name that is no string")
end)

test("ffi_data_in_a_tables_place_is_corrupt_as_no_hook_made_it", function()
  local scalar = leaf("ffi_scalar", "int8_t", "\1")
  refused(form("metatable", { EMPTY, scalar }), "a metatable that is no table")
  refused(array { scalar, form("metatable", { EMPTY, mark("reference", 1) }) }, "a metatable that is no table")
  refused(form("function", { wire.prototype(function() end), scalar }), "an environment that is no table", TRUSTED)
end)

test("a_torch_object_that_names_no_class_is_refused_in_holdalls_words", function()
  local nameless = form("torch_object", { EMPTY, ONE })
  raises(function() holdall.decode(wire.seal(nameless), TRUSTED) end, "holdall: incompatible: ")
  local numbered = form("torch_object", { map { text "name", ONE }, ONE })
  raises(function() holdall.decode(wire.seal(numbered), TRUSTED) end, "holdall: missing: ")
end)

test("a_restored_object_is_not_in_its_own_state_whatever_the_receivers_hooks_are", function()
  holdall.register("early", {}, { save = print, create = function() return {} end, fill = rawequal })
  refused(form("restored", { text "early", mark "reference" }), "not yet, or not, a value")
  harness.same(holdall.decode(wire.seal(form("restored", { text "early", ONE }))), {})
end)

test("a_cell_is_found_twice_even_if_another_function_had_it_in_between", function()
  local one, two = wire.prototype(function() return ONE end), wire.prototype(function() return ONE, KEY end)
  local inner = form("function", { one, NIL, mark "cell" })
  refused(form("function", { two, NIL, inner, mark "cell" }), "one upvalue twice", TRUSTED)
end)

test("the_manual_lists_each_tag_of_the_grammar", function()
  local page, listed = harness.read_file "docs/format.md", {}
  for number, name in page:gmatch "\n| (%d+) | (%a[%a' ]+) |" do listed[name] = tonumber(number) end
  harness.same(listed, require("holdall.core").tags)
end)

test("foreign_bytecode_is_incompatible_and_both_versions_are_named", function()
  local dump = string.dump(function() end, true)
  local other_frames = dump:sub(1, 4) .. string.char(bit.bxor(dump:byte(5), 8)) .. dump:sub(6)
  for sender, foreign in pairs {
    ["LuaJIT 2.0.5"] = "\27LJ\1" .. dump:sub(5),
    ["Lua 5.1"] = "\27LuaQ\0\1\4\8\4\8\0",
    ["LuaJIT 2.1 without GC64"] = other_frames,
  } do
    local bytes = wire.seal(form("function", { leaf("prototype", sender, foreign), NIL }))
    raises(function() holdall.decode(bytes, TRUSTED) end, "holdall: incompatible: ", sender, jit.version)
  end
end)

local weights = holdall.totensor({ { 1, 2, 3 }, { 4, 5, 6 } }, "float32")
local message = holdall.encode { name = "model", predict = function(row) return weights:get(row, 3) end }

local function check_refused(bytes)
  local ok, fault = pcall(holdall.decode, bytes, TRUSTED)
  assert(not ok, "a value came out")
  harness.contains(fault, "holdall: corrupt: ")
end

test("every_truncation_of_a_closure_with_a_tensor_is_refused", function()
  equal(holdall.decode(message, TRUSTED).predict(2), 6)
  for size = 0, #message - 1 do check_refused(message:sub(1, size)) end
end)

test("every_truncation_is_refused_under_a_mended_length_and_checksum_too", function()
  for size = 17, #message - 1 do check_refused(wire.seal("", message:sub(17, size))) end
end)

test("20000_seeded_changes_of_one_byte_are_all_refused", function()
  local random = harness.generator(7)
  for _ = 1, 20000 do
    local at = random(#message)
    check_refused(message:sub(1, at - 1) .. string.char((message:byte(at) + random(255)) % 256) .. message:sub(at + 1))
  end
end)
