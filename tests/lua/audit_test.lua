-- The fields of a report, for values and for files.
local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"
local test, equal, same = harness.test, harness.equal, harness.same

local function run(source) return assert(loadstring(source, "@job.lua"))() end

local function by_path(report)
  local objects = {}
  for _, object in ipairs(report.objects) do objects[object.path] = object end
  return objects
end

local CAPTURE = [[
  local images = require("holdall").tensor("float64", { 600, 784 })
  return { defaults = { data = function(row) return images[row] end }, rows = { 1, 2, 3 } }]]

test("a_captured_tensor_is_named_with_its_upvalue_and_its_source_line", function()
  local value = run(CAPTURE)
  local report = holdall.audit(value)
  local objects = by_path(report)
  equal(report.bytes, #holdall.encode(value))
  equal(report.storage_bytes, 600 * 784 * 8)
  equal(#report.objects, 6)
  equal(objects["value.defaults.data"].description, "function, job.lua:2")
  equal(objects["value.defaults.data -> upvalue images"].description, "tensor float64[600x784]")
  equal(objects["value.defaults.data -> upvalue images -> storage"].self, 600 * 784 * 8)
end)

test("strip_changes_the_size_but_not_the_names", function()
  local value = run(CAPTURE)
  local report = holdall.audit(value, { strip = true })
  equal(report.bytes, #holdall.encode(value, { strip = true }))
  equal(by_path(report)["value.defaults.data"].description, "function, job.lua:2")
  assert(by_path(report)["value.defaults.data -> upvalue images"])
end)

test("a_value_that_is_no_object_is_all_overhead", function()
  for _, value in ipairs { 7, "short", false } do
    local report = holdall.audit(value)
    same({ report.bytes, report.overhead, #report.objects }, { #holdall.encode(value), #holdall.encode(value), 0 })
  end
  equal(tostring(holdall.audit(nil)), "17 B in 0 objects")
end)

test("every_kind_of_object_is_listed", function()
  local Point = {}
  holdall.register("audit.Point", Point, { save = function(p) return { p.x } end, restore = function() return {} end })
  local tensor = holdall.tensor("int8", { 4 })
  local objects = by_path(holdall.audit {
    text = ("x"):rep(40), array = ffi.new "double[4]", floor = math.floor, point = setmetatable({ x = 1 }, Point),
    storage = tensor:storage(), { tensor }, layer = setmetatable({}, { __typename = "nn.Linear" }),
  })
  for path, expected in pairs {
    ["value.text"] = { "string", 'string "xxxxxxxxxxxxxxxxxxxx..."' },
    ["value.array"] = { "cdata", "cdata double[]" },
    ["value.floor"] = { "name", "math.floor, by name" },
    ["value.point"] = { "object", "audit.Point, saved by its hook" },
    ["value.point -> state"] = { "table", "table, 1 item" },
    ["value.storage"] = { "storage", "storage of 2 views" },
    ["value.layer"] = { "table", "nn.Linear, empty" },
  } do
    same({ assert(objects[path], path).kind, objects[path].description }, expected)
  end
end)

test("keys_are_worded_as_lua_would_index_them", function()
  local long = ("k"):rep(40)
  local objects = by_path(holdall.audit {
    ["a b"] = {}, ["end"] = {}, [1.5] = {}, [-3] = {}, [true] = {}, [{}] = {}, ['"\\\n'] = {}, [long] = {},
  })
  for _, step in ipairs {
    '["a b"]', '["end"]', "[1.5]", "[-3]", "[true]", "[<table>]", [=[["\"\\\x0a"]]=], "." .. long,
  } do
    assert(objects["value" .. step], step)
  end
end)

test("of_paths_that_are_as_short_the_lowest_is_taken_whatever_the_order_of_the_keys", function()
  local shared, value = {}, {}
  for i = 10, 99 do value["key" .. i] = { { shared }, { shared } } end
  assert(by_path(holdall.audit(value))["value.key10[1][1]"])
end)

test("a_torch_object_is_known_by_its_class_and_its_fields", function()
  if not pcall(require, "nn") then harness.skip "Torch7's nn is not installed" end
  local report = holdall.audit { layer = require("nn").Linear(300, 200) }
  equal(by_path(report)["value.layer"].description, "nn.Linear")
  equal(by_path(report)["value.layer.weight"].description, "torch.DoubleTensor[200x300]")
  harness.contains(tostring(report), "nn.Linear", "gradWeight")
end)

test("a_very_long_path_is_cut_in_the_middle", function()
  local list = { last = io.tmpfile() }
  for _ = 1, 300000 do list = { next = list } end
  local report = holdall.audit(list)
  equal(report.blockers[1].path,
    "value" .. (".next"):rep(6) .. " ... 299,989 steps ... " .. (".next"):rep(5) .. ".last")
  harness.contains(tostring(report), "chain of 300,002 objects")
end)

test("all_blockers_are_listed_at_once", function()
  local value = run [[
    local proxy = newproxy()
    return { io.tmpfile(), function() return proxy end, require("ffi").cast("void *", 64) }]]
  local blockers = holdall.audit(value).blockers
  equal(#blockers, 3)
  same({ blockers[1].path, blockers[2].path, blockers[3].path },
    { "value[1]", "value[2] -> upvalue proxy", "value[3]" })
  harness.contains(blockers[2].reason, "userdata")
  equal(blockers[2].source, "job.lua:2")
end)

test("an_audit_is_not_refused_for_its_size", function()
  local report = holdall.audit({ ("x"):rep(5000) }, { max_bytes = 100 })
  harness.contains(tostring(report), "max_bytes is 100 B", "To shrink it")
end)

test("globals_say_whether_they_travel", function()
  local job = run "AUDIT_RATE = 2 return function() AUDIT_OUT = math.floor(AUDIT_RATE * AUDIT_UNSET) end"
  same(holdall.audit(job).globals, {
    { name = "AUDIT_OUT", read = false, written = true, travels = false },
    { name = "AUDIT_RATE", read = true, written = false, travels = true },
    { name = "AUDIT_UNSET", read = true, written = false, travels = false },
    { name = "math", read = true, written = false, travels = false },
  })
  equal(holdall.audit(job, { globals = "receiver" }).globals[2].travels, false)
  equal(holdall.audit(setfenv(job, { AUDIT_UNSET = 1 })).globals[3].travels, true)
end)

test("what_goes_by_name_is_listed", function()
  same(holdall.audit({ pairs, require "cjson" }).by_name, {
    { name = "cjson", kind = "module", path = "value[2]" },
    { name = "pairs", kind = "module", path = "value[1]" },
  })
end)

local function layers(count, make)
  local list = {}
  for i = 1, count do list[i] = make(i) end
  return { modules = list }
end

local function kibibytes_by_field(value)
  local found = {}
  for i, field in ipairs(holdall.audit(value).by_field) do
    found[i] = ("%s %d %d"):format(field.name, field.count, field.bytes / 1024)
  end
  return table.concat(found, ", ")
end

test("fields_of_one_name_are_summed_and_no_byte_counts_twice", function()
  local function kibibytes(count) return holdall.tensor("uint8", { count * 1024 }) end
  equal(kibibytes_by_field(layers(4, function() return { weight = kibibytes(1), output = { kibibytes(5) } } end)),
    "output 4 20, weight 4 4")
  equal(kibibytes_by_field { inner = { kibibytes(2), inner = { kibibytes(3) } } }, "inner 2 5")
  equal(kibibytes_by_field { ["a.1.bias"] = kibibytes(1), ["a.2.bias"] = kibibytes(2) }, "bias 2 3")
  local flat = kibibytes(16)
  equal(kibibytes_by_field(layers(2, function(i)
    return { bias = flat:narrow(1, i * 8192 - 8191, 2048), weight = flat:narrow(1, i * 8192 - 6143, 6144) }
  end)), "weight 2 12, bias 2 4")
  equal(kibibytes_by_field(layers(2, function()
    local words = {}
    for i = 1, 100 do words["word" .. i] = kibibytes(1) end
    return { words = words }
  end)), "words 2 202")
end)

test("a_checkpoint_is_told_to_drop_its_buffers_and_never_to_share", function()
  local function advice_on_file(value, extension)
    local path = harness.temporary_path(extension)
    holdall.save(path, value)
    return table.concat(holdall.audit_file(path).advice, "; ")
  end
  local model = layers(4, function()
    return { output = holdall.tensor("uint8", { 100000 }), gradInput = holdall.tensor("uint8", { 0 }) }
  end)
  equal(advice_on_file(model, ".t7"),
    "call the model's clearState() to drop the 390.7 KiB in its layers' buffers (output)")
  harness.contains(tostring(holdall.audit(model)), "every field named", "output  4 objects", "clearState")
  equal(advice_on_file({ output = model.modules[1].output }, ".holdall"),
    "leave out value.output, or put something smaller in its place (the option replace)")
end)

test("the_advice_fits_the_case", function()
  local function advice(source, options) return table.concat(holdall.audit(run(source), options).advice, "; ") end
  local numbers = "{} for i = 1, 20000 do t[i] = i / 7 end "
  equal(advice(CAPTURE), "share the storage (holdall.share, or a pool); build images in the worker")
  equal(advice("local t = " .. numbers .. "return { t = t }"),
    "keep the numbers of value.t in a tensor, which can be shared")
  harness.contains(advice "AUDIT_TEXT = ('x'):rep(1e5) return function() return AUDIT_TEXT end", "define AUDIT_TEXT in")
  harness.contains(advice("return function(x) " .. ("x = x + 1\n"):rep(20000) .. " end"), "strip = true")
  harness.contains(advice("return require('holdall').tensor('int8', { 100, 1000 })[1]", { compact = false }), "compact")
  harness.contains(advice "local t = {} for i = 1, 50000 do t[i] = { i } end return { log = t }", "leave out value.log")
  equal(advice "return { 1, 2, 3 }", "")
end)

test("a_report_keeps_no_storage_alive", function()
  collectgarbage()
  local before, tensor = holdall.census().count, holdall.tensor("int8", { 100 })
  local report = holdall.audit { tensor }
  tensor:release()
  equal(holdall.census().count, before)
  equal(report.objects[2].description, "tensor int8[100]")
end)

test("auditing_a_large_tensor_copies_nothing", function()
  harness.skip_if_sanitized "measures memory"
  local output = harness.run_lua [[
    local holdall = require "holdall"
    local function peak() return tonumber(io.open("/proc/self/status"):read("*a"):match "VmHWM:%s*(%d+)") end
    local images = holdall.tensor("float64", { 60000, 784 })
    tostring(holdall.audit(holdall.tensor("int8", { 1 })))
    local before = peak()
    tostring(holdall.audit(images))
    print(peak() - before)]]
  harness.at_most(assert(tonumber(output), output), 1024, "the growth in KiB")
end)

test("a_file_gives_the_same_report_as_its_value", function()
  local value, saved = run(CAPTURE), harness.temporary_path()
  holdall.save(saved, value)
  local expected = holdall.audit(value)
  for _, path in ipairs { saved, harness.temporary_file(holdall.encode(value)) } do
    local report = holdall.audit_file(path)
    equal(tostring(report), (tostring(expected):gsub("share the storage.*, or ", "")))
    same({ report.bytes, report.objects }, { expected.bytes, expected.objects })
    equal(report.file_bytes, #harness.read_file(path))
  end
end)

test("auditing_a_file_runs_no_hook_and_loads_no_module", function()
  local Trap, path = {}, harness.temporary_path()
  holdall.register("audit.Trap", Trap, { save = function() return 1 end, restore = function() error "it ran" end })
  holdall.save(path, { setmetatable({}, Trap), require "pl.stringx" })
  package.loaded["pl.stringx"] = nil
  harness.contains(tostring(holdall.audit_file(path)), "audit.Trap", "pl.stringx")
  equal(package.loaded["pl.stringx"], nil)
end)

test("a_foreign_file_is_audited_as_its_value", function()
  local path = harness.temporary_path ".t7"
  holdall.save(path, { weight = holdall.tensor("float32", { 10, 20 }) })
  equal(by_path(holdall.audit_file(path))["value.weight"].description, "tensor float32[10x20]")
end)

test("a_function_that_a_t7_file_holds_is_reported_and_not_loaded", function()
  local folder = os.getenv "HOLDALL_SAMPLE_FILES" or harness.skip "HOLDALL_SAMPLE_FILES is not set"
  local report = holdall.audit_file(folder .. "/t7/function_upvals.t7")
  local warnings = report.warnings
  equal(report.objects[1].description, "function, not loaded")
  same({ #warnings, warnings[1].kind, warnings[1].path }, { 1, "stand_in", "value" })
end)

test("mistakes_are_clear_errors", function()
  harness.raises(function() holdall.audit({}, { compat = true }) end, "#2 to 'audit'", "compat")
  harness.raises(function() holdall.audit_file(7) end, "#1 to 'audit_file'")
  harness.raises(function() holdall.audit_file(harness.temporary_path()) end, "holdall: io:")
  harness.raises(function() holdall.audit_file(harness.temporary_file(holdall.encode {}:sub(1, -2))) end, "corrupt")
  harness.raises(function() holdall.audit({}).json() end, "#1 to 'json'")
end)

test("json_holds_the_whole_report", function()
  local report = holdall.audit { ["\255\0</script>é"] = run(CAPTURE), io.tmpfile() }
  local decoded = require("cjson").decode(report:json())
  for _, field in ipairs { "bytes", "storage_bytes", "overhead", "objects", "blockers", "globals", "advice" } do
    same(decoded[field], report[field])
  end
  harness.contains(report:json(), '"warnings":[]', [[\\xff\\x00<\/script>é]])
end)

test("a_tensor_views_its_part_of_a_shared_storage_and_the_totals_by_field_agree", function()
  local flat, pair = holdall.tensor("uint8", { 100000 }), { holdall.tensor("uint8", { 30000 }) }
  local report = holdall.audit { modules = {
    { bias = flat:narrow(1, 1, 100), weight = flat:narrow(1, 101, 9900), output = { pair[1] } },
    { bias = flat:narrow(1, 10001, 100), weight = flat:narrow(1, 10101, 89900), output = { pair[1] } },
  } }
  local viewed, totals = {}, {}
  for _, object in ipairs(require("cjson").decode(report:json()).objects) do
    local field = object.kind ~= "storage" and object.path:match "%.(%a+)[^.]*$"
    viewed[object.path] = object.viewed
    if field then totals[field] = (totals[field] or 0) + object.self + (object.viewed or 0) end
  end
  same({ viewed["value.modules[2].weight"], viewed["value.modules[1].output[1]"] }, { 89900, 30000 })
  same(report.by_field, {
    { name = "weight", count = 2, bytes = totals.weight }, { name = "output", count = 2, bytes = totals.output },
  })
  assert(tostring(report):find "87%.8 KiB[^\n]*viewed by [^\n]*%[2%]%.weight", tostring(report))
end)
