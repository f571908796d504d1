local ffi = require "ffi"
local files = require "holdall.files"
local harness = require "harness"
local holdall = require "holdall"

local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local MIB = 2 ^ 20

local function saved(value, options)
  local path = harness.temporary_path()
  holdall.save(path, value, options)
  return path
end

local function matrix() return holdall.totensor({ { 1, 2, 3 }, { 4, 5, 6 } }, "int32") end

local function with_byte_changed(path, offset)
  local bytes = harness.read_file(path)
  local changed = string.char(255 - bytes:byte(offset + 1))
  return harness.temporary_file(bytes:sub(1, offset) .. changed .. bytes:sub(offset + 2))
end

test("plain_values_come_back", function()
  for _, value in ipairs { false, 0.5, "", { 1, { name = "x" } } } do same(holdall.load(saved(value)), value) end
  equal(holdall.load(saved(nil), { mmap = true }), nil)
end)

test("views_of_one_storage_still_share_it", function()
  local whole = matrix()
  local loaded = holdall.load(saved { whole = whole, column = whole:select(2, 3) })
  same(loaded.whole:totable(), whole:totable())
  loaded.column:set(2, 60)
  equal(loaded.whole:get(2, 3), 60)
end)

test("only_reached_bytes_are_saved_unless_compaction_is_off", function()
  local column = holdall.tensor("float64", { 100, 100 }):select(2, 5)
  harness.at_most(#harness.read_file(saved(column)), 1000)
  equal(#holdall.load(saved(column, { compact = false })):storage(), 10000)
end)

test("mapped_tensors_are_aligned_and_read_only", function()
  local path = saved { holdall.totensor({ 7 }, "uint8"), holdall.tensor("float32", { 0 }), matrix() }
  local loaded = holdall.load(path, { mmap = true })
  same(loaded[3]:totable(), matrix():totable())
  for _, tensor in ipairs(loaded) do
    equal(tensor:storage():kind(), "mapped")
    equal(tonumber(ffi.cast("uintptr_t", tensor:data()) % 64), 0)
  end
  raises(function() loaded[1]:set(1, 0) end, "read-only")
end)

test("a_mapped_tensor_survives_a_save_of_itself_over_its_file", function()
  local path = saved(matrix())
  local mapped = holdall.load(path, { mmap = true })
  holdall.save(path, mapped[2])
  same(mapped:totable(), matrix():totable())
  same(holdall.load(path):totable(), { 4, 5, 6 })
end)

test("mapping_checks_the_graph_and_leaves_the_storages_to_verify", function()
  local path = saved { matrix() }
  same(files.verify(path), { format = "container", size = #harness.read_file(path), checksummed = true })
  local bad_element, bad_graph = with_byte_changed(path, 64), with_byte_changed(path, #harness.read_file(path) - 9)
  equal(holdall.load(bad_element, { mmap = true })[1]:get(1, 1), 254)
  raises(function() holdall.load(bad_element) end, "holdall: corrupt: " .. bad_element, "between byte 64 and 88")
  raises(function() files.verify(bad_element) end, "holdall: corrupt: " .. bad_element, "a storage")
  raises(function() holdall.load(bad_graph, { mmap = true }) end, "holdall: corrupt: ", "the index")
end)

test("verify_finds_a_malformed_graph_under_a_right_checksum", function()
  local path = harness.temporary_file "\xc9\0\0\0\12h\xdf\xd1\x1c\x06\x59\x4c\x92\x23\1\0\x91\xc1"
  raises(function() files.verify(path) end, "holdall: corrupt: " .. path .. ", in its graph: ", "an unknown type")
end)

test("a_file_is_data_only_unless_it_is_trusted", function()
  local base = 40
  local function add(n) return base + n end
  for _, path in ipairs { saved(add), harness.temporary_file(holdall.encode(add)) } do
    raises(function() holdall.load(path) end, "holdall: untrusted: " .. path .. ", in its graph: a function")
    raises(function() holdall.load(path, { mmap = true }) end, "holdall: untrusted: ")
    equal(holdall.load(path, { trusted = true })(2), 42)
    equal(files.verify(path).checksummed, true)
  end
end)

test("the_content_tells_the_format_whatever_the_name", function()
  local bytes = holdall.encode { matrix() }
  same(holdall.load(harness.temporary_file(bytes, ".npy"), { mmap = true })[1]:totable(), matrix():totable())
  equal(holdall.load(harness.temporary_file(harness.read_file(saved "ours"), ".t7")), "ours")
  local npy = harness.temporary_path ".npy"
  holdall.save(npy, matrix())
  local renamed = harness.temporary_file(harness.read_file(npy), ".holdall")
  same(holdall.load(renamed):totable(), matrix():totable())
  equal(files.inspect(renamed).format, "NumPy")
  equal(files.verify(renamed).checksummed, false)
end)

test("a_file_is_audited_without_a_copy_of_its_storages", function()
  local value = { holdall.tensor("uint8", { 3 }), holdall.tensor("float64", { MIB }) }
  local bytes = holdall.encode(value)
  for _, path in ipairs { saved(value), harness.temporary_file(bytes) } do
    local message = files.inspect(path).message
    equal(holdall.decode(message)[2]:storage():kind(), "mapped")
    message:release()
    equal(holdall.audit_file(path).bytes, #bytes)
    raises(function() files.verify(with_byte_changed(path, MIB)) end, "holdall: corrupt: ", "checksum")
  end
end)

test("a_file_that_is_not_whole_is_refused_by_name", function()
  for _, bytes in ipairs { harness.read_file(saved(matrix())), holdall.encode(matrix()) } do
    local cases = { [""] = "empty", [bytes:sub(1, 3)] = "cut short", [bytes:sub(1, -2)] = "cut short",
      [bytes .. bytes] = "trailing bytes" }
    for content, text in pairs(cases) do
      local path = harness.temporary_file(content)
      raises(function() holdall.load(path) end, "holdall: corrupt: " .. path, text)
      raises(function() holdall.load(path, { mmap = true }) end, "holdall: corrupt: " .. path, text)
    end
  end
end)

test("what_is_no_regular_file_is_an_io_error", function()
  local pipe, folder = harness.temporary_path(), harness.temporary_path()
  harness.shell(("mkfifo %s; mkdir %s"):format(harness.quote(pipe), harness.quote(folder)))
  for path, text in pairs { [pipe] = "a pipe", [folder] = "a directory", [folder .. "/no/file"] = "No such file" } do
    raises(function() holdall.load(path) end, "holdall: io: cannot read " .. path, text)
    raises(function() holdall.save(path, 1) end, "holdall: io: cannot write " .. path, text)
  end
  raises(function() holdall.save("", 1) end, "holdall: io: ", "No such file")
  raises(function() holdall.save(("x"):rep(5000), 1) end, "holdall: io: ", "too long")
end)

test("max_bytes_counts_storages_unless_they_are_mapped", function()
  local tensor, limit = holdall.tensor("uint8", { MIB }), { max_bytes = MIB / 2 }
  raises(function() saved(tensor, limit) end, "holdall: too_large: ")
  local path = saved(tensor)
  raises(function() holdall.load(path, limit) end, "holdall: too_large: ", "max_bytes")
  raises(function() holdall.load(harness.temporary_file(holdall.encode(tensor)), limit) end, "holdall: too_large: ")
  equal(holdall.load(path, { max_bytes = MIB / 2, mmap = true }):count(), MIB)
  equal(holdall.load(path, { max_bytes = 2 * MIB }):count(), MIB)
end)

test("the_options_of_the_codec_apply", function()
  local secret = {}
  local path = saved({ { secret } }, { replace = function(object) return object == secret and "hidden" or object end })
  same(holdall.load(path), { { "hidden" } })
  raises(function() holdall.load(path, { max_depth = 1 }) end, "max_depth")
end)

test("wrong_arguments_are_named", function()
  local path = harness.temporary_path()
  raises(function() holdall.save({}, path) end, "files_test.lua", "bad argument #1 to 'save' (string expected")
  raises(function() holdall.save(path) end, "bad argument #2 to 'save' (value expected)")
  raises(function() holdall.load(path .. "\0") end, "bad argument #1 to 'load'", "zero byte")
  raises(function() holdall.save(path, 1, { mmap = true }) end, "bad argument #3 to 'save' (unknown option 'mmap')")
  raises(function() holdall.save(path, 1, { metadata = {} }) end, "option 'metadata' does not apply to a holdall file")
  raises(function() holdall.load(path, { mmap = 1 }) end, "bad argument #2 to 'load'", "'mmap' must be a boolean")
end)

test("progress_rises_to_the_size_of_the_file", function()
  local path = harness.temporary_path()
  local works = {
    function(progress) holdall.save(path, holdall.tensor("uint8", { 9 * MIB }), { progress = progress }) end,
    function(progress) holdall.load(path, { progress = progress }) end,
    function(progress) files.verify(path, progress) end,
  }
  for _, work in ipairs(works) do
    local reports = { { done = 0 } }
    work(function(done, total) reports[#reports + 1] = { done = done, total = total } end)
    local size = files.inspect(path).size
    equal(#reports, 4)
    for i = 2, #reports do
      harness.at_most(reports[i - 1].done + 1, reports[i].done)
      equal(reports[i].total, size)
    end
    equal(reports[#reports].done, size)
  end
end)

test("an_error_in_progress_stops_the_work_and_leaves_nothing_open", function()
  local path, stop = saved(holdall.tensor("uint8", { 5 * MIB })), {}
  local options = { progress = function() error(stop) end }
  collectgarbage "stop"
  equal(select(2, pcall(holdall.load, path, options)), stop)
  equal(select(2, pcall(holdall.save, path, holdall.tensor("uint8", { 6 * MIB }), options)), stop)
  equal(select(2, pcall(holdall.save, path, "small", options)), stop)
  equal(holdall.load(path, { mmap = true }):count(), 5 * MIB)
  local open_files = harness.shell "ls -l /proc/$PPID/fd"
  collectgarbage "restart"
  harness.contains(open_files, " 1 -> ")
  equal(open_files:find(path:match "^(.*)/", 1, true), nil, open_files)
end)

test("a_tensor_may_be_released_while_it_is_saved", function()
  local tensor = holdall.tensor("uint8", { 5 * MIB }):fill(3)
  equal(holdall.load(saved(tensor, { progress = function() tensor:release() end })):get(5 * MIB), 3)
end)
