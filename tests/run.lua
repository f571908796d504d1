-- Runs test files, each in a process of its own, and counts the TAP lines that they print.
--   luajit tests/run.lua [--jobs N] [--timeout SECONDS] FILE...
-- A FILE is a Lua script that uses tests/harness.lua, or a cmocka program.

local harness = require "harness"
local quote = harness.quote

local TIMED_OUT = 124

local function parse_arguments()
  local options, files = { jobs = 2, timeout = 300 }, {}
  local i = 1
  while arg[i] do
    local option = arg[i]:match "^%-%-(.*)"
    if option then
      assert(options[option], "unknown option " .. arg[i])
      options[option] = assert(tonumber(arg[i + 1]), arg[i] .. " takes a number")
    else
      files[#files + 1] = arg[i]
    end
    i = i + (option and 2 or 1)
  end
  return options, files
end

local HAS_TWO_PATHS = { leaks = true, live = true, msgpack = true, pool_control = true, snapshot = true, why = true }

-- The codec, stops and the heap's walk have a tuned path and a portable one, so their tests run twice. So do those of
-- the Torch7 bridge: on Torch7, where it is installed, and on a test double.
local function plan(files)
  local runs = {}
  for _, file in ipairs(files) do
    local command = file:find "%.lua$" and harness.luajit .. " " .. quote(file) or harness.program(file)
    runs[#runs + 1] = { name = file, command = command }
    if file:find "/codec_[^/]*_test%.lua$" or HAS_TWO_PATHS[file:match "([^/]*)_test%.lua$"] then
      runs[#runs + 1] = { name = file .. " (portable)", command = "HOLDALL_PORTABLE=1 " .. command }
    elseif file:find "/torch_[^/]*_test%.lua$" and harness.read_file(file):find '"torch_harness"' then
      local path = 'LUA_PATH="$PWD/tests/torch_double/?.lua;$LUA_PATH" '
      runs[#runs + 1] = { name = file .. " (test double)", command = path .. command }
    end
  end
  return runs
end

-- Returns an iterator over the runs in the order in which they end, each with its output and exit code.
local function execute(runs, options)
  local template = "timeout -k 10 %d env CMOCKA_MESSAGE_OUTPUT=TAP %s </dev/null >%s 2>&1; echo %d $?\0"
  local script = {}
  for i, run in ipairs(runs) do
    run.log = harness.temporary_path()
    script[i] = template:format(options.timeout, run.command, quote(run.log), i)
  end
  local list = harness.temporary_file(table.concat(script))
  local pipe = assert(io.popen(("xargs -0 -r -n 1 -P %d sh -c <%s"):format(options.jobs, quote(list))))
  return function()
    local i, code = pipe:read("*n", "*n")
    if i then return runs[i], harness.read_file(runs[i].log), code end
    pipe:close()
  end
end

-- What is wrong with a run as a whole, beyond the tests that it reported as failed.
local function fault_of(result, code)
  if code == TIMED_OUT then return "ran out of time" end
  if code > 128 then return "was killed by signal " .. code - 128 end
  if code ~= 0 and result.failed == 0 then return "exited with code " .. code end
  if result.passed + result.failed + #result.skips == 0 then return "reported no test" end
end

local function judge(output, code)
  local result = { passed = 0, failed = 0, skips = {}, remarks = {} }
  for line in output:gmatch "[^\n]+" do
    local verdict, text = line:match "^([not ]*ok) [%d ]*%-? ?(.*)"
    if verdict and text:find "# SKIP " then
      table.insert(result.skips, text:match "# SKIP (.*)") -- cmocka has no reasons, and puts the test's name here
    elseif verdict == "ok" then
      result.passed = result.passed + 1
    elseif not line:find "^1%.%.%d+$" then
      result.failed = result.failed + (verdict and 1 or 0)
      table.insert(result.remarks, line)
    end
  end
  local fault = fault_of(result, code)
  if fault then
    result.failed = result.failed + 1
    table.insert(result.remarks, "not ok - the file " .. fault)
  end
  return result
end

local function summary(passed, failed, skipped)
  return ("%d passed, %d failed"):format(passed, failed) .. (skipped > 0 and (", %d skipped"):format(skipped) or "")
end

-- One line for each reason, with the number of tests that were skipped for it.
local function describe_skips(run, reasons, lines)
  local counts = {}
  for _, reason in ipairs(reasons) do counts[reason] = (counts[reason] or 0) + 1 end
  for reason, count in pairs(counts) do table.insert(lines, ("%s (%d): %s"):format(run.name, count, reason)) end
end

local function print_list(title, lines)
  table.sort(lines)
  if #lines > 0 then print(("\n%s\n  %s"):format(title, table.concat(lines, "\n  "))) end
end

local options, files = parse_arguments()
local runs = plan(files)
local passed, failed, skipped, ended = 0, 0, 0, 0
local skips, failing = {}, {}

io.stdout:setvbuf "line"
for run, output, code in execute(runs, options) do
  local result = judge(output, code)
  local verdict = result.failed > 0 and "FAIL" or result.passed > 0 and "ok" or "skip"
  print(("  %-6s %-56s %4d"):format(verdict, run.name, result.passed))
  if result.failed > 0 then
    print("           " .. table.concat(result.remarks, "\n           "))
    table.insert(failing, run.name)
  end
  describe_skips(run, result.skips, skips)
  passed, failed, skipped = passed + result.passed, failed + result.failed, skipped + #result.skips
  ended = ended + 1
end

if ended == 0 or ended < #runs then
  table.insert(failing, #runs == 0 and "no test file was given" or #runs - ended .. " files did not run")
  failed = failed + 1
end
print_list("Skipped:", skips)
print_list("Failed:", failing)
print("\n" .. summary(passed, failed, skipped))
os.exit(failed == 0 and 0 or 1, true)
