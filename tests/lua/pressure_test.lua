local harness = require "harness"

local test, equal, at_most = harness.test, harness.equal, harness.at_most

local PRELUDE = [[
  local holdall = require "holdall"
  local function peak_mib()
    return tonumber(io.open("/proc/self/status"):read("*a"):match "VmHWM:%s*(%d+)") / 1024
  end
  local cycles = 0
  local function count_cycles()
    getmetatable(newproxy(true)).__gc = function() cycles = cycles + 1; count_cycles() end
  end
]]

-- Runs the source in a new process, and returns the number that it prints.
local function measure(source)
  local output, code = harness.run_lua(PRELUDE .. source)
  equal(code, 0, output)
  return assert(tonumber(output), output)
end

local function peak_mib(source)
  harness.skip_if_sanitized "measures memory"
  return measure(source .. "\nprint(peak_mib())")
end

test("a_tensor_takes_memory_only_where_it_is_written", function()
  at_most(peak_mib [[holdall.tensor("uint8", { 100, 2^22 }):select(2, 1):fill(1)]], 12)
end)

test("a_filled_tensor_peaks_at_its_own_size", function()
  at_most(peak_mib [[holdall.tensor("float64", { 60000, 784 }):fill(0.5)]], 358.9 + 8)
end)

test("replacing_a_large_clone_stays_bounded", function()
  at_most(peak_mib [[
    local tensor = holdall.tensor("uint8", { 100e6 }):fill(1)
    for _ = 1, 60 do tensor = tensor:clone() end
  ]], 320)
end)

test("tensors_that_gave_out_pointers_are_collected_too", function()
  at_most(peak_mib [[
    for _ = 1, 100 do holdall.tensor("uint8", { 10e6 }):fill(1):data()[0] = 2 end
  ]], 60)
end)

test("a_stream_of_small_objects_stays_bounded", function()
  for _, object in ipairs { "tensor[1]", "tensor:data()", "tensor:storage()", "tensor:clone()" } do
    local source = 'local tensor = holdall.tensor("uint8", { 2, 2 }) for _ = 1, 500000 do local _ = %s end'
    at_most(peak_mib(source:format(object)), 20, object)
  end
end)

test("a_stream_of_tensors_from_workers_stays_bounded", function()
  at_most(peak_mib [[
    local pool = holdall.pool { workers = 2 }
    local function batch(i) return holdall.tensor("uint8", { 10e6 }):fill(i) end
    for i = 1, 100 do assert(pool:submit(batch, i):wait()[1] == i) end
  ]], 120)
end)

test("handing_over_one_storage_again_and_again_costs_no_collection", function()
  local function cycles(size)
    return measure(([[
      local tensor = holdall.tensor("uint8", { 2, %d })
      collectgarbage()
      count_cycles()
      for _ = 1, 1000 do local _ = holdall.decode(holdall.share(tensor))[1] end
      print(cycles)
    ]]):format(size / 2))
  end
  at_most(cycles(200e6), cycles(1000) + 1)
end)

test("views_that_stay_alive_cost_few_cycles", function()
  local function cycles_for(count)
    return measure(([[
      local rows, views = holdall.tensor("uint8", { %d, 1 }), {}
      count_cycles()
      for i = 1, rows:count() do views[i] = rows:select(1, i) end
      print(cycles)]]):format(count))
  end
  local few, more, most = cycles_for(200000), cycles_for(400000), cycles_for(800000)
  at_most(most - more, more - few + 3, "the cycles that doubling the views adds the second time")
end)

test("a_stopped_collector_stays_stopped", function()
  equal(measure [[
    collectgarbage "stop"
    count_cycles()
    for _ = 1, 10 do holdall.tensor("uint8", { 100e6 }) end
    print(cycles)
  ]], 0)
end)

test("garbage_makes_way_when_memory_or_descriptors_run_out", function()
  harness.skip_if_sanitized "uses ulimit"
  local script = harness.temporary_file(PRELUDE .. [[
    collectgarbage "stop"
    for _ = 1, 30 do holdall.tensor("uint8", { 100e6 }) end
    for _ = 1, 40 do holdall.tensor("uint8", { 2^20 + 1 }, { shared = true }) end
    print(collectgarbage "isrunning")
  ]])
  equal(harness.shell(("ulimit -v 500000; ulimit -n 16; %s %s"):format(harness.luajit, script)), "false\n")
end)
