-- What a report looks like on a screen.
local harness = require "harness"
local holdall = require "holdall"
local terminal = require "holdall.terminal"
local text = require "holdall.audit.text"
local test, equal, contains = harness.test, harness.equal, harness.contains

local function lines_of(page)
  local lines = {}
  for line in (page .. "\n"):gmatch "(.-)\n" do lines[#lines + 1] = line end
  return lines
end

local function check_fits(page, height, width)
  harness.at_most(#lines_of(page), height, "the height of\n" .. page)
  for _, line in ipairs(lines_of(page)) do harness.at_most(terminal.length(line), width, line) end
end

local function rows(count)
  local list = {}
  for i = 1, count do list[i] = { ("0"):rep(64) .. ("%064d"):format(i) } end
  return list
end

test("the_tree_collapses_chains_and_folds_like_siblings", function()
  local value = {
    model = { layers = { first = { weight = holdall.tensor("float32", { 1024, 1024 }) } } },
    data = { rows = rows(10000), names = { ("n"):rep(500000) } },
  }
  equal(tostring(holdall.audit(value)), [[
5.7 MiB in 20,010 objects; 1.7 MiB if storages are shared

 retained   share  object
  4.0 MiB   69.9%  value.model.layers.first.weight  tensor float32[1024x1024]
  1.7 MiB   30.1%  value.data                       table, 2 fields
  1.2 MiB   21.8%  ├ rows                           table, 10,000 items
    130 B    0.0%  │ ├ [1][1]                       string "00000000000000000000..."
    130 B    0.0%  │ ├ [2][1]                       string "00000000000000000000..."
  1.2 MiB   21.8%  │ └ 9,998 more rows
488.3 KiB    8.3%  └ names[1]                       string "nnnnnnnnnnnnnnnnnnnn..."

To shrink it: share the storage (holdall.share, or a pool).]])
end)

test("a_value_that_is_lighter_than_its_metatable_keeps_its_row", function()
  contains(tostring(holdall.audit(setmetatable({ 1, 2, 3 }, { __typename = "tds.Vec" }))), "tds.Vec, 3 items")
end)

test("a_size_of_four_digits_fits_its_column", function()
  contains(tostring(holdall.audit(("x"):rep(1010 * 1024))), "\n 1010 KiB  100.0%  value")
end)

test("siblings_far_above_the_rest_are_not_folded_with_them", function()
  local list = {}
  for i = 1, 200 do list[i] = holdall.tensor("uint8", { i % 40 == 0 and 20000 or 1000 }) end
  contains(tostring(holdall.audit(list)), "[40]", "[200]")
end)

test("a_heavy_object_at_the_end_of_a_long_chain_is_shown", function()
  local list = { payload = holdall.tensor("int8", { 1000000 }) }
  for _ = 1, 1000 do list = { next = list } end
  contains(tostring(holdall.audit(list)), "chain of 1,003 objects", ".next.payload", "tensor int8[1000000]")
end)

local function crowded_report()
  local value = {}
  for i = 1, 60 do
    local config = { rate = 1, data = ("x"):rep(70000 + 3000 * i), out = io.tmpfile() }
    value[("é\27[2J\r\155"):rep(i) .. i] = { function() return config.rate end, require "cjson", rows(i) }
  end
  return holdall.audit(value)
end

test("any_report_fits_a_screen", function()
  local report = crowded_report()
  check_fits(contains(tostring(report), "more in report.blockers", "more in report.warnings"), 24, 100)
  check_fits(text.render(report, { width = 60 }), math.huge, 60)
end)

test("wide_characters_count_for_two_columns", function()
  equal(terminal.length "é日本🙂", 7)
  equal(terminal.fit("日本語のキー", 10), "日...キー")
end)

test("control_characters_never_reach_a_terminal", function()
  local hostile = assert(loadstring("local a = {} return function() return a end", "@\27[31m\7.lua"))()
  for _, report in ipairs { crowded_report(), holdall.audit(hostile), holdall.audit(("\27]0;"):rep(20)) } do
    equal(tostring(report):find "[%z\1-\9\11-\31\127\155]", nil)
  end
end)

test("a_number_of_rows_can_be_asked_for", function()
  local report = holdall.audit(rows(100))
  for _, count in ipairs { 1, 3, 4, 50 } do equal(#lines_of(text.render(report, { rows = count })), 3 + count) end
end)

local function on_terminal(environment, source)
  if select(2, harness.shell "script -V") ~= 0 then harness.skip "needs script, of util-linux, for a terminal" end
  local command = ("%s %s %s"):format(environment, harness.luajit, harness.temporary_file(source))
  return (harness.shell("script -qec " .. harness.quote(command) .. " /dev/null </dev/null"))
end

test("colour_appears_only_on_a_terminal_without_NO_COLOR", function()
  local source = "print(require('holdall').audit { {} })"
  equal(contains(harness.run_lua(source), "retained"):find "\27", nil)
  contains(on_terminal("env TERM=xterm NO_COLOR=", source), "\27[1m")
  equal(contains(on_terminal("env TERM=xterm NO_COLOR=1", source), "retained"):find "\27", nil)
  equal(contains(on_terminal("env TERM=dumb NO_COLOR=", source), "retained"):find "\27", nil)
end)

test("progress_appears_only_on_a_terminal", function()
  local source = "require('holdall.terminal').progress(io.stderr, 'half\\7way')"
  equal(harness.run_lua(source), "")
  equal(on_terminal("env TERM=xterm", source), "\rhalf\\x07way\27[K")
end)

test("the_example_finds_the_captured_dataset_and_fixes_it", function()
  local output, code = harness.shell(harness.luajit .. " examples/captured_dataset.lua")
  equal(code, 0, output)
  local before, after = output:match "^(.*)After:(.*)$"
  contains(before, "358.9 MiB", "upvalue config.images", "only config.learning_rate is read")
  contains(after, " B in 2 objects", "is 0.5 here, and 0.5 after the trip")
end)
