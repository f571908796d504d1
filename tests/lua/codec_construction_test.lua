-- The tuned path makes tables and closures itself, and guesses at layouts. The VM must not be able to tell.

local harness = require "harness"
local holdall = require "holdall"
local wire = require "wire_fixture"
local clear = require "table.clear"
local test, equal, same, at_most = harness.test, harness.equal, harness.same, harness.at_most

local TRUSTED = { trusted = true }

local function round_trip(value) return holdall.decode(holdall.encode(value), TRUSTED) end

local function collect_and_reuse_the_memory()
  collectgarbage()
  local garbage = {}
  for i = 1, 200 do garbage[i] = { i, name = "garbage " .. i, function() return i end } end
  return garbage
end

-- A visitor's hook gets its owner while that is half built.
local Visitor, on_visit = {}, nil
local function visitor(owner) return setmetatable({ owner = owner }, Visitor) end
holdall.register("visitor", Visitor, {
  save = function(object) return { object.owner } end,
  create = function() return {} end,
  fill = function(object, state)
    object.has_visited = true
    on_visit(state[1])
  end,
})

-- Strings that are made one after another never collide, so these are picked from many.
local function scattered_keys(count, seed)
  local random, pool, keys = harness.generator(seed), {}, {}
  for i = 1, 20 * count do pool[i] = ("key %d of %d"):format(i, seed) end
  for i = 1, count do keys[i] = pool[20 * i - random(20) + 1] end
  return keys
end

local function filled(keys, base)
  local record = {}
  for i, key in ipairs(keys) do record[key] = base + i end
  return record
end

test("decoded_tables_of_every_size_can_be_read_changed_and_grown", function()
  for _, count in ipairs { 1, 2, 3, 4, 5, 8, 15, 16, 17, 31, 32, 33, 64, 500, 1024, 1025 } do
    local keys, more = scattered_keys(count, count), scattered_keys(count, count + 2000)
    local copies = round_trip { filled(keys, 0), filled(keys, 1), filled(keys, 2) }
    copies[4] = round_trip(filled(keys, 3))
    for n, copy in ipairs(copies) do
      local expected = filled(keys, n - 1)
      same(copy, expected)
      for i = 1, count do
        if i % 2 == 0 then copy[keys[i]], expected[keys[i]] = nil, nil end
        copy[more[i]], expected[more[i]] = i, i
        equal(copy[keys[1]], n)
      end
      same(copy, expected)
    end
  end
end)

test("a_shape_with_one_key_twice_gives_the_later_value", function()
  local key, integer = wire.string "key", wire.integer
  local record = wire.form("record", { integer(3), integer(4) })
  local graph = wire.array { wire.form("shape", { key, key, integer(1), integer(2) }, 2), record, record }
  same(holdall.decode(wire.seal(graph)), { { key = 2 }, { key = 4 }, { key = 4 } })
end)

test("a_hook_may_do_anything_to_a_half_built_record", function()
  local changes = {
    function() end,
    clear,
    function(record) for _, key in ipairs(scattered_keys(3, 1)) do record[key] = true end end,
    function(record) for _, key in ipairs(scattered_keys(40, 2)) do record[key] = true end end,
    collect_and_reuse_the_memory,
  }
  for _, change in ipairs(changes) do
    local records, visits = {}, 0
    for i = 1, 4 do
      local record = { a = {}, b = {}, c = {}, d = {} }
      for _, part in pairs(record) do part[1] = visitor(record) end
      records[i] = record
    end
    on_visit = function(record)
      visits = visits + 1
      if visits % 4 == 1 then change(record) end
    end
    local copies = round_trip(records)
    collect_and_reuse_the_memory()
    for _, copy in ipairs(copies) do
      for _, key in ipairs { "a", "b", "c", "d" } do same(copy[key], { { has_visited = true } }) end
    end
  end
end)

test("a_record_that_was_a_metatable_while_half_built_gains_its_metamethods", function()
  local classes, instances = {}, {}
  for i = 1, 3 do
    classes[i] = { __index = { answer = i } }
    classes[i].__index[1] = visitor(classes[i])
  end
  on_visit = function(class)
    instances[#instances + 1] = setmetatable({}, class)
    equal(instances[#instances].answer, nil)
  end
  round_trip(classes)
  for i = 1, 3 do equal(instances[i].answer, i) end
end)

test("a_half_built_closure_has_upvalues_of_its_own", function()
  local function make(value)
    local guest
    local function exchange(new)
      local old = guest and value
      value = new
      return old
    end
    guest = visitor(exchange)
    return exchange
  end
  local seen = {}
  on_visit = function(closure)
    seen[#seen + 1] = { (select(2, debug.getupvalue(closure, 2))) }
    debug.setupvalue(closure, 2, "meddled")
  end
  for _ = 1, 2 do
    local copies = round_trip { make "first", make "second" }
    same({ copies[1](), copies[2]() }, { "first", "second" })
  end
  same(seen, { {}, {}, {}, {} })
end)

test("closures_outlive_their_factory_in_the_middle_of_a_decoding", function()
  local make = load "local n = ... return function() return n end"
  local bytes = holdall.encode { make(1), visitor(false), make { 2 } }
  local others = {}
  for i = 1, 2100 do others[i] = holdall.encode(load("return " .. i)) end
  on_visit = function() end
  holdall.decode(bytes, TRUSTED)
  on_visit = function()
    for _, other in ipairs(others) do holdall.decode(other, TRUSTED) end
    collect_and_reuse_the_memory()
  end
  local copy = holdall.decode(bytes, TRUSTED)
  same({ copy[1](), copy[3]() }, { 1, { 2 } })
end)

test("what_is_decoded_at_any_step_of_a_cycle_survives_it", function()
  local function item(i) return { id = i, list = { i }, get = function() return "item " .. i end } end
  local bytes, flat = holdall.encode { item(1), item(2), item(3) }, holdall.encode { name = "flat", size = 3 }
  local kept = {}
  collectgarbage()
  repeat kept[#kept + 1] = { holdall.decode(bytes, TRUSTED), holdall.decode(flat) } until collectgarbage "step"
  collect_and_reuse_the_memory()
  assert(#kept > 3, "the cycle had too few steps")
  for _, pair in ipairs(kept) do
    for i, copy in ipairs(pair[1]) do same({ copy.id, copy.list, copy.get() }, { i, { i }, "item " .. i }) end
    same(pair[2], { name = "flat", size = 3 })
  end
end)

test("a_string_that_goes_into_an_object_which_was_already_marked_survives", function()
  local function name(i) return "name " .. i end
  local function sample()
    local guest, text = visitor(false), name(1)
    local filler = {} -- is marked after the rest, which keeps the cycle going
    for i = 1, 2000 do filler[i] = {} end
    return { filler, function() return guest and text end, { a = {}, b = {} }, { a = visitor(false), b = name(2) },
      { a = name(3), b = visitor(false) } }
  end
  local bytes = holdall.encode(sample())
  for moment = 1, 3 do
    local steps, has_ended = 0, false
    while not has_ended do
      local visits = 0
      on_visit = function()
        visits = visits + 1
        if visits ~= moment then return end
        collectgarbage()
        for _ = 1, steps do has_ended = has_ended or collectgarbage "step" end
      end
      local copy = holdall.decode(bytes, TRUSTED)
      repeat until collectgarbage "step"
      for i = 4, 999 do name(i) end
      same({ copy[2](), copy[4].b, copy[5].a }, { name(1), name(2), name(3) })
      steps = steps + 1 + math.floor(steps / 8)
    end
  end
end)

test("a_trace_does_not_take_an_upvalue_for_a_constant", function()
  local count = 0
  local function increment()
    count = count + 1
    return count
  end
  local copy = round_trip(increment)
  local run = load "local copy = ... return function() for _ = 1, 999 do copy() end return copy() end"(copy)
  equal(run(), 1000)
end)

test("the_collector_counts_what_is_decoded_as_it_does_when_it_frees_it", function()
  local list = {}
  for i = 1, 1000 do list[i] = { id = i, list = { i, i }, get = function() return i, list end } end
  local bytes = holdall.encode(list)
  local function settled_kib()
    for _ = 1, 20 do holdall.decode(bytes, TRUSTED) end
    for _ = 1, 4 do collectgarbage() end
    return collectgarbage "count"
  end
  local before = settled_kib()
  at_most(math.abs(settled_kib() - before), 32, "the drift in KiB")
end)

test("a_loop_that_only_decodes_closures_or_flat_lists_stays_bounded", function()
  local closures = {}
  for i = 1, 100 do closures[i] = function() return i end end
  for value, rounds in pairs { [closures] = 20000, [{ 1, 2, 3, 4, 5, 6, 7, 8 }] = 1000000 } do
    local bytes, most = holdall.encode(value), 0
    collectgarbage()
    for _ = 1, rounds do
      holdall.decode(bytes, TRUSTED)
      most = math.max(most, collectgarbage "count")
    end
    at_most(most / 1024, 80, "the heap in MiB")
  end
end)

test("a_record_is_not_taken_for_its_neighbours_when_a_field_has_gone_or_come_back", function()
  local records = {}
  for i = 1, 64 do
    local record = { a = i, b = "b", c = { i }, d = true }
    for bit, key in ipairs { "a", "b", "c", "d" } do
      if math.floor(i / 4 / 2 ^ (bit - 1)) % 2 == 1 then record[key] = nil end
    end
    records[i], records[129 - i] = record, { a = record.a, b = record.b, c = record.c and { i }, d = record.d }
  end
  same(round_trip(records), records)
end)

test("among_plain_instances_the_named_ones_go_by_name", function()
  local class, instances = {}, {}
  for i = 1, 12 do instances[i] = setmetatable(i % 3 == 0 and { id = i } or { i, print }, class) end
  holdall.register("eighth instance", instances[8])
  package.loaded.tenth_instance = instances[10]
  local copies = round_trip(instances)
  package.loaded.tenth_instance = nil
  for i, copy in ipairs(copies) do
    local is_named = i == 8 or i == 10
    equal(rawequal(copy, instances[i]), is_named)
    equal(copy.id or copy[1], i)
    equal(getmetatable(copy), is_named and class or assert(getmetatable(copies[1])))
  end
end)
