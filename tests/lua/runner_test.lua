-- tests/run.lua: a run that went wrong in any way never counts as a pass.

local harness = require "harness"
local test, equal, contains = harness.test, harness.equal, harness.contains

local PASSES = 'local harness = require "harness"; harness.test("fine", function() end)\n'

local function run(arguments) return harness.shell(harness.luajit .. " tests/run.lua " .. arguments) end

local function check(source, last_line, exit_code, options)
  local output, code = run((options or "") .. " " .. harness.temporary_file(source, ".lua"))
  equal(output:match "([^\n]*)\n$", last_line)
  equal(code, exit_code, "exit code")
  return output
end

test("a_failed_test_is_shown_with_its_reason", function()
  local source = PASSES .. 'harness.test("wrong", function() error "the reason" end)'
  contains(check(source, "1 passed, 1 failed", 1), "not ok - wrong", "the reason")
end)

test("a_skip_is_listed_with_its_reason", function()
  local source = PASSES .. 'harness.test("later", function() harness.skip "no moon" end)'
  contains(check(source, "1 passed, 0 failed, 1 skipped", 0), ".lua (1): no moon")
end)

test("an_error_outside_a_test_is_a_failure", function()
  contains(check(PASSES .. 'error "stray"', "1 passed, 1 failed", 1), "stray", "exited with code 1")
end)

test("a_crash_is_a_failure", function()
  local source = PASSES .. 'local ffi = require "ffi"; ffi.cdef "int raise(int)"; ffi.C.raise(15)'
  contains(check(source, "1 passed, 1 failed", 1), "killed by signal 15")
end)

test("a_hang_is_a_failure", function()
  contains(check('os.execute "sleep 60"', "0 passed, 1 failed", 1, "--timeout 1"), "ran out of time")
end)

test("running_no_test_is_a_failure", function()
  contains(check("", "0 passed, 1 failed", 1), "reported no test")
  equal(select(2, run ""), 1)
end)

test("codec_tests_run_on_both_paths", function()
  local folder = harness.temporary_path()
  harness.shell("mkdir " .. folder)
  local source = 'require "harness".test("path", function() assert(os.getenv "HOLDALL_PORTABLE" ~= "1") end)'
  local output = harness.shell("unset HOLDALL_PORTABLE; " .. harness.luajit .. " tests/run.lua "
    .. harness.write_file(folder .. "/codec_x_test.lua", source))
  contains(output, "1 passed, 1 failed", "(portable)")
end)
