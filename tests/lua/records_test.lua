-- holdall.records.

local files = require "holdall.files"
local golden = require "golden.records"
local harness = require "harness"
local holdall = require "holdall"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local GOLDEN = "tests/golden/v1.records"

local function written(values, options)
  local path = harness.temporary_path()
  local file = holdall.records(path, "w", options)
  for _, value in ipairs(values) do file:add(value) end
  file:close()
  return path
end

test("the_golden_file_is_read_whole", function()
  for _, mmap in ipairs { true, false } do
    local file = holdall.records(GOLDEN, "r", { mmap = mmap })
    equal(file:count(), golden.COUNT)
    for i = golden.COUNT, 1, -1 do golden.check(i, file:get(i)) end
    local image = file:get(70).image
    file:close()
    same({ image:storage():kind(), image:get(1, 1) }, { mmap and "mapped" or "private", 70 })
  end
  for i, value in ipairs(holdall.load(GOLDEN)) do golden.check(i, value) end
  equal(files.verify(GOLDEN).count, golden.COUNT)
end)

test("appending_goes_on_at_any_count", function()
  local path, count = harness.temporary_path(), 0
  for _, more in ipairs { 0, 1, 62, 1, 1, 127, 20000, 3 } do
    local file = holdall.records(path, "a")
    for _ = 1, more do
      count = count + 1
      equal(file:add(count), count)
    end
    file:close()
  end
  local file = holdall.records(path)
  for i = 1, count do equal(file:get(i), i) end
  equal(files.verify(path).count, count)
end)

test("a_writer_reads_its_own_records_and_outlasts_a_refusal", function()
  local file = holdall.records(harness.temporary_file "", "a", { max_bytes = 10000 })
  file:add(nil)
  equal(file:get(1), nil)
  raises(function() file:add { io.stdout, newproxy() } end, "holdall: unsendable: ")
  raises(function() file:add(holdall.tensor("uint8", { 20000 })) end, "holdall: too_large: ")
  file:add(holdall.totensor { 5 })
  same({ file:count(), file:get(2):get(1) }, { 2, 5 })
end)

test("code_needs_trust_and_limits_hold", function()
  local path = written { function() return 7 end, holdall.tensor("uint8", { 20000 }) }
  raises(function() holdall.records(path):get(1) end, "holdall: untrusted: ", "record 1")
  equal(holdall.records(path, "r", { trusted = true }):get(1)(), 7)
  equal(holdall.records(path, "r", { max_bytes = 10000 }):get(2):count(), 20000)
  raises(function() holdall.records(path, "r", { max_bytes = 10000, mmap = false }):get(2) end, "holdall: too_large: ")
  local row = ("x"):rep(4000)
  raises(function() holdall.load(written { row, row, row, row }, { max_bytes = 12000 }) end, "holdall: too_large: ")
end)

test("mistakes_are_refused_and_change_no_file", function()
  local path, other = written { 1 }, harness.temporary_file "somebody's notes"
  local file, writer = holdall.records(path), holdall.records(path, "a")
  for _, number in ipairs { 0, 2, 0.5, 0 / 0 } do raises(function() file:get(number) end, "there is no record") end
  raises(function() file:add(1) end, "only for reading")
  raises(function() holdall.records(path, "a") end, "holdall: io: ", "another writer")
  raises(function() holdall.encode(writer) end, "holdall: unsendable: records that are open for writing")
  raises(function() holdall.records(path, "rw") end, "bad argument #2")
  raises(function() holdall.records(path, "w", { mmapp = true }) end, "unknown option")
  raises(function() holdall.appender(path, "uint8", {}, "a") end, "bad argument #4")
  raises(function() holdall.records(other, "a") end, "not a file of records")
  for _ = 1, 2 do writer:close() end
  raises(function() writer:add(1) end, "holdall: closed: ")
  same({ holdall.load(path), harness.read_file(other) }, { { 1 }, "somebody's notes" })
end)

test("no_changed_byte_gives_another_value", function()
  local bytes, path = harness.read_file(written { "first", holdall.totensor { 1, 2 } }), harness.temporary_path()
  local refusals = 0
  for at = 1, #bytes do
    os.remove(path)
    harness.write_file(path, bytes:sub(1, at - 1) .. string.char((bytes:byte(at) + 1) % 256) .. bytes:sub(at + 1))
    local file
    local ok, values = pcall(function()
      file = holdall.records(path)
      return { file:count(), file:get(1), file:get(2):totable() }
    end)
    if file then file:close() end
    if ok then same(values, { 2, "first", { 1, 2 } }) else harness.contains(values, "holdall: corrupt: ") end
    refusals = refusals + (ok and 0 or 1)
  end
  assert(refusals > 512 + 16, "the header and the elements are checked")
  raises(function() holdall.records(harness.temporary_file(bytes:sub(1, -2))) end, "holdall: corrupt: ", "cut short")
end)

local WRITE_PAST_A_FLUSH = [[
  local holdall, ffi = require "holdall", require "ffi"
  ffi.cdef "int raise(int);"
  local file = holdall.records(arg[1], "w")
  for i = 1, 10 do file:add(i) end
  file:flush()
  local ok, fault = pcall(function() for _ = 1, 100 do file:add(holdall.tensor("uint8", { 50000 })) end end)
  if ok then ffi.C.raise(9) end
  print(fault, select(2, pcall(file.add, file, 1)))
]]

for name, prefix in pairs { a_kill = "", a_full_disk = "ulimit -f 2000; " } do
  test("what_was_flushed_outlasts_" .. name, function()
    local path, script = harness.temporary_path(), harness.temporary_file(WRITE_PAST_A_FLUSH)
    local output = harness.shell(("%s%s %s %s; true"):format(prefix, harness.luajit, script, harness.quote(path)))
    if prefix ~= "" then harness.contains(output, "holdall: io: ", "holdall: closed: ") end
    local found = files.verify(path)
    same({ found.count, found.torn > 0 }, { 10, true })
    local file = holdall.records(path, "a")
    file:add(11)
    file:close()
    same({ holdall.load(path), files.verify(path).torn }, { { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 }, 0 })
  end)
end

test("the_collector_flushes_a_writer_that_was_forgotten", function()
  local path = harness.temporary_path()
  harness.run_lua('require("holdall").records(arg[1], "w"):add "kept"', path)
  same(holdall.load(path), { "kept" })
end)

test("records_travel_to_workers_by_their_path", function()
  local file, pool, numbers = holdall.records(GOLDEN), holdall.pool { workers = 2 }, {}
  for i = 1, golden.COUNT do numbers[i] = i end
  for i, value in ipairs(pool:map(function(i) return file:get(i) end, numbers)) do golden.check(i, value) end
  pool:close()
  harness.at_most(#holdall.encode(file), 1000)
  harness.contains(holdall.audit(file).by_name[1].name, "v1.records")
  raises(function() holdall.decode(holdall.encode(file)) end, "holdall: untrusted: ")
end)

test("records_arrive_as_they_were_sent_or_not_at_all", function()
  local path = written { "a", "b" }
  local bytes = holdall.encode(holdall.records(path))
  local function arrive()
    for _ = 1, 2 do collectgarbage() end
    return holdall.decode(bytes, { trusted = true })
  end
  local writer = holdall.records(path, "a")
  writer:add "c"
  writer:close()
  equal(arrive():count(), 2)
  assert(os.rename(written { "x", "b" }, path))
  raises(arrive, "holdall: expired: ")
end)

test("the_example_streams_shuffled_images_in_little_memory", function()
  harness.skip_if_sanitized "measures memory"
  local output, code = harness.shell(harness.luajit .. " examples/labelled_images.lua 200 " .. harness.temporary_path())
  equal(code, 0, output)
  harness.at_most(tonumber(harness.contains(output, "0 wrong"):match "at most (%d+) MiB"), 64)
end)
