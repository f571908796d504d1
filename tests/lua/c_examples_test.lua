local harness = require "harness"

local test, equal, contains, at_most = harness.test, harness.equal, harness.contains, harness.at_most

local HOST = harness.program(harness.build .. "/examples/push_tensors")
local SPLICE = ("%s examples/splice_frames.lua %s"):format(harness.luajit,
  harness.quote(harness.build .. "/examples/libsplice_frames.so"))

local function run(command, expected_code)
  local output, code = harness.shell(command)
  equal(code, expected_code or 0, output)
  return output
end

local function check_flat(command, few, many, most_kib)
  harness.skip_if_sanitized "measures memory"
  local function peak_kib(count) return tonumber(run(command .. " " .. count):match "peak memory: (%d+) KiB") end
  at_most(peak_kib(many) - peak_kib(few), most_kib, "the growth in KiB")
end

local function check_under_valgrind(command)
  harness.skip_if_sanitized "uses valgrind"
  if select(2, harness.shell "command -v valgrind") ~= 0 then harness.skip "valgrind is not installed" end
  run("valgrind -q --error-exitcode=9 --leak-check=full --errors-for-leak-kinds=definite,indirect " .. command)
end

local function check_forgotten_release(command)
  local output = run(("ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 %s 2 --forget-release"):format(command), 1)
  contains(output, "Held outside Lua", "2 storages")
end

test("the_host_hands_every_image_to_lua", function()
  contains(run(HOST .. " 257"), "257 images, whose first pixels add up to 32640")
end)

test("the_host_pushes_100000_images_in_flat_memory", function() check_flat(HOST, 1000, 100000, 2048) end)
test("the_host_is_clean_under_valgrind", function() check_under_valgrind(HOST .. " 100") end)
test("leaks_finds_the_hosts_forgotten_release", function() check_forgotten_release(HOST) end)

test("the_ffi_function_splices_each_frame_with_its_neighbours", function()
  contains(run(SPLICE .. " 1"), "tensor float32[500x11x40]", "around frame 3: 1 1 1 1 2 3 4 5 6 7 8")
end)

-- The collector hears of tensors in instalments of 8 MiB, so the peak depends on where in its cycle they fall.
test("the_ffi_function_runs_in_flat_memory", function() check_flat(SPLICE, 100, 1000, 8192) end)
test("the_ffi_function_is_clean_under_valgrind", function() check_under_valgrind(SPLICE .. " 20") end)
test("leaks_finds_the_ffi_callers_forgotten_release", function() check_forgotten_release(SPLICE) end)
