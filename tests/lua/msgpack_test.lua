local ffi = require "ffi"
local harness = require "harness"
local msgpack = require "holdall.msgpack"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises
local encode, decode, null = msgpack.encode, msgpack.decode, msgpack.null

local function unhex(text)
  return (text:gsub("[%s-]", ""):gsub("..", function(pair) return string.char(tonumber(pair, 16)) end))
end

test("numbers_take_the_shortest_exact_form", function()
  for bytes, number in pairs {
    ["00"] = 0, ["7f"] = 127, ["cc80"] = 128, ["ff"] = -1, ["d0df"] = -33, ["cf0000000100000000"] = 2 ^ 32,
    ["cf0020000000000000"] = 2 ^ 53, ["d3ffe0000000000000"] = -2 ^ 53, ["ca3f000000"] = 0.5,
    ["ca5f000000"] = 2 ^ 63, ["ca7f800000"] = math.huge, ["cb3fb999999999999a"] = 0.1,
  } do
    equal(encode(number), unhex(bytes), bytes)
    equal(type(decode(unhex(bytes))), "number")
    equal(decode(unhex(bytes)), number)
  end
  equal(1 / decode(encode(-1 / math.huge)), -math.huge)
  equal(decode(unhex "ca3fc00000"), 1.5)
end)

test("integers_past_a_double_stay_exact", function()
  for _, integer in ipairs { 9007199254740993LL, -9007199254740993LL, -9223372036854775807LL - 1, -1ULL } do
    equal(tostring(decode(encode(integer))), tostring(integer))
  end
  equal(encode(5LL), "\5")
  equal(encode(-5LL), "\251")
end)

test("every_nan_is_only_a_nan", function()
  for _, bytes in ipairs { "cbfffa000000001234", "cbffffffffffffffff", "caffffffff", "caffd00001" } do
    local nan = decode("\145" .. unhex(bytes))[1]
    assert(type(nan) == "number" and nan ~= nan)
  end
end)

test("text_is_str_and_other_bytes_are_bin", function()
  for _, text in ipairs { "", "a\0b", "é", "€", "\240\159\152\128", "\244\143\191\191" } do
    equal(encode(text), string.char(0xa0 + #text) .. text)
  end
  for _, bytes in ipairs { "\255", "\128", "\192\128", "\237\160\128", "\244\144\128\128", "a\226\130", "\226a\130" } do
    equal(encode(bytes), "\196" .. string.char(#bytes) .. bytes)
    equal(decode(encode(bytes)), bytes)
  end
end)

test("null_stands_where_nil_would_be_lost", function()
  equal(decode "\192", nil)
  equal(encode(nil), "\192")
  same(decode(unhex "93 c0 01 c0"), { null, 1, null })
  same(decode(unhex "82 a161 c0 c0 01"), { a = null, [null] = 1 })
  equal(encode { null, 1, null }, unhex "93 c0 01 c0")
end)

test("a_table_is_an_array_only_if_its_keys_are_1_to_n", function()
  equal(encode {}, "\144")
  equal(encode { [2] = false, [1] = true }, unhex "92 c3 c2")
  for _, map in ipairs { { 1, nil, 3 }, { [0] = 1 }, { 1, x = 2 }, { [1.5] = 1, [2] = 2 } } do
    equal(math.floor(encode(map):byte() / 16), 8)
    same(decode(encode(map)), map)
  end
end)

test("a_map_that_looks_like_an_array_stays_a_map", function()
  for _, bytes in ipairs { "80", "81 01 02", "92 80 90" } do equal(encode(decode(unhex(bytes))), unhex(bytes)) end
  equal(encode(msgpack.map {}), "\128")
  equal(getmetatable(decode(unhex "81 02 02")), nil)
  raises(function() msgpack.map(setmetatable({}, {})) end, "bad argument #1 to 'map'")
end)

test("extensions_are_kept", function()
  for _, size in ipairs { 0, 1, 2, 3, 4, 8, 16, 17, 256, 65536 } do
    local list = { msgpack.ext(16, ("x"):rep(size)), msgpack.ext(-128, ("y"):rep(size)) }
    local back = decode(encode(list))
    assert(back[1] == list[1] and back[2] == list[2] and back[1] ~= back[2])
  end
  equal(tostring(msgpack.ext(-1, "abcd")), "msgpack.ext(-1, 4 bytes)")
  raises(function() msgpack.ext(128, "") end, "bad argument #1 to 'ext'")
  raises(function() msgpack.ext(1, 5) end, "bad argument #2 to 'ext'")
end)

test("tables_serve_as_keys_and_may_be_met_twice", function()
  local shared = { 1 }
  local key, value = next(decode(encode { [{ a = { 2 }, b = shared }] = { shared, shared } }))
  same(key, { a = { 2 }, b = { 1 } })
  same(value, { { 1 }, { 1 } })
end)

test("what_cannot_be_expressed_is_refused_with_its_path", function()
  local cycle, spoiled = { a = {} }, msgpack.ext(1, "")
  cycle.a[1], spoiled.type = cycle, 300
  for text, value in pairs {
    ["a function at value.rows[2].load;"] = { rows = { {}, { load = print } } },
    ['a coroutine at value["a b"];'] = { ["a b"] = coroutine.create(function() end) },
    ["a userdata at value;"] = io.stdout,
    ["a tensor at value.w;"] = { w = require("holdall").tensor("uint8", { 1 }) },
    ["contains itself at value.a[1];"] = cycle,
    ["a metatable at value[1];"] = { setmetatable({}, {}) },
    ["a key that is a function at value.x;"] = { x = { [print] = 1 } },
    ["64-bit integer at value[1];"] = { ffi.new "int[2]" },
    ["64-bit integer at value.type;"] = { type = ffi.typeof "int64_t" },
    ["the same integer at value;"] = { [1] = 1, [1LL] = 2 },
    ["valid type and bytes at value[1];"] = { spoiled },
  } do
    raises(function() encode(value) end, "holdall: unsendable: ", text)
  end
end)

test("deep_nesting_needs_no_stack", function()
  local bytes = ("\146"):rep(200000) .. "\1" .. ("\2"):rep(200000)
  local value = decode(bytes)
  equal(encode(value), bytes)
  local innermost = value
  while innermost[1] ~= 1 do innermost = innermost[1] end
  innermost[2] = print
  raises(function() encode(value) end, "[1] ... 199,984 steps ... [1]", "[1][2];")
end)

test("bad_bytes_are_refused_with_their_offset", function()
  for bytes, text in pairs {
    [""] = "empty", ["92 01 c1"] = "0xc1 is no type, at byte 2", ["01 02"] = "more bytes follow the value, at byte 1",
    ["dd ffffffff"] = "cut short", ["df 7fffffff 01"] = "cut short", ["c9 ffffffff 01"] = "cut short",
    ["82 a161 01 c40161 02"] = "the same key twice, at byte 4",
  } do
    raises(function() decode(unhex(bytes)) end, "holdall: corrupt: ", text)
  end
  raises(function() decode(unhex "81 ca7fc00000 01") end, "holdall: incompatible: a key is NaN")
  raises(function() decode(5) end, "bad argument #1")
  local whole = encode { 1.5, "text", { a = -1ULL, b = { "\255" } }, msgpack.ext(3, "abc"), 70000 }
  for length = 1, #whole - 1 do raises(function() decode(whole:sub(1, length)) end, "cut short", "at byte") end
end)

test("memory_stays_in_proportion_to_the_input", function()
  for _, bytes in ipairs {
    ("\145"):rep(60000) .. "\1", "\220\234\96" .. ("\128"):rep(60000), ("\220\16\0"):rep(20000),
  } do
    collectgarbage()
    collectgarbage "stop"
    local before = collectgarbage "count"
    pcall(decode, bytes)
    harness.at_most((collectgarbage "count" - before) * 1024, 128 * #bytes)
    collectgarbage "restart"
  end
end)

test("python_reads_what_we_write_and_we_read_what_it_writes", function()
  local value = {
    text = "héllo", bytes = "\255\0", list = { 1, -2.5, true, null, {} }, big = -1ULL, low = -9007199254740993LL,
    ext = msgpack.ext(5, "abc"), time = msgpack.ext(-1, "\0\0\0\7"), empty = msgpack.map {}, keys = { [7] = false },
  }
  local path = harness.temporary_file(encode(value))
  require("python").run("msgpack", [=[
value = {"text": "h\u00e9llo", "bytes": b"\xff\0", "list": [1, -2.5, True, None, []], "big": 2**64 - 1,
         "low": -2**53 - 1, "ext": msgpack.ExtType(5, b"abc"), "time": msgpack.Timestamp(7), "empty": {},
         "keys": {7: False}}
got = msgpack.unpackb(open(sys.argv[1], "rb").read(), strict_map_key=False)
assert got == value, got
open(sys.argv[1], "wb").write(msgpack.packb(value, use_single_float=True))
]=], path)
  same(decode(harness.read_file(path)), value)
end)

local function suite_value(case)
  if case.bignum then
    local exact = assert(loadstring("return " .. case.bignum .. (case.bignum:find "^-" and "LL" or "ULL")))()
    return math.abs(tonumber(exact)) <= 2 ^ 53 and tonumber(exact) or exact
  end
  if case.binary then return unhex(case.binary) end
  if case.ext then return msgpack.ext(case.ext[1], unhex(case.ext[2])) end
  if case.bool ~= nil then return case.bool end
  return case.number or case.string or case.array or case.map
end

local function timestamp_of(extension)
  local function number(first, last)
    local total = 0LL
    for i = first, last do total = total * 256 + extension.bytes:byte(i) end
    return total
  end
  equal(extension.type, -1)
  if #extension.bytes == 4 then return { tonumber(number(1, 4)), 0 } end
  if #extension.bytes == 12 then return { tonumber(number(5, 12)), tonumber(number(1, 4)) } end
  return { tonumber(number(4, 8) % 2 ^ 34), tonumber(number(1, 4) / 4) }
end

test("every_encoding_of_the_public_suite_decodes_to_its_value", function()
  local folder = os.getenv "HOLDALL_SAMPLE_FILES" or harness.skip "HOLDALL_SAMPLE_FILES is not set"
  local count = 0
  for _, cases in pairs(require("cjson").decode(harness.read_file(folder .. "/msgpack/msgpack-test-suite.json"))) do
    for _, case in ipairs(cases) do
      for _, hex in ipairs(case.msgpack) do
        local value, expected = decode(unhex(hex)), case.timestamp or suite_value(case)
        if case.timestamp then value = timestamp_of(value) end
        if type(expected) == "cdata" then assert(value == expected, hex) else same(value, expected) end
        count = count + 1
      end
    end
  end
  equal(count, 233)
end)

test("tables_that_are_keys_survive_the_collector", function()
  local value, pause = {}, collectgarbage("setpause", 0)
  for i = 1, 300 do value[{ [{ "inner " .. i }] = "key " .. i }] = { "value " .. i } end
  local back, count = msgpack.decode(msgpack.encode(value)), 0
  collectgarbage("setpause", pause)
  for key, item in pairs(back) do
    local inner, text = next(key)
    same({ inner[1], item[1] }, { (text:gsub("key", "inner")), (text:gsub("key", "value")) })
    count = count + 1
  end
  equal(count, 300)
end)

test("number_keys_that_collide_are_refused_and_others_are_not", function()
  local hostile, ordinary = {}, {}
  for _, key in ipairs(require "colliding_numbers"(2000)) do hostile[key] = true end
  for i = 1, 50000 do ordinary[i * 1024], ordinary[-i / 8] = 1, 2 end
  raises(function() decode(encode(hostile)) end, "holdall: too_large: ", "collide")
  same(decode(encode(ordinary)), ordinary)
end)

test("null_extensions_and_maps_are_still_those_in_another_process", function()
  local value = { null, msgpack.ext(1, "a"), msgpack.map {} }
  local output = harness.run_lua([[
    local holdall = require "holdall"
    local value = holdall.decode(io.open(..., "rb"):read "*a", { trusted = true })
    io.write(holdall.msgpack.encode(value))
  ]], harness.temporary_file(require("holdall").encode(value)))
  equal(output, encode(value))
end)
