local harness = require "harness"
local holdall = require "holdall"
local random_graph = require "random_graph"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local function round_trip(value, options) return holdall.decode(holdall.encode(value, options), { trusted = true }) end

local function occurrences(bytes, text) return select(2, bytes:gsub(text, "")) end

test("the_path_is_the_one_that_was_asked_for", function()
  local has_known_layout = require("ffi").abi "gc64"
  equal(require("holdall.core").tuned, has_known_layout and os.getenv "HOLDALL_PORTABLE" ~= "1")
end)

test("scalars_come_back_at_the_root", function()
  equal(round_trip(nil), nil)
  for _, value in ipairs { true, false, 0, "", "text" } do equal(round_trip(value), value) end
end)

test("numbers_keep_every_bit_at_every_boundary", function()
  local numbers = { 1 / 3, 0.875, 2 ^ 53 + 2, 2 ^ 63, 2 ^ 64, 5e-324, 2 ^ -149, 2 ^ -150, 2 ^ 128, 1e308, math.huge }
  for power = 0, 33 do
    for nearby = -1, 1, 0.5 do numbers[#numbers + 1] = 2 ^ power + nearby end
  end
  for i = 1, #numbers do numbers[#numbers + 1] = -numbers[i] end
  same(round_trip(numbers), numbers)
  equal(1 / round_trip(-1 / math.huge), -math.huge)
  equal(1 / round_trip(0), math.huge)
  local nan = round_trip(0 / 0)
  assert(type(nan) == "number" and nan ~= nan)
end)

test("strings_of_every_length_keep_every_byte", function()
  local random, strings = harness.generator(1), { ("\255\0"):rep(40000) }
  for length = 0, 300 do
    local bytes = {}
    for i = 1, length do bytes[i] = string.char(random(256) - 1) end
    strings[#strings + 1] = table.concat(bytes)
  end
  same(round_trip(strings), strings)
end)

test("holes_and_keys_of_any_type_survive", function()
  local value =
    { [0] = "zero", "a", nil, "c", [-1] = 1, [1e9] = 2, [1.5] = 3, [false] = 4, [true] = 5, [math.huge] = 6 }
  same(round_trip(value), value)
  equal(#round_trip { 1, nil, 3 }, 3)
  local copy = round_trip { [{ "key" }] = "table", [print] = "function" }
  equal(copy[print], "function")
  copy[print] = nil
  same({ next(copy) }, { { "key" }, "table" })
end)

test("a_table_that_was_emptied_in_part_has_only_what_is_left", function()
  local queue = {}
  for i = 1, 1000 do queue[i], queue["k" .. i] = i, i end
  for i = 1, 1000 do
    if i ~= 700 then queue[i], queue["k" .. i] = nil, nil end
  end
  collectgarbage()
  same(round_trip(queue), { [700] = 700, k700 = 700 })
end)

test("cycles_through_a_key_a_value_and_a_metatable_survive", function()
  local knot = {}
  knot[knot] = knot
  local copy = round_trip(setmetatable(knot, knot))
  assert(copy ~= knot and copy[copy] == copy and getmetatable(copy) == copy)
end)

test("a_protected_metatable_travels_and_no_metamethod_runs", function()
  local function forbidden() error "a metamethod ran" end
  local rules =
    { __metatable = "locked", __index = forbidden, __newindex = forbidden, __len = forbidden, __eq = forbidden }
  local copy = round_trip { setmetatable({ 1, x = 2 }, rules), setmetatable({}, rules) }
  equal(getmetatable(copy[1]), "locked")
  same(copy[1], { 1, x = 2 })
  assert(rawequal(debug.getmetatable(copy[1]), debug.getmetatable(copy[2])))
end)

test("a_weak_table_is_still_weak", function()
  local kept, lost = {}, {}
  local copy = round_trip { cache = setmetatable({ kept = kept, lost = lost }, { __mode = "v" }), kept = kept }
  collectgarbage()
  equal(copy.cache.kept, copy.kept)
  equal(copy.cache.lost, nil)
end)

test("chains_a_million_deep_come_back", function()
  local links = {
    { function(inner) return { next = inner } end, function(outer) return outer.next end },
    { function(inner) return setmetatable({}, inner) end, getmetatable },
    { function(inner) return { [inner] = true } end, next },
  }
  for kind, link in ipairs(links) do
    local length, chain, found = kind == 1 and 1e6 or 1e5, {}, 0
    for _ = 1, length do chain = link[1](chain) end
    chain = link[2](round_trip(chain))
    while chain do chain, found = link[2](chain), found + 1 end
    equal(found, length)
  end
end)

test("arrays_and_strings_of_many_megabytes_come_back", function()
  local numbers = {}
  for i = 1, 600000 do numbers[i] = i + 0.1 end
  local copy = round_trip { numbers, ("long"):rep(2 ^ 21) }
  equal(copy[2], ("long"):rep(2 ^ 21))
  equal(#copy[1], #numbers)
  for i = 1, #numbers do equal(copy[1][i], numbers[i]) end
end)

test("a_long_string_is_written_once", function()
  local long = ("needle "):rep(10)
  local value = { long, { [long] = long }, { [long] = 1, other = 2 } }
  equal(occurrences(holdall.encode(value), long), 1)
  same(round_trip(value), value)
end)

test("a_set_of_keys_is_written_once_in_whatever_order_tables_keep_it", function()
  local random, rows = harness.generator(2), {}
  for row = 1, 50 do
    local keys = {}
    for i = 1, 200 do table.insert(keys, random(i), "column" .. i .. ";") end
    rows[row] = {}
    for _, key in ipairs(keys) do rows[row][key] = random(2) == 1 and {} or row .. key:upper() end
  end
  equal(occurrences(holdall.encode(rows), "column17;"), 1)
  same(round_trip(rows), rows)
  equal(occurrences(holdall.encode { link = { link = { link = {} } } }, "link"), 1)
end)

test("a_flat_value_is_written_and_read_as_the_general_code_does", function()
  local random = harness.generator(3)
  local function scalar() return ({ random(300), random(), ("k"):rep(random(34)), true, false })[random(5)] end
  for _ = 1, 500 do
    local value = {}
    for i = 1, random(2) == 1 and random(40) or 0 do value[i] = random(9) > 1 and scalar() or nil end
    for _ = 1, random(2) == 1 and random(40) or 0 do value[scalar()] = scalar() end
    equal(holdall.encode(value), holdall.encode(value, { compact = true }))
    same(round_trip(value), value)
    same(holdall.decode(holdall.encode(value), { max_bytes = 2 ^ 20 }), value)
  end
end)

test("a_small_value_is_written_and_read_as_the_general_code_does", function()
  local random, Class = harness.generator(5), {}
  Class.__index = Class
  holdall.register("values.Small", Class)
  local function small(depth, made)
    local kind = random(depth > 0 and 9 or 4)
    if kind <= 4 then return ({ random(300), random(), ("k"):rep(random(34)), made[random(8)] or true })[kind] end
    local value = {}
    for i = 1, kind % 2 == 1 and random(4) - 1 or 0 do value[i] = small(depth - 1, made) end
    for _ = 1, kind > 5 and random(4) - 1 or 0 do
      value[("_abcde"):sub(random(6)):sub(1, 1)] = small(depth - 1, made)
    end
    made[#made + 1] = random(4) == 1 and setmetatable(value, Class) or value
    return value
  end
  for _ = 1, 5000 do
    local value = small(3, {})
    local bytes = holdall.encode(value)
    equal(bytes, holdall.encode(value, { compact = true }))
    same(holdall.decode(bytes), value)
    same(holdall.decode(bytes, { max_bytes = 2 ^ 20 }), value)
  end
end)

test("tables_with_items_and_fields_share_their_keys", function()
  local rows = {}
  for i = 1, 200 do
    rows[i] = { tag = "Op", line = i % 3 == 0 and { i } or i }
    for item = 1, i % 33 do rows[i][item] = item % 7 == 0 and { item } or item % 5 > 0 and item or nil end
  end
  same(round_trip(rows), rows)
  equal(occurrences(holdall.encode { { 1, line = 1 }, { 1, 2, line = 2 }, { line = 3 } }, "line"), 1)
end)

test("records_whose_layouts_look_alike_keep_their_own_keys", function()
  local random, keys, rows = harness.generator(4), {}, {}
  for i = 1, 24 do keys[i] = ("key %02d"):format(i) end -- made in a row, so that sums of their addresses coincide
  for i = 1, 20000 do
    local row = {}
    for _ = 1, random(4) do row[keys[random(#keys)]] = random(3) == 1 and { i } or i end
    if random(4) == 1 then row[keys[random(#keys)]] = nil end
    rows[i] = row
  end
  same(round_trip(rows), rows)
end)

test("many_short_keys_that_differ_in_one_byte_are_told_apart", function()
  for length = 1, 18 do
    for place = 1, length do
      local value = { [("a"):rep(length)] = 1, [("a"):rep(place - 1) .. "\0" .. ("a"):rep(length - place)] = 2 }
      same(round_trip { value, { [true] = value } }, { value, { [true] = value } })
      collectgarbage "step"
    end
  end
end)

test("the_documented_example_is_what_is_written", function()
  local bytes = holdall.encode { { x = 1 }, { x = 2.5 } }
  equal(bytes:sub(1, 6), "\xc9\0\0\0\x1bh")
  equal(bytes:sub(15), "\2\0\x92\x93\xd4\x11\1\xa1x\1\x92\xd4\x12\0\xca\x40\x20\0\0")
end)

test("no_workload_is_larger_than_with_the_best_peer", function()
  for _, workload in ipairs(dofile "bench/workloads.lua") do
    if workload.most_bytes then
      harness.at_most(#holdall.encode(workload.build()), workload.most_bytes, workload.name)
    end
  end
end)

test("random_graphs_come_back_the_same", function()
  for seed = 1, 1500 do
    local value = random_graph.make(seed)
    local ok, fault = pcall(random_graph.assert_same, value, round_trip(value, { compact = seed % 5 > 0 }))
    assert(ok, ("seed %d: %s"):format(seed, tostring(fault)))
  end
end)

test("random_graphs_come_back_with_the_collector_at_its_most_eager", function()
  local pause, multiplier = collectgarbage("setpause", 0), collectgarbage("setstepmul", 1000)
  collectgarbage()
  local ok, fault = pcall(function()
    for seed = 1, 60 do
      local value = random_graph.make(seed, 200)
      random_graph.assert_same(value, round_trip(value))
    end
  end)
  collectgarbage("setpause", pause)
  collectgarbage("setstepmul", multiplier)
  assert(ok, fault)
end)

test("a_shared_message_decodes_many_times_until_it_is_released", function()
  local tensor = holdall.tensor("int32", { 2 })
  local message = holdall.share { tensor = tensor, get = function() return tensor[1] end }
  local first, second = holdall.decode(message), holdall.decode(message)
  message:release()
  message:release()
  first.tensor[1] = 7
  same({ tensor[1], second.get() }, { 7, 7 })
  raises(function() holdall.decode(message) end, "holdall: expired:")
end)

test("a_loop_that_only_decodes_needs_no_collectgarbage", function()
  local rows = {}
  for i = 1, 20000 do rows[i] = { i } end
  local bytes, highest = holdall.encode(rows), 0
  collectgarbage()
  local start = collectgarbage "count"
  for _ = 1, 100 do
    holdall.decode(bytes)
    highest = math.max(highest, collectgarbage "count")
  end
  harness.at_most(highest, 2 * start + 64000, "the heap in KiB")
end)

test("the_collector_is_left_as_it_was_found", function()
  local bytes = holdall.encode { {}, print }
  pcall(holdall.decode, bytes)
  equal(collectgarbage "isrunning", true)
  collectgarbage "stop"
  holdall.decode(bytes, { trusted = true })
  local is_running = collectgarbage "isrunning"
  collectgarbage "restart"
  equal(is_running, false)
end)

test("scratch_memory_goes_back_after_a_huge_message", function()
  harness.skip_if_sanitized "measures memory"
  local output = harness.run_lua [[
    local holdall = require "holdall"
    local function resident()
      collectgarbage()
      collectgarbage()
      return tonumber(io.open("/proc/self/status"):read("*a"):match "VmRSS:%s*(%d+)") / 1024
    end
    local function trip(value) holdall.decode(holdall.encode(value)) end
    local value = {}
    for i = 1, 1e7 do value[i] = i + 0.1 end
    local before = resident()
    trip(value)
    print(resident() - before)]]
  harness.at_most(assert(tonumber(output), output), 8, "the growth in MiB")
end)

test("wrong_arguments_and_options_are_named", function()
  raises(function() holdall.encode() end, "bad argument #1")
  raises(function() holdall.encode({}, 5) end, "bad argument #2", "table expected")
  raises(function() holdall.encode({}, { maxbytes = 1 }) end, "bad argument #2", "unknown option 'maxbytes'")
  raises(function() holdall.encode({}, { processes = true }) end, "unknown option 'processes'")
  raises(function() holdall.encode({}, { "strip" }) end, "options go by name")
  raises(function() holdall.encode({}, { max_bytes = "1" }) end, "option 'max_bytes' must be a number")
  raises(function() holdall.encode({}, { max_bytes = 0 / 0 }) end, "option 'max_bytes'")
  raises(function() holdall.encode({}, { globals = "none" }) end, [[option 'globals' must be "sender" or "receiver"]])
  raises(function() holdall.encode({}, { strip = 1 }) end, "option 'strip' must be a boolean")
  raises(function() holdall.encode({}, { replace = {} }) end, "option 'replace' must be a function")
  raises(function() holdall.share({}, { processes = "yes" }) end, "option 'processes' must be a boolean")
  raises(function() holdall.decode(5) end, "bad argument #1", "string or message expected, got number")
  raises(function() holdall.decode("", { trust = true }) end, "unknown option 'trust'")
  raises(function() holdall.decode("", { tensors = "numpy" }) end, "option 'tensors'")
end)

test("what_cannot_be_sent_is_refused_with_its_path", function()
  local proxy, released = newproxy(), holdall.tensor("int8", { 1 })
  released:release()
  local function refused(value, ...) raises(function() holdall.encode(value) end, "holdall: unsendable: ", ...) end
  refused({ jobs = { function() return proxy end } }, "a userdata", "value.jobs[1] -> upvalue proxy")
  refused({ logger = { out = io.tmpfile() } }, "a file handle", "value.logger.out")
  refused({ newproxy() }, "a userdata", "value[1]")
  refused({ step = io.tmpfile():lines() }, "an iterator over the lines", "value.step")
  refused({ batch = released }, "a released tensor", "value.batch")
  refused({ note = holdall.share(1) }, "a holdall message", "value.note")
  same(round_trip { 1 }, { 1 })
end)

test("max_bytes_allows_exactly_that_many", function()
  local dataset = holdall.tensor("float64", { 1000 })
  local value = { get = function() return dataset end }
  local size = #holdall.encode(value)
  equal(#holdall.encode(value, { max_bytes = size }), size)
  raises(function() holdall.encode(value, { max_bytes = size - 1 }) end, "holdall: too_large:", "upvalue dataset")
  raises(function() holdall.encode(("x"):rep(100), { max_bytes = 100 }) end, "holdall: too_large:")
  equal(holdall.decode(holdall.share(value, { max_bytes = 1000 })).get():count(), 1000)
end)

test("a_value_too_long_for_a_string_is_refused_before_it_is_copied", function()
  local untouched = holdall.tensor("uint8", { 2 ^ 31 })
  raises(function() holdall.encode(untouched) end, "holdall: too_large:", "holdall.save")
  untouched:release()
end)

test("keys_that_are_data_get_no_shapes_and_records_among_them_still_do", function()
  local once, mixed = {}, {}
  for i = 1, 1000 do once[i], mixed[i] = { ["user" .. i + 1000] = 1 }, { ["user" .. i + 1000] = 1 } end
  for i = 1001, 2000 do mixed[i] = { a_long_name_of_a_field = 1 } end
  harness.at_most(#holdall.encode(once), 11 * 1000 + 300)
  harness.at_most(#holdall.encode(mixed), 16 * 1000 + 400)
  harness.same(holdall.decode(holdall.encode(mixed)), mixed)
end)
