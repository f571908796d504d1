-- Hostile input is refused, or decoded, within the stated bounds on memory and time.

local harness = require "harness"
local holdall = require "holdall"
local wire = require "wire_fixture"
local test, equal, raises, at_most = harness.test, harness.equal, harness.raises, harness.at_most
local array, mark, text = wire.array, wire.mark, wire.string
local NIL, EMPTY, ONE = wire.NIL, wire.EMPTY, wire.integer(1)

local MIB = 2 ^ 20
local INT8, FLOAT64 = 1, 14

-- The kernel ends a process that goes past these. A sanitizer or an emulator needs more than any cap allows.
local CAPS = (harness.sanitized or harness.emulator) and "ulimit -t 60" or "ulimit -t 5; ulimit -v 262144"

-- Runs Lua under the caps, with `inputs` as a list of strings. Returns what it prints.
local function run_capped(source, inputs)
  local script = harness.temporary_file('local holdall = require "holdall" local inputs = holdall.load(...) ' .. source)
  local path = harness.temporary_path()
  holdall.save(path, inputs)
  local output, code = harness.shell(("%s; %s %s %s"):format(CAPS, harness.luajit, harness.quote(script),
    harness.quote(path)))
  equal(code, 0, output)
  return output
end

local function check_refused(inputs, ...)
  local output = run_capped("for _, bytes in ipairs(inputs) do print(select(2, pcall(holdall.decode, bytes))) end",
    inputs)
  local lines = 0
  for line in output:gmatch "[^\n]+" do
    harness.contains(line, ...)
    lines = lines + 1
  end
  equal(lines, #inputs)
end

local function sealed(graphs)
  for i, graph in ipairs(graphs) do graphs[i] = wire.seal(graph) end
  return graphs
end

local function repeated(item, count) return wire.array_header(count) .. item:rep(count) end

test("a_length_is_believed_only_if_the_bytes_are_there", function()
  local graphs = {}
  for _, count in ipairs { 100, 2 ^ 26, 2 ^ 31 - 1, 2 ^ 31, 2 ^ 32 - 1 } do
    for _, header in ipairs { wire.array_header, wire.map_header, wire.string_header } do
      graphs[#graphs + 1] = header(count) .. ONE:rep(99)
    end
    graphs[#graphs + 1] = wire.array_header(count) .. mark("table", count - 1) .. ONE:rep(90)
  end
  check_refused(sealed(graphs), "holdall: corrupt: ", "cut short")
end)

test("nested_claims_cannot_count_the_same_bytes_twice", function()
  check_refused(sealed {
    wire.array_header(500000):rep(100000) .. ONE:rep(500000),
    wire.map_header(250000):rep(100000) .. ONE:rep(500000),
  }, "holdall: corrupt: ", "cut short")
end)

test("max_depth_allows_exactly_that_many_levels_of_any_kind", function()
  holdall.register("box", {}, { save = print, restore = function(state) return { state } end })
  for _, opening in ipairs {
    wire.array_header(1), wire.map_header(1) .. ONE, wire.array_header(3) .. mark("shape", 1) .. text "key",
    wire.array_header(3) .. mark "metatable" .. EMPTY, wire.array_header(3) .. mark "restored" .. text "box",
  } do
    local bytes = wire.seal(opening:rep(49) .. EMPTY)
    equal(type(holdall.decode(bytes, { max_depth = 50 })), "table")
    raises(function() holdall.decode(bytes, { max_depth = 49 }) end, "holdall: too_large: ", "49 deep", "max_depth")
  end
end)

test("max_bytes_stops_a_decode_before_it_allocates_more", function()
  for _, bytes in ipairs {
    wire.seal(repeated(EMPTY, 1e5)), wire.seal(repeated(ONE, 1e6)), wire.seal(text(("x"):rep(2 * MIB))),
    wire.seal(mark "tensor", wire.tensors({ ("x"):rep(2 * MIB) }, { { 0, INT8, 0 } })),
  } do
    collectgarbage()
    collectgarbage "stop"
    local before = collectgarbage "count"
    local _, fault = pcall(holdall.decode, bytes, { max_bytes = MIB })
    local taken = (collectgarbage "count" - before) * 1024
    collectgarbage "restart"
    harness.contains(fault, "holdall: too_large: ", "max_bytes")
    at_most(taken, MIB, "what Lua allocated")
    assert(holdall.decode(bytes, { max_bytes = 16 * MIB }))
  end
end)

-- Records whose hash parts are nearly half empty.
local function wide_records(keys, value, count)
  local names = {}
  for i = 1, keys do names[i] = text(tostring(i)) end
  local shape = wire.array_header(2 * keys + 1) .. mark("shape", keys) .. table.concat(names) .. value:rep(keys)
  return wire.array_header(count + 1) .. shape
    .. (wire.array_header(keys + 1) .. mark "record" .. value:rep(keys)):rep(count)
end

local function many_views(count)
  local views, marks = {}, {}
  for i = 1, count do views[i], marks[i] = { 0, INT8, 0 }, mark("tensor", i - 1) end
  return wire.seal(array(marks), wire.tensors({ "x" }, views))
end

test("the_greediest_inputs_stay_within_128_times_their_size", function()
  harness.skip_if_sanitized "measures memory"
  local BLOCK_HEADER = 16 -- what an allocator adds; no byte of input makes more than one block
  local PAGING = MIB -- resident memory also counts code, and differs by nearly this much between runs
  local SIZE = 2 ^ 18 + 2 -- just past where arrays double
  for name, bytes in pairs {
    ["empty tables"] = wire.seal(repeated(EMPTY, SIZE)),
    ["nested arrays"] = wire.seal(wire.array_header(1):rep(SIZE) .. EMPTY),
    ["nested maps"] = wire.seal((wire.map_header(1) .. EMPTY):rep(SIZE / 2) .. EMPTY),
    ["tables as keys"] = wire.seal(wire.map_header(SIZE / 2) .. EMPTY:rep(SIZE)),
    ["narrow records"] = wire.seal(wide_records(65, EMPTY, 4040)),
    ["wide records"] = wire.seal(wide_records(513, EMPTY, 512)),
    ["nested arrays after a tensor"] = wire.seal(array { mark "tensor", wire.array_header(1):rep(SIZE) .. EMPTY },
      wire.tensors({ "x" }, { { 0, INT8, 0 } })),
    ["views"] = many_views(30000),
  } do
    local output = run_capped([[
      local function resident(field) return io.open "/proc/self/status":read "*a":match(field .. ":%s*(%d+)") * 1024 end
      local before = resident "VmRSS"
      local ok, fault = pcall(holdall.decode, inputs[1])
      assert(ok or fault:find "nothing that holdall writes grows so much", fault)
      print(resident "VmHWM" - before)]], { bytes })
    at_most(tonumber(output), (128 + BLOCK_HEADER) * #bytes + MIB + PAGING, "the memory for " .. name)
  end
end)

test("input_that_would_grow_more_than_that_is_refused", function()
  check_refused({ wire.seal(wide_records(513, EMPTY, 1000)) }, "holdall: too_large: ", "grows so much")
end)

local function list_of(count, make)
  local list = {}
  for i = 1, count do list[i] = make(i) end
  return list
end

test("the_bound_refuses_no_data_that_the_encoder_writes", function()
  for _, make_field in ipairs { function() return {} end, function() return { {} } end, function() return "" end } do
    for _, keys in ipairs { 1, 3, 65, 128, 129, 513, 1025 } do
      local names = list_of(keys, tostring)
      local records = list_of(math.ceil((keys > 3 and 2e5 or 2e4) / keys), function()
        local record = {}
        for _, name in ipairs(names) do record[name] = make_field() end
        return record
      end)
      equal(#holdall.decode(holdall.encode(records)), #records)
    end
  end
end)

test("the_bound_refuses_no_closures_that_the_encoder_writes", function()
  local names = table.concat(list_of(60, function(i) return "u" .. i end), ",")
  local make = assert(load(("local %s = %s{} return function() return %s end"):format(names, ("{},"):rep(59), names)))
  equal(#holdall.decode(holdall.encode(list_of(1000, make)), { trusted = true }), 1000)
end)

local function view_of_64_bytes(view) return wire.seal(mark "tensor", wire.tensors({ ("\1"):rep(64) }, { view })) end

test("a_view_must_lie_inside_its_storage_whatever_overflows", function()
  local rank_33 = { 0, INT8, 0, unpack(list_of(66, function() return 1 end)) }
  local views = {
    { 0, INT8, 0, 65, 1 }, { 0, INT8, 1, 64, 1 }, { 0, INT8, 64 }, { 0, INT8, -1 }, { 0, INT8, 0, 2, -1 },
    { 0, INT8, 0, 2, 64 },
    { 0, FLOAT64, 0, 9, 1 }, { 0, FLOAT64, 4, 1, 1 }, { 0, INT8, 0, -1, 1 }, { 0, INT8, 2LL ^ 63 - 1, 2, 1 },
    { 0, FLOAT64, 0, 2, 2 ^ 61 }, { 0, FLOAT64, 0, 2 ^ 61 + 1LL, 1 }, { 0, INT8, 0, 2 ^ 32 + 1, 2 ^ 32 },
    { 0, INT8, 0, 3, -2 ^ 63 },
    { 0, INT8, 0, 2, 2, 2 ^ 62, -2 ^ 62 }, { 0, INT8, 0, 2, 2, 2, 2, 2 ^ 62, 2 ^ 62, 2 ^ 62, 2 ^ 62 },
    { 0, INT8, 0, 2 ^ 32, 2 ^ 32, 0, 0 }, { 1, INT8, 0 }, { -1, INT8, 0 }, { 0, 17, 0 }, { 0, INT8, 0, 1 }, rank_33,
  }
  check_refused(list_of(#views, function(i) return view_of_64_bytes(views[i]) end), "holdall: corrupt: ")
end)

test("a_storage_is_made_only_of_bytes_that_are_there", function()
  check_refused(list_of(3, function(i)
    local size = wire.integer(({ 5, 2 ^ 40, 2LL ^ 63 - 1 })[i])
    local directory = array { array { size, size }, array { array { "\0\1\0", "", "" }, array { "\1\1\0", "", "" } } }
    return wire.seal(array { mark "tensor", mark("tensor", 1) }, wire.bin(directory) .. wire.bin "four")
  end), "holdall: corrupt: ", "storage")
end)

test("a_vast_tensor_of_stride_0_costs_only_its_storage", function()
  local output = run_capped([[
    local vast = holdall.decode(inputs[1])
    assert(vast:count() == 2 ^ 50 and vast:get(2 ^ 25, 2 ^ 25) == 1 and #tostring(vast) < 500)
    assert(#holdall.encode(vast) < 100 and holdall.audit(vast).bytes < 100)
    print(select(2, pcall(vast.clone, vast)))
    print(select(2, pcall(vast.totable, vast)))]], { view_of_64_bytes { 0, INT8, 0, 2 ^ 25, 2 ^ 25, 0, 0 } })
  equal(select(2, output:gsub("holdall: too_large: ", "")), 2, output)
end)

local function map_of(keys) return wire.seal(wire.map_header(#keys) .. table.concat(keys, ONE) .. ONE) end

test("number_keys_that_all_collide_are_refused_before_they_cost_much", function()
  local numbers = require "colliding_numbers"(200000)
  local keys = list_of(#numbers, function(i) return wire.double(numbers[i]) end)
  local after_items = wire.array_header(2 * #keys + 2) .. mark("table", 1) .. NIL .. table.concat(keys, ONE) .. ONE
  check_refused({ map_of(keys), wire.seal(after_items) }, "holdall: too_large: ", "collide")
  local few = map_of { unpack(keys, 1, 1000) }
  raises(function() holdall.decode(few) end, "collide", "trusted = true")
  equal(holdall.decode(few, { trusted = true })[numbers[1000]], 1)
end)

test("ordinary_number_keys_are_not_taken_for_an_attack", function()
  for _, step in ipairs { -1, 0.1, 1000, 1024, 2 ^ 20, 2 ^ 32, 86400000 } do
    local set = {}
    for i = 1, 50000 do set[i * step] = true end
    assert(holdall.decode(holdall.encode(set))[50000 * step])
  end
end)

-- LuaJIT's first hash of a string reads only its ends, its middle and its first quarter's end.
test("strings_that_differ_only_where_the_hash_does_not_look_take_linear_time", function()
  local keys = list_of(200000, function(i) return text(("head%08d%s"):format(i, ("x"):rep(52))) end)
  equal(run_capped("local count = 0 for _ in pairs(holdall.decode(inputs[1])) do count = count + 1 end io.write(count)",
    { map_of(keys) }), "200000")
end)
