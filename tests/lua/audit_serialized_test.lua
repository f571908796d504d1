-- The audit looks into a string that torch.serialize made. The bytes are built by hand, so Torch7 is not needed.

local harness = require "harness"
local holdall = require "holdall"
local t7_fixture = require "t7_fixture"
local test, equal, same, contains = harness.test, harness.equal, harness.same, harness.contains

local function zeros(count)
  local list = {}
  for index = 1, count do list[index] = 0 end
  return list
end

local function batch(encoding)
  local f = t7_fixture.new(encoding)
  local dump = string.dump(assert(loadstring("local rows\nreturn function() return rows end", "@loader.lua"))())
  local retrieve = f.closure(2, dump, { f.upvalue(4, "rows", 1, f.vector(5, "Double", zeros(50000))) })
  local fields = f.table(8, { f.string "note", f.string(("n"):rep(40)), f.string "train", f.boolean(true) })
  local layer = f.object(7, "nn.Linear", fields)
  return f.table(1, { f.string "retrieve", retrieve, f.number(1), layer, f.string "again", f.reference(4, 7) })
end

local function by_path(report)
  local objects, total = {}, report.overhead
  for _, object in ipairs(report.objects) do objects[object.path], total = object, total + object.self end
  same({ total, #report.objects }, { report.bytes, report.count })
  return objects
end

test("the_objects_in_the_string_have_paths_and_their_own_bytes", function()
  for encoding, width in pairs { b64 = 8, ascii = 2 } do
    local value = { batch(encoding) }
    local report = holdall.audit(value)
    local objects = by_path(report)
    equal(report.bytes, #holdall.encode(value))
    equal(objects["value[1]"].description, "string, made by torch.serialize")
    equal(objects["value[1] -> serialized.retrieve"].description, "function, loader.lua:2")
    equal(objects["value[1] -> serialized[1]"].description, "nn.Linear, 2 fields")
    local rows = objects["value[1] -> serialized.retrieve -> upvalue rows"]
    same({ rows.description, math.floor(rows.retained / 50000) }, { "torch.DoubleTensor[50000]", width })
    contains(tostring(report), "upvalue rows", "build rows in the worker")
    contains(report:html(), '".train"', "upvalue rows")
  end
end)

test("too_large_blames_what_was_captured", function()
  local fault = harness.raises(function() holdall.encode({ job = batch "b64" }, { max_bytes = 1000 }) end,
    "at value.job -> serialized.retrieve -> upvalue rows (torch.DoubleTensor[50000])", "send the value itself")
  equal(fault:find "in a tensor", nil)
end)

test("a_diff_goes_into_the_string", function()
  contains(tostring(holdall.diff(holdall.audit { "" }, holdall.audit { batch "b64" })), "upvalue rows  (new")
end)

test("damaged_bytes_stay_a_string_or_still_add_up", function()
  local random, plain = harness.generator(15), 0
  for _, bytes in ipairs { batch "b64", batch "ascii" } do
    for _, wrong in ipairs { bytes:sub(1, -2), bytes .. "\0" } do equal(holdall.audit(wrong).count, 1) end
    for _ = 1, 300 do
      local at = random() < 0.5 and random(400) or #bytes - random(250)
      local report = holdall.audit(bytes:sub(1, at - 1) .. string.char(random(256) - 1) .. bytes:sub(at + 1))
      assert(by_path(report) and tostring(report))
      plain = plain + (report.count == 1 and 1 or 0)
    end
  end
  assert(plain > 100 and plain < 590, plain)
end)

test("a_value_too_deep_to_follow_stays_a_string", function()
  local f, parts = t7_fixture.new "b64", {}
  for index = 1, 100000 do parts[index] = f.reference(3, index) .. f.int(1) .. f.number(1) end
  equal(holdall.audit(table.concat(parts) .. f.null).count, 1)
end)
