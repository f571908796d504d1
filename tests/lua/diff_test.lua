local harness = require "harness"
local holdall = require "holdall"
local test, equal, same, contains = harness.test, harness.equal, harness.same, harness.contains

local function bytes(count) return holdall.tensor("uint8", { count }) end

local function change_at(difference, path)
  for _, change in ipairs(difference.changes) do
    if change.path == path then return change end
  end
end

local function count_lines(text) return select(2, text:gsub("\n", "")) + 1 end

test("two_reports_are_compared_by_path", function()
  local before = holdall.audit { same = { 1 }, grows = bytes(1000), goes = ("x"):rep(500) }
  local after = holdall.audit { same = { 1 }, grows = bytes(9000), comes = ("y"):rep(300) }
  local difference = holdall.diff(before, after)
  same({ difference.before, difference.after }, { before.bytes, after.bytes })
  equal(difference.change, after.bytes - before.bytes)
  equal(change_at(difference, "value.same"), nil)
  equal(change_at(difference, "value.grows").change, 8000)
  same({ change_at(difference, "value.comes").before, change_at(difference, "value.comes").after }, { 0, 303 })
  same({ difference.changes[1].path, difference.changes[#difference.changes].path }, { "value.grows", "value.goes" })
  contains(tostring(difference), "+7.8 KiB  value.grows  (", "+303 B  value.comes  (new", "-503 B  value.goes  (gone")
end)

test("equal_reports_have_no_changes", function()
  local difference = holdall.diff(holdall.audit { { 1 } }, holdall.audit { { 1 } })
  same(difference.changes, {})
  equal(count_lines(contains(tostring(difference), "no change")), 1)
  equal(holdall.diff(holdall.audit(1), holdall.audit "abc").change, 3)
end)

test("the_text_names_the_cause_and_not_all_that_hold_it", function()
  local function model(size) return holdall.audit { net = { layers = { {}, { output = bytes(size) } } } } end
  local difference = holdall.diff(model(10), model(1e6))
  assert(change_at(difference, "value.net.layers"))
  equal(count_lines(contains(tostring(difference), "value.net.layers[2].output  (")), 4)
end)

test("like_siblings_fold_but_a_heavy_one_stands_out", function()
  local rows = {}
  for index = 1, 5000 do rows[index] = { index, "some text" } end
  rows[77] = { ("z"):rep(100000) }
  local text = tostring(holdall.diff(holdall.audit { rows = {} }, holdall.audit { rows = rows }))
  contains(text, "value.rows[*]  (4,999 new", "value.rows[77][1]  (new")
  harness.at_most(count_lines(text), 7, "the count of lines")
end)

test("the_words_of_a_dictionary_fold_too", function()
  local words = {}
  for index = 0, 499 do words["w" .. string.char(97 + index % 26, 97 + math.floor(index / 26))] = { 1 } end
  local difference = holdall.diff(holdall.audit { words = {} }, holdall.audit { words = words })
  contains(tostring(difference), "value.words.*  (500 new")
end)

test("what_went_with_its_holder_has_no_row_of_its_own", function()
  local before = holdall.audit { old = { a = bytes(5000), b = { bytes(4000), bytes(3000) } } }
  equal(count_lines(contains(tostring(holdall.diff(before, holdall.audit {})), "value.old  (gone")), 4)
end)

test("the_links_of_a_list_are_not_summed", function()
  local function list(length, last)
    for _ = 1, length do last = { next = last } end
    return holdall.audit(last)
  end
  local difference = holdall.diff(list(100, {}), list(400, {}))
  local growth = tostring(difference):match "%((%+.-)%)"
  equal(count_lines(contains(tostring(difference), growth .. "  value.next.next  (")), 4)
  contains(tostring(holdall.diff(list(100, {}), list(100, { data = bytes(90000) }))), ".next.data  (new; tensor")
end)

test("a_torch_object_is_compared_by_its_fields", function()
  if not pcall(require, "nn") then harness.skip "Torch7's nn is not installed" end
  local layer = require("nn").Linear(300, 200)
  local fields = {}
  for name, field in pairs(layer) do fields[name] = field end
  local difference = holdall.diff(holdall.audit { layer = fields }, holdall.audit { layer = layer })
  for _, change in ipairs(difference.changes) do harness.at_most(math.abs(change.change), 100, change.path) end
  assert(change_at(difference, "value.layer -> class"))
end)

test("the_changes_are_those_between_the_two_lists_of_objects", function()
  local function random_value(depth, made)
    local roll, value = math.random(depth > 0 and 8 or 3), {}
    if roll == 1 then return made[math.random(#made + 1)] end
    if roll == 2 then return ("x"):rep(math.random(30, 34)) end
    if roll == 3 then return bytes(math.random(2)) end
    made[#made + 1] = value
    for _, key in ipairs { 1, 2, 7.5, "a", "[1]", true, {}, {} } do
      if math.random(3) == 1 then value[key] = random_value(depth - 1, made) end
    end
    return roll == 4 and function() return value end or value
  end
  math.randomseed(1)
  for _ = 1, 300 do
    local before, after = holdall.audit(random_value(4, {})), holdall.audit(random_value(4, {}))
    local expected, found = {}, {}
    for sign, report in pairs { [-1] = before, [1] = after } do
      for _, object in ipairs(report.objects) do
        local change = (expected[object.path] or 0) + sign * object.retained
        expected[object.path] = change ~= 0 and change or nil
      end
    end
    for _, change in ipairs(holdall.diff(before, after).changes) do found[change.path] = change.change end
    same(found, expected)
  end
end)

test("a_diff_does_not_word_the_paths_that_stayed", function()
  local rows = {}
  for index = 1, 100000 do rows[index] = { index } end
  local before = holdall.audit(rows)
  rows[5][2] = "more"
  local after = holdall.audit(rows)
  collectgarbage()
  collectgarbage "stop"
  local used = collectgarbage "count"
  local difference = holdall.diff(before, after)
  used = collectgarbage "count" - used
  collectgarbage "restart"
  equal(change_at(difference, "value[5]").change, 5)
  harness.at_most(used * 1024 / #rows, 200, "the bytes allocated for each object")
end)

test("objects_with_one_path_are_added_up", function()
  local difference = holdall.diff(holdall.audit {}, holdall.audit { [{}] = ("a"):rep(100), [{}] = ("b"):rep(100) })
  equal(change_at(difference, "value[<table>]").change, 204)
end)

test("two_censuses_show_what_grew_and_ignore_a_local_that_stayed", function()
  collectgarbage()
  collectgarbage "stop"
  local steady = bytes(70000)
  _G.cache = { bytes(100) }
  local before = holdall.census()
  for index = 2, 11 do _G.cache[index] = bytes(1024) end
  (function() bytes(5000) end)()
  local difference = holdall.diff(before, holdall.census())
  _G.cache = nil
  steady:release()
  collectgarbage "restart"
  local count = 0 -- but for holdall's index of names, which is large enough to be listed once Torch7 is loaded
  for _, change in ipairs(difference.changes) do count = count + (change.path:find "holdall%.names" and 0 or 1) end
  same({ difference.change, count }, { 15240, 11 })
  contains(tostring(difference), "+10.0 KiB  _G.cache[*]  (10 new", "+4.9 KiB  (waiting for the collector, made at ")
end)

test("only_two_of_a_kind_can_be_compared", function()
  local report, census = holdall.audit {}, holdall.census()
  harness.raises(function() holdall.diff({}, report) end,
    "#1 to 'diff' (report, snapshot or census expected, got table)")
  harness.raises(function() holdall.diff(report, census) end, "#2 to 'diff' (report expected, got census)")
  harness.raises(function() holdall.diff(census) end, "#2 to 'diff' (census expected, got nil)")
end)
