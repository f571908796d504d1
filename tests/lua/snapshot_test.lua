local cjson = require "cjson"
local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"
local random_heap = require "random_heap"
local test, equal, same, contains = harness.test, harness.equal, harness.same, harness.contains

local function needs_exact_sizes()
  harness.skip_unless_tuned "the portable path only estimates sizes"
end

local function settle()
  local least = math.huge
  repeat
    local previous = least
    collectgarbage()
    collectgarbage()
    least = collectgarbage "count"
  until least >= previous
end

local function check_total(what)
  settle()
  local counted = collectgarbage "count" * 1024
  harness.at_most(math.abs(holdall.snapshot().lua_bytes / counted - 1), 0.02, "the error for " .. what)
end

local function find(list, field, wanted)
  for _, item in ipairs(list) do
    if item[field] == wanted then return item end
  end
  error(("nothing has the %s %s"):format(field, wanted), 2)
end

test("lua_bytes_is_within_2_percent_of_the_collectors_count_for_every_kind_of_object", function()
  needs_exact_sizes()
  holdall.snapshot()
  for seed, kind in ipairs(random_heap.KINDS) do
    _G.heap = random_heap.churn({}, harness.generator(seed), kind == "trace" and 300 or 3000, { kind })
    check_total(kind)
  end
  _G.heap = nil
  jit.flush()
end)

test("a_snapshot_at_any_step_of_the_collector_finds_the_same_objects", function()
  local cycles = 0
  for seed = 1, 4 do
    local random = harness.generator(seed)
    _G.heap = {}
    for _ = 1, 6 do
      random_heap.churn(_G.heap, random, 150, random_heap.KINDS)
      collectgarbage "stop"
      local expected = holdall.snapshot(_G.heap).count
      for _ = 1, 8 do
        for _ = 1, random(60) do cycles = cycles + (collectgarbage("step", random(16)) and 1 or 0) end
        collectgarbage "stop"
        assert(holdall.snapshot().count > expected)
        equal(holdall.snapshot(_G.heap).count, expected)
      end
      collectgarbage "restart"
    end
    if require("holdall.core").tuned then check_total("seed " .. seed) end
  end
  _G.heap = nil
  jit.flush()
  assert(cycles >= 4, "too few cycles ended for every phase to be met")
end)

test("the_constants_of_a_dead_trace_are_not_followed", function()
  equal(harness.run_lua [[
    local holdall = require "holdall"
    holdall.census()
    collectgarbage()
    collectgarbage "stop"
    local keep, weak = {}, setmetatable({}, { __mode = "v" })
    coroutine.wrap(function()
      local plugin = "local t = { 0 } local function f() t[1] = t[1] + 1 end for _ = 1, 1000 do f() end return t"
      weak[1] = loadstring(plugin)()
      for i = 1, 20000 do keep[i] = {} end
      weak[1].rows = require "table.new"(1e6, 0)
    end)()
    repeat collectgarbage("step", 0) until not weak[1]
    repeat
      collectgarbage "stop"
      assert(holdall.snapshot().lua_bytes < 6e6)
    until collectgarbage("step", 40)
    print "done"]], "done\n")
end)

test("sizes_are_true_spare_room_included", function()
  needs_exact_sizes()
  local emptied, text = require "table.new"(1000, 64), require("string.buffer").new(100000)
  local objects = holdall.snapshot({ emptied = emptied, text = text, pixels = ffi.new "char[5000]" }).objects
  equal(find(objects, "path", "value.emptied").self, 64 + 8 * 1001 + 24 * 64)
  equal(find(objects, "path", "value.pixels").self, 5016)
  local found = find(objects, "path", "value.text")
  same({ found.kind, found.self }, { "buffer", 48 + 72 + 131072 })
end)

test("an_object_retains_what_only_it_reaches_and_storages_count_once", function()
  local shared, tensor = { ("s"):rep(50000) }, holdall.tensor("uint8", { 70000 })
  local value = { a = { shared, ("a"):rep(20000) }, b = { shared }, views = { tensor, tensor:narrow(1, 1, 7) } }
  local snapshot, total = holdall.snapshot(value), 0
  equal(math.floor(find(snapshot.objects, "path", "value.a").retained / 10000), 2)
  equal(math.floor(find(snapshot.objects, "path", "value.views").retained / 10000), 7)
  same({ snapshot.storage_bytes, snapshot.bytes - snapshot.lua_bytes }, { 70000, 70000 })
  for _, object in ipairs(snapshot.objects) do total = total + object.self end
  same({ total, snapshot.objects[1].retained, #snapshot.objects }, { snapshot.bytes, snapshot.bytes, snapshot.count })
end)

test("retained_sizes_are_what_the_snapshot_loses_without_the_object", function()
  for seed = 1, 20 do
    local random, nodes = harness.generator(seed), {}
    for index = 1, 30 do nodes[index] = { false, false, false, index .. ("x"):rep(index * 10) } end
    for _ = 1, 55 do nodes[random(30)][random(3)] = nodes[random(30)] end
    local whole = holdall.snapshot(nodes[1])
    local object = whole.objects[2]
    local victim = object.kind == "table" and assert(loadstring("local value = ... return " .. object.path))(nodes[1])
    for _, node in ipairs(victim and nodes or {}) do
      for index = 1, 3 do node[index] = node[index] ~= victim and node[index] end
    end
    if victim then equal(whole.bytes - holdall.snapshot(nodes[1]).bytes, object.retained, "seed " .. seed) end
  end
end)

test("the_snapshot_of_a_function_leaves_out_the_globals", function()
  local rows = { ("r"):rep(100000) }
  _G.unrelated = ("u"):rep(1000000)
  local bytes = holdall.snapshot(function() return rows end).bytes
  assert(holdall.snapshot(_G).bytes > 1000000)
  _G.unrelated = nil
  equal(math.floor(bytes / 100000), 1)
end)

test("groups_go_by_class_defining_line_and_keys", function()
  local Session, Named, value = {}, { __name = "app.Named" }, {}
  Session.__index = Session
  local line = debug.getinfo(1, "l").currentline + 3
  for index = 1, 100 do
    value[index] = { setmetatable({}, Session), setmetatable({}, { __index = Session }), setmetatable({}, Named),
      function() return index end, index % 2 == 0 and { x = 1, y = 2 } or { y = 2, x = 1 }, ffi.new "int[3]" }
  end
  value.Session = Session
  local groups = holdall.snapshot(value).groups
  for name, count in pairs {
    Session = 200, ["app.Named"] = 100, ["{x, y}"] = 100, ["cdata int [3]"] = 100, list = 100,
    ["function, tests/lua/snapshot_test.lua:" .. line] = 100,
  } do
    equal(find(groups, "name", name).count, count, name)
  end
  for index = 2, #groups do assert(groups[index - 1].bytes >= groups[index].bytes) end
end)

test("a_snapshot_leaves_out_reports_and_changes_nothing", function()
  local weak = setmetatable({}, { __mode = "v" })
  collectgarbage "stop"
  coroutine.wrap(function() weak[1] = {} end)()
  local kept = { holdall.snapshot(), holdall.audit { {} }, holdall.census() }
  assert(kept[1].objects and tostring(kept[1]))
  same({ holdall.snapshot(kept).count, weak[1], collectgarbage "isrunning" }, { 1, {}, false })
  collectgarbage "restart"
end)

test("a_snapshot_keeps_nothing_alive_and_outlives_its_objects", function()
  local weak = setmetatable({}, { __mode = "v" })
  local snapshot = coroutine.wrap(function()
    weak[1] = { ["a key of its own " .. 1] = ("gone"):rep(100) }
    return holdall.snapshot(weak[1])
  end)()
  settle()
  equal(weak[1], nil)
  contains(find(snapshot.objects, "path", 'value["a key of its own 1"]').description, '"gonegone')
end)

test("what_holdall_also_refers_to_counts_for_the_programs_holder", function()
  _G.owner = { { ("x"):rep(2 ^ 22) } }
  holdall.register("also held", _G.owner[1])
  local retained = {}
  for _, object in ipairs(holdall.snapshot().objects) do retained[object.path] = object.retained end
  _G.owner[1][1], _G.owner = nil, nil
  assert(retained["_G.owner"] > 2 ^ 22)
end)

test("a_diff_names_what_multiplied_however_small", function()
  local output = harness.run_lua [[
    local holdall = require "holdall"
    app = { ballast = {}, listeners = { print } }
    for i = 1, 20000 do app.ballast[i] = { name = "row " .. i } end
    local before = holdall.snapshot()
    for i = 1, 5 do table.insert(app.listeners, function() return { name = i } end) end
    app.recent = { name = 0 }
    local after = holdall.snapshot()
    local diff = holdall.diff(before, after)
    assert(diff.change == after.bytes - before.bytes and #holdall.diff(after, after).groups == 0)
    for _, group in ipairs(diff.groups) do print(group.name, group.count, group.path) end
    print(diff)]]
  contains(output, ":5\t5\t_G.app.listeners[*]\n", "{name}\t1\t_G.app.recent\n", ":5  (5 more)\n",
    "at _G.app.listeners[*]")
end)

test("the_text_of_a_diff_sums_a_crowd_and_still_finds_the_odd_one_in_it", function()
  local app = { rows = {}, gone = {} }
  for i = 1, 2000 do app.gone["key" .. i] = {} end
  local before = holdall.snapshot(app)
  for i = 1, 3000 do app.rows[i], app.gone["key" .. i] = { id = i }, nil end
  app.rows[7].id, app.rows[9].id = { odd = true }, ("x"):rep(2 ^ 20)
  local diff = holdall.diff(before, holdall.snapshot(app))
  contains(require("holdall.audit.diff").render(diff, 20), "value.rows[*]  (2,999 new",
    "value.gone.*  (2,000 gone", "value.rows[9].id", "{odd}  (1 more)", "at value.rows[7].id")
  local rows = 0
  for _, change in ipairs(diff.changes) do rows = rows + (change.path:find "^value%.rows%[%d+%]$" and 1 or 0) end
  equal(rows, 3000)
end)

test("a_diff_of_two_censuses_sees_a_string_buffer", function()
  local before = holdall.census()
  _G.text = require("string.buffer").new():put(("x"):rep(2 ^ 22))
  local text = tostring(holdall.diff(before, holdall.census()))
  _G.text = nil
  contains(text, "+4.0 MiB  _G.text")
  equal(text:find "no change", nil)
end)

test("the_text_the_json_and_the_page_have_the_snapshot", function()
  _G.cache = { ["\27[2J</script>"] = ("c"):rep(2 ^ 24) }
  local snapshot = holdall.snapshot()
  _G.cache = nil
  local text, json = tostring(snapshot), cjson.decode(snapshot:json())
  contains(text, '16.0 MiB', '_G.cache["\\x1b[2J</script>"]', "share  group")
  harness.at_most(select(2, text:gsub("\n", "")), 24, "the count of lines")
  same({ json.lua_bytes, json.groups, json.objects[2] }, { snapshot.lua_bytes, snapshot.groups, snapshot.objects[2] })
  contains(snapshot:html(), "<title>holdall snapshot: ", '<section id="groups"', "_G.cache")
end)

test("a_heapsnapshot_has_every_object_and_reference", function()
  local rows = { 'a "quoted" \\ \255 string' }
  local snapshot, path = holdall.snapshot { rows = rows, [0.5] = function() return rows end }, harness.temporary_path()
  snapshot:write_heapsnapshot(path)
  local file = cjson.decode(harness.read_file(path))
  local meta, bytes, edge, edges = file.snapshot.meta, 0, 1, {}
  local width = #meta.node_fields
  same({ #file.nodes / width, file.snapshot.node_count }, { snapshot.count, snapshot.count })
  equal(#file.edges / 3, file.snapshot.edge_count)
  for node = 0, #file.nodes - 1, width do
    bytes = bytes + file.nodes[node + 4]
    for _ = 1, file.nodes[node + 5] do
      local kind, name = meta.edge_types[1][file.edges[edge] + 1], file.edges[edge + 1]
      local target_name = file.strings[file.nodes[file.edges[edge + 2] + 2] + 1]
      edges[kind .. " " .. (kind == "element" and name or file.strings[name + 1])] = target_name
      edge = edge + 3
    end
  end
  same({ bytes, edge - 1 }, { snapshot.bytes, #file.edges })
  same({ edges["property rows"], edges["context upvalue rows"] }, { "list", "list" })
  equal(edges["element 1"], 'a "quoted" \\ \\xff string')
  contains(edges["property [0.5]"], "function, tests/lua/snapshot_test.lua:")
end)

test("a_coroutine_that_overflowed_its_stack_is_walked", function()
  local function sink(held) return 1 + sink(held) end
  local thread = coroutine.create(sink)
  coroutine.resume(thread, ("h"):rep(100000))
  contains(find(holdall.snapshot(thread).objects, "kind", "string").path, "value -> local held in ")
end)

test("wrong_arguments_are_errors", function()
  harness.raises(function() holdall.snapshot(nil) end, "snapshot_test.lua", "bad argument #1 to 'snapshot'", "got nil")
  harness.raises(function() holdall.snapshot(cjson.null) end, "bad argument #1 to 'snapshot'")
  local snapshot = holdall.snapshot {}
  harness.raises(function() snapshot:write_heapsnapshot() end, "string expected")
  harness.raises(function() snapshot:write_heapsnapshot(harness.temporary_path() .. "/no/folder") end, "holdall: io")
  harness.raises(function() holdall.diff(snapshot, holdall.audit {}) end, "snapshot expected, got report")
end)
