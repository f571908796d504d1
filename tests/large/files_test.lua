-- Files at their full sizes. Each part runs in a process of its own, whose peak of resident memory is then its own.

local harness = require "harness"

local MIB = 2 ^ 20

local PRELUDE = [[
  local holdall, path = require "holdall", ...
  local function peak() return 1024 * io.open("/proc/self/status"):read("*a"):match "VmHWM:%s*(%d+)" end
]]

-- Returns the number that the source printed.
local function run(source)
  local path = harness.temporary_path()
  local script = harness.temporary_file(PRELUDE .. source)
  local output, code = harness.shell(("%s %s %s"):format(harness.luajit, harness.quote(script), harness.quote(path)))
  os.remove(path)
  harness.equal(code, 0, output)
  return assert(tonumber(output), output)
end

local function skip_without(gibibytes)
  local available = harness.read_file("/proc/meminfo"):match "MemAvailable:%s*(%d+)" / MIB
  if available < gibibytes then harness.skip(("needs %d GiB of memory"):format(gibibytes)) end
end

harness.test("appending_1_5_gb_and_mapping_it_peaks_under_64_mib", function()
  harness.skip_if_sanitized "measures memory"
  local peak = run [[
    local count = 480000
    local rows, row = holdall.appender(path, "float32", { 784 }), holdall.tensor("float32", { 784 })
    for i = 1, count do rows:add(row:fill(i)) end
    rows:close()
    local all = holdall.load(path, { mmap = true })
    assert(all:shape()[1] == count and all:get(1, 1) == 1)
    for i = count, 1, -4801 do assert(all:get(i, 784) == i) end
    assert(require("holdall.files").verify(path).size > 1.5e9)
    print(peak())
  ]]
  harness.at_most(peak, 64 * MIB, "the peak")
end)

harness.test("saving_376_mb_adds_under_16_mib", function()
  harness.skip_if_sanitized "measures memory"
  local added = run [[
    local images = holdall.tensor("float64", { 60000, 784 }):fill(0.5)
    local before = peak()
    holdall.save(path, { images = images })
    assert(holdall.load(path, { mmap = true }).images:get(60000, 784) == 0.5)
    holdall.save(path, images:narrow(2, 2, 783):transpose(1, 2))
    print(peak() - before)
  ]]
  harness.at_most(added, 16 * MIB, "the growth")
end)

harness.test("a_storage_of_5_gib_comes_back", function()
  skip_without(7)
  local size = run [[
    local count = 5 * 2 ^ 30 / 8
    local function each_mark(visit)
      for i = count, 1, -1000003 do visit(i) end
      for _, i in ipairs { 1, 2 ^ 28, 2 ^ 28 + 1, 2 ^ 29, 2 ^ 29 + 1 } do visit(i) end -- around 2 and 4 GiB
    end
    local big = holdall.tensor("float64", { count })
    each_mark(function(i) big:set(i, i) end)
    local tail = big:narrow(1, count - 9, 10)
    holdall.save(path, { big, tail, holdall.totensor { 42 } })
    big:release()
    tail:release()
    for _, mmap in ipairs { true, false } do
      local loaded = holdall.load(path, { mmap = mmap })
      each_mark(function(i) assert(loaded[1]:get(i) == i) end)
      assert(loaded[1]:count() == count and loaded[2]:get(10) == count and loaded[3]:get(1) == 42)
    end
    print(require("holdall.files").verify(path).size)
  ]]
  harness.at_most(math.abs(size - 5 * 2 ^ 30), 1024, "the file's overhead")
end)
