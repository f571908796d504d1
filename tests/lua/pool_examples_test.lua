local t = require "harness"

local function run(command)
  local output, code = t.shell(command)
  t.equal(code, 0, output .. "exit code")
  return output
end

t.test("the_demo_audits_refuses_and_shares_the_dataset_within_20_mebibytes_of_its_size", function()
  t.skip_if_sanitized "measures memory"
  local output = t.contains(run(t.luajit .. " examples/demo.lua"), "holdall: too_large:", "All 60 results equal")
  assert(output:find "358%.9 MiB[^\n]*upvalue dataset", output)
  t.at_most(tonumber(output:match "Peak memory: ([%d.]+)"), 358.9 + 20, "the peak")
end)

t.test("the_search_streams_its_matches_and_the_next_query_stops_it", function()
  t.equal(run(t.luajit .. " examples/search.lua"), [[
7: line 7, line 17, line 27
7 was stopped
777: line 777, line 1777, line 2777
777 was stopped
199999: line 199999
199999 is complete
]])
end)

t.test("the_pipeline_passes_every_record_through_three_stages", function()
  t.equal(run(t.luajit .. " examples/pipeline.lua"),
    "10000 lines read\neast\t16668333\nnorth\t16671667\nwest\t16665000\n")
end)

t.test("the_loader_on_processes_survives_a_crash", function()
  t.contains(run(t.luajit .. " examples/process_loader.lua"), "batch 5: holdall: crashed:", "20 batches, sum 2001000")
end)

local EPOCHS = { "epoch 1: 20000 rows, root mean square 1.000", "epoch 2: 20000 rows, root mean square 1.000" }

t.test("the_data_loader_streams_normalised_batches", function()
  t.equal(run(t.luajit .. " examples/data_loader.lua"), table.concat(EPOCHS, "\n") .. "\n")
end)

t.test("the_data_loader_shows_progress_on_a_terminal", function()
  if select(2, t.shell "command -v script") ~= 0 then t.skip "util-linux's script is not installed" end
  local loader = t.quote(t.luajit .. " examples/data_loader.lua")
  local command = "TERM=xterm script -qec " .. loader .. " /dev/null </dev/null"
  t.contains(run(command), "\repoch 1: batch 1,   1%", "\repoch 2: batch 157, 100%", unpack(EPOCHS))
end)
