-- What input that is not trusted cannot do to its receiver.

local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"
local wire = require "wire_fixture"
local test, equal, raises = harness.test, harness.equal, harness.raises
local array, form, leaf, map, mark, text = wire.array, wire.form, wire.leaf, wire.map, wire.mark, wire.string
local NIL, EMPTY, ONE = wire.NIL, wire.EMPTY, wire.integer(1)

local function decode(graph, tensors) return holdall.decode(wire.seal(graph, tensors)) end

local function refused(graph, ...) raises(function() decode(graph) end, ...) end

local function must_not_run() error "the receiver's code ran" end

test("every_form_that_needs_trust_is_refused_wherever_it_stands", function()
  package.preload.bait = must_not_run
  holdall.register("box", {}, { save = must_not_run, restore = must_not_run })
  for _, item in ipairs {
    form("function", { wire.prototype(must_not_run), NIL }), leaf("module", "bait"), leaf("module", "_G"),
    leaf("module", "os", "exit"), leaf("ffi_array", "uint8_t", "bytes"), leaf("export", "", "", "bait"),
    leaf("local", "bait"), leaf("ffi_structs", "box", "layout", ""), form("known_table", { text "", EMPTY }),
    form("torch_definition", { text "Class", EMPTY }),
  } do
    for _, graph in ipairs {
      item, array { item }, map { item, ONE }, form("shape", { text "key", item }, 1),
      form("metatable", { EMPTY, item }),
      form("restored", { item, ONE }), form("restored", { text "box", item }),
    } do
      refused(graph, "holdall: untrusted: ", "trusted = true")
    end
  end
  equal(package.loaded.bait, nil)
end)

test("a_torch_object_is_data_that_loads_no_package", function()
  package.preload.bait = must_not_run
  local class = leaf("torch_class", "bait.Class", "bait", "2")
  local object = decode(form("torch_object", { class, map { text "size", ONE } }))
  harness.same({ object.size, getmetatable(object) }, { 1, { __typename = "bait.Class", __version = 2 } })
  for _, graph in ipairs {
    leaf("torch_class", "bait.Class()", "bait"), leaf("torch_class", "bait.Class:method", "bait"),
    form("torch_object", { EMPTY, EMPTY }), form("torch_object", { class, ONE }),
    form("torch_object", { class, map { text "torch.File", ONE } }),
  } do
    refused(graph, "holdall: untrusted: ", "trusted = true")
  end
  equal(package.loaded.bait, nil)
end)

test("a_marker_reaches_nothing_but_a_marker_and_loads_no_module", function()
  package.preload.bait = must_not_run
  package.loaded.flags = { NONE = {}, cache = {}, FULL = { 1 } }
  equal(decode(leaf("marker", "flags\0NONE")), package.loaded.flags.NONE)
  for _, path in ipairs { "flags\0cache", "flags\0FULL", "bait\0NONE", "_G", "os\0exit", "package\0preload", "" } do
    local made = decode(leaf("marker", path))
    assert(next(made) == nil and made ~= package.loaded.flags.cache, path)
  end
end)

test("a_handle_needs_trust_and_a_message_can_be_denied_it", function()
  local message = holdall.share(print)
  raises(function() holdall.decode(message:handle()) end, "holdall: untrusted: ")
  raises(function() holdall.decode(message, { trusted = false }) end, "holdall: untrusted: ")
end)

test("a_torch_tensor_arrives_as_ours_and_loads_no_torch", function()
  package.preload.torch = must_not_run
  assert(holdall.is_tensor(decode(mark "torch_tensor", wire.tensors({ "x" }, { { 0, 1, 0 } }))))
  equal(package.loaded["holdall.torch.codec"], nil)
end)

test("a_name_reaches_only_what_was_registered", function()
  holdall.register("library", { hidden = must_not_run })
  for _, name in ipairs { "print", "os.exit", "_G", "holdall", "library.hidden", "__index", "" } do
    refused(leaf("registered", name), "holdall: missing: ")
    refused(form("restored", { text(name), ONE }), "holdall: missing: ")
    refused(leaf("ffi_struct", name, "", ""), "holdall: missing: ")
  end
  refused(leaf("registered", "library", "hidden"), "holdall: corrupt: ")
end)

test("a_registered_function_is_never_called_by_decoding", function()
  holdall.register("function", must_not_run)
  local fn, traps = leaf("registered", "function"), {}
  for event in ("index newindex call eq len gc tostring concat"):gmatch "%a+" do
    traps[#traps + 1], traps[#traps + 2] = text("__" .. event), fn
  end
  local trapped = form("metatable", { EMPTY, map(traps) })
  refused(form("restored", { text "function", ONE }), "holdall: incompatible: ")
  refused(leaf("ffi_struct", "function", "", ""), "holdall: incompatible: ")
  refused(form("restored", { fn, ONE }), "holdall: corrupt: ")
  refused(form("filled", { trapped, ONE }), "holdall: corrupt: ")
  equal(getmetatable(next(decode(map { trapped, trapped }))).__call, must_not_run)
  collectgarbage()
end)

test("input_cannot_set_the_metatable_of_a_table_that_it_did_not_make", function()
  local owned = {}
  local function give() return owned end
  holdall.register("owned", owned, { save = must_not_run, create = give, fill = give })
  local name = leaf("registered", "owned")
  for _, target in ipairs { name, mark("reference", 1), form("filled", { text "owned", ONE }) } do
    refused(array { name, form("metatable", { target, EMPTY }) }, "holdall: corrupt: ", "no new table")
  end
  equal(getmetatable(owned), nil)
end)

test("input_adds_nothing_to_the_table_of_ffi_types", function()
  local function newest_type() return tonumber(ffi.typeof "struct {}") end
  holdall.register("cell", ffi.typeof "struct { int8_t a; }")
  local function attack(first, last)
    for n = first, last do
      local c_type = ("int8_t[%d]"):format(n)
      refused(leaf("ffi_scalar", c_type, ("x"):rep(n)), "holdall: corrupt: ")
      refused(leaf("ffi_array", "int8_t", ("x"):rep(n), tostring(n)), "holdall: untrusted: ")
      refused(leaf("ffi_struct", "cell", "struct { " .. c_type .. " a; }", "x"), "holdall: incompatible: ")
      equal(decode(leaf("ffi_struct", "cell", "struct 1 {a@0 int8_t}", "x")).a, ("x"):byte())
      equal(decode(leaf("ffi_scalar", "int64_t", wire.little_endian("int64_t", n))), n + 0LL)
    end
  end
  attack(1, 1)
  local before = newest_type()
  attack(2, 500)
  equal(newest_type(), before + 1)
end)

-- NaNs that the VM would take for a value of each other type: as they are, once negated, or once arithmetic quiets
-- them.
local function forgeries(size)
  local list = {}
  for tag = 1, 31 do
    for _, top in ipairs { 0xfff0000000000000ULL, 0x7ff0000000000000ULL } do
      local double = wire.little_endian("uint64_t", top + tag * 2 ^ 47 + 0x41414140)
      local float = wire.little_endian("uint32_t", (top > 2 ^ 63 and 0xff800000 or 0x7f800000) + tag * 2 ^ 18 + 1)
      list[#list + 1] = size == 8 and double or float
    end
  end
  return ipairs(list)
end

local function check_nan(value)
  equal(type(value), "number")
  equal(type(-value) .. type(value + 1), "numbernumber")
  assert(value ~= value)
end

for _, float in ipairs {
  { size = 4, header = "\xca", name = "float", real = 13, complex = 15 },
  { size = 8, header = "\xcb", name = "double", real = 14, complex = 16 },
} do
  test("no_" .. float.name .. "_nan_becomes_a_pointer", function()
    for _, bits in forgeries(float.size) do
      local function element(dtype)
        return decode(mark "tensor", wire.tensors({ bits .. bits }, { { 0, dtype, 0, 1, 1 } })):totable()[1]
      end
      check_nan(decode(array { float.header .. bits:reverse() })[1])
      check_nan(tonumber(decode(leaf("ffi_scalar", float.name, bits))))
      check_nan(element(float.real))
      for _, complex in ipairs { decode(leaf("ffi_scalar", "complex " .. float.name, bits .. bits)),
        element(float.complex) } do
        check_nan(complex.re)
        check_nan(complex.im)
      end
    end
  end)

  test("a_struct_with_a_forged_" .. float.name .. "_needs_trust", function()
    local Nested = ffi.typeof("struct { int64_t id; struct { union { int8_t tag; $ parts[2]; }; } rows[2]; }",
      ffi.typeof(float.name))
    holdall.register(float.name, Nested)
    local struct = Nested(-1)
    struct.rows[0].parts[0], struct.rows[0].parts[1] = 0 / 0, -math.huge
    check_nan(holdall.decode(holdall.encode(struct)).rows[0].parts[0])
    for _, bits in forgeries(float.size) do
      ffi.copy(struct.rows[1].parts + 1, bits, #bits)
      local bytes = holdall.encode(struct)
      raises(function() holdall.decode(bytes) end, "holdall: untrusted: ", "offset " .. 8 + 3 * float.size)
      equal(ffi.string(holdall.decode(bytes, { trusted = true }).rows[1].parts + 1, #bits), bits)
    end
  end)
end
