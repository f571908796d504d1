local harness = require "harness"

local function simulation(path, ticks)
  return ("%s examples/simulation.lua %s %d"):format(harness.luajit, path, ticks)
end

harness.test("a_simulation_that_is_killed_and_resumed_ends_as_an_unbroken_one", function()
  harness.skip_unless_tuned "coroutines need the tuned path"
  local path = harness.temporary_path()
  local pipe = assert(io.popen("echo $$; exec " .. simulation(path, 1e9)))
  local pid = assert(tonumber(pipe:read()))
  repeat local line = assert(pipe:read(), "it ended by itself") until line == "saved tick 100"
  harness.shell("kill -KILL " .. pid)
  pipe:close()
  local saved = require("holdall").load(path, { trusted = true }).tick
  local resumed = harness.contains(harness.shell(simulation(path, saved + 120)), "starting at tick " .. saved)
  local unbroken = harness.shell(simulation(harness.temporary_path(), saved + 120))
  harness.equal(assert(resumed:match "result: .*", resumed), unbroken:match "result: .*")
end)
