-- Sharded safetensors, tensors of types that holdall lacks, and .msgpack files.

local harness = require "harness"
local holdall = require "holdall"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local function index_of(text)
  local folder = harness.temporary_path()
  harness.shell("mkdir " .. harness.quote(folder))
  holdall.save(folder .. "/1.safetensors", { a = holdall.totensor { 1 } }, { metadata = { format = "pt" } })
  holdall.save(folder .. "/2.safetensors", { b = holdall.tensor("uint8", { 2 ^ 21 }) })
  return harness.write_file(folder .. "/model.safetensors.index.json", text)
end

test("an_index_loads_all_of_its_shards", function()
  local path = index_of '\239\187\191{\r\n"metadata": {}, "weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}'
  local model, metadata = holdall.load(path)
  same({ model.a:get(1), model.b:count(), metadata }, { 1, 2 ^ 21, { format = "pt" } })
  raises(function() holdall.load(path, { max_bytes = 2 ^ 20 }) end, "holdall: too_large: ", "in 'b'")
  equal(holdall.load(path, { max_bytes = 2 ^ 20, mmap = true, access = "random" }).b:storage():kind(), "mapped")
end)

test("an_index_that_lies_or_leads_elsewhere_is_refused", function()
  for map, text in pairs {
    ['{"a": "../1.safetensors"}'] = "own folder", ['{"a": "2.safetensors"}'] = "'a' should be in 2.safetensors",
    ['{"a": "3.safetensors"}'] = "holdall: io: ", ["[1]"] = "no weight_map", ["{"] = "not JSON",
  } do
    raises(function() holdall.load(index_of('{"weight_map": ' .. map .. "}")) end, text)
  end
end)

test("a_type_that_holdall_lacks_arrives_as_bytes_and_is_saved_again", function()
  local path = harness.temporary_path ".safetensors"
  for dtype, size in pairs { F4 = 2, F6_E2M3 = 3, F6_E3M2 = 3, F8_E8M0 = 4, F8_E4M3FNUZ = 4, F8_E5M2FNUZ = 4 } do
    local bytes = holdall.tensor("uint8", { size }):fill(9)
    holdall.save(path, { odd = { dtype = dtype, shape = { 2, 2 }, bytes = bytes }, plain = holdall.totensor { 7 } })
    harness.contains(harness.read_file(path), ('"odd":{"dtype":"%s","shape":[2,2]'):format(dtype))
    local back = holdall.load(path)
    same({ back.odd.dtype, back.odd.shape, back.odd.bytes:totable(), back.plain:get(1) },
      { dtype, { 2, 2 }, bytes:totable(), 7 })
    back.odd.shape = { 8 }
    raises(function() holdall.save(path, back) end, "holdall: unsendable: ", "value.odd")
  end
end)

test("a_msgpack_file_is_told_by_its_extension", function()
  local path = harness.temporary_path ".msgpack"
  for _, value in ipairs { 1, {}, { 1, 2, 3 }, { name = "x", rows = { 0.5 } } } do
    holdall.save(path, value)
    equal(harness.read_file(path), holdall.msgpack.encode(value))
    same(holdall.load(path), value)
  end
  raises(function() holdall.load(harness.write_file(path, "\220\0\9\1\2\3")) end, "holdall: corrupt: " .. path)
  same(holdall.load(harness.write_file(path, holdall.encode { "holdall's own" })), { "holdall's own" })
end)

test("max_bytes_stops_a_msgpack_file_before_its_value_is_built", function()
  local path = harness.temporary_file("\221\0\1\0\0" .. ("\144"):rep(2 ^ 16), ".msgpack") -- of empty arrays
  local fault = raises(function() holdall.load(path, { max_bytes = 2 ^ 20 }) end, "holdall: too_large: " .. path)
  harness.at_most(tonumber(fault:match "at byte (%d+)"), 2 ^ 20 / 64, "the number of tables that were made")
  equal(#holdall.load(path, { max_bytes = 2 ^ 23 }), 2 ^ 16)
  local odd = { 2 ^ 60 + 1LL, holdall.msgpack.ext(1, "x"), holdall.msgpack.map {} }
  holdall.save(path, odd)
  equal(holdall.msgpack.encode(holdall.load(path, { max_bytes = 1000 })), holdall.msgpack.encode(odd))
end)

test("other_spellings_of_numpys_types_are_those_types", function()
  local path = harness.temporary_path ".npy"
  for descr, dtype in pairs { ["<l"] = "int64", double = "float64", half = "float16", intc = "int32" } do
    holdall.save(path, holdall.totensor({ 3 }, dtype))
    local bytes = harness.read_file(path):gsub("'descr': '...', (.-})(%s*)\n", function(rest, padding)
      return ("'descr': '%s', %s%s\n"):format(descr, rest, (" "):rep(#padding + 3 - #descr))
    end)
    local back = holdall.load(harness.temporary_file(bytes))
    same({ back:dtype(), back:get(1) }, { dtype, 3 })
  end
end)
