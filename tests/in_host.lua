-- For tests that run inside a host program, with the same harness.

local t = require "harness"

local in_host = {}

local END = "the last test has run"

function in_host.finish()
  io.stdout:write(END, "\n")
  io.stdout:flush()
end

-- Passes on the results in a host's output as this file's own, and checks that the host got to the end.
function in_host.relay(label, output, code)
  for line in output:gmatch "[^\n]+" do
    local verdict, name, rest = line:match "^([%l ]*ok %- )(%S+)(.*)"
    if verdict then print(verdict .. name .. "_" .. label .. rest) elseif line:find "^# " then print(line) end
  end
  t.test("the_host_runs_every_test_and_ends_well_" .. label, function()
    t.contains(output, END)
    t.equal(code, 0, output:sub(-2000))
  end)
end

-- Whether a program is on the PATH. If not, the tests that need it are reported as skipped.
function in_host.has(program, tests)
  if select(2, t.shell("command -v " .. program)) == 0 then return true end
  t.test(tests, function() t.skip(program .. " is not installed") end)
  return false
end

-- The folder that one of the scripts in mk/ prints.
function in_host.fetch(command)
  local output, code = t.shell(command)
  assert(code == 0, output)
  return output:match "([^\n]*)\n$"
end

return in_host
