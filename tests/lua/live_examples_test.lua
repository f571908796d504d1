local harness = require "harness"
local test, contains = harness.test, harness.contains

local function run_example(name)
  local output, code = harness.shell(("%s examples/%s.lua"):format(harness.luajit, name))
  assert(code == 0, output)
  return output
end

test("replacing_a_100_MB_clone_60_times_peaks_under_600_MiB_without_collectgarbage", function()
  harness.skip_if_sanitized "measures memory"
  harness.equal(harness.read_file("examples/clone_loop.lua"):gsub("%-%-[^\n]*", ""):find "collectgarbage", nil)
  local output = contains(run_example "clone_loop", "the last snapshot is of step 60")
  harness.at_most(tonumber(output:match "the peak was (%d+) MiB"), 599, "the peak in MiB")
end)

test("why_names_the_forgotten_closure", function()
  contains(run_example "forgotten_closure",
    "_G.handlers[1] -> upvalue scores  (closure of examples/forgotten_closure.lua:10)",
    "leaked 38.1 MiB in 1 storage", "handlers[2] -> upvalue scores", "Without the handlers:\n0 B in 0 storages")
end)

test("two_snapshots_name_a_leaked_listener_and_its_holder", function()
  contains(run_example "listener_leak", "function, examples/listener_leak.lua:14  (2,000 more)\n"
    .. "              at _G.bus.listeners.reload -> key\n", "Once each request unsubscribes:\nno leaks")
end)
