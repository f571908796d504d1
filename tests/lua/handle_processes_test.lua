local holdall = require "holdall"
local t = require "harness"
local jobs = require "jobs"

local PROCESSES = { processes = true }

local PRELUDE = [[
local holdall, jobs = require "holdall", require "jobs"
local function decode(handle) return holdall.decode(handle, { trusted = true }) end
io.stdout:setvbuf "line"
]]

local function command(source, ...)
  return ("%s %s %s"):format(t.luajit, t.quote(t.temporary_file(PRELUDE .. source)), table.concat({ ... }, " "))
end

-- Runs source in another process, where `...` are the words given, and returns what it printed.
local function elsewhere(source, ...)
  local output, code = t.shell("timeout 120 " .. command(source, ...))
  t.equal(code, 0, output .. "exit code")
  return output
end

-- Starts a process that runs until `stop` kills it.
local function start(source, ...)
  local pipe = assert(io.popen("echo $$; exec " .. command(source .. "\njobs.sleep(120)", ...)))
  local process = pipe:read "*l"
  return pipe, function()
    os.execute("kill -9 " .. process)
    pipe:close()
  end
end

local function decode(handle) return holdall.decode(handle, { trusted = true }) end

local function shared_memory_in_use()
  collectgarbage()
  collectgarbage()
  local descriptors = t.shell("ls -l /proc/" .. t.read_file "/proc/self/stat":match "^%d+" .. "/fd")
  return (t.read_file "/proc/self/maps" .. descriptors):find("memfd:holdall", 1, true) ~= nil
end

t.test("a_closure_crosses_and_writes_are_seen_on_both_sides", function()
  local data = holdall.tensor("int32", { 2, 3 }, { shared = true })
  local row = data[2]
  local message = holdall.share(function(x)
    row[3] = data:get(1, 1) + x
  end, PROCESSES)
  data:set(1, 1, 40)
  elsewhere("decode(...)(2)", message:handle())
  t.equal(data:get(2, 3), 42)
  message:release()
end)

t.test("other_storages_arrive_as_read_only_snapshots_of_what_their_views_reach", function()
  local large = holdall.tensor("float64", { 1000, 100 }):fill(1)
  local shared = holdall.tensor("int8", { 9 }, { shared = true })
  local value = { large[5], shared:narrow(1, 4, 2):fill(3), large[5]:narrow(1, 2, 2), holdall.tensor("int8", { 0 }) }
  local message = holdall.share(value, PROCESSES)
  large:fill(2)
  t.contains(elsewhere([[
    local row, shared, part, empty = unpack(decode(...))
    print(row[100], row:storage():bytes(), part:data() == row:data() + 1,
      shared[2], shared:storage():bytes(), empty:count())
    print(pcall(row.fill, row, 0))]], message:handle()), "1\t800\ttrue\t3\t9\t0\n", "read-only")
  t.equal(decode(message:handle())[1][1], 2)
end)

t.test("max_bytes_counts_snapshots_and_not_shared_storages", function()
  local options = { processes = true, max_bytes = 1000 }
  local value = { mapped = holdall.tensor("uint8", { 50000 }, { shared = true }) }
  holdall.share(value, options):release()
  value.copied = holdall.tensor("uint8", { 5120 })
  local raised = t.raises(function() holdall.share(value, options) end,
    "holdall: too_large: 5.1 KiB to copy", "5.0 KiB at value.copied", "shared = true")
  t.equal(raised:find "mapped", nil)
end)

t.test("a_mapped_file_crosses_as_that_file_or_as_a_snapshot_once_it_is_gone", function()
  local SHOW = [[local data = decode(...) print(data[4096], io.open "/proc/self/maps":read "*a":match "%.holdall")]]
  for _, is_removed in ipairs { false, true } do
    local path = t.temporary_path ".holdall"
    holdall.save(path, holdall.tensor("int32", { 4096 }):fill(7))
    local data = holdall.load(path, { mmap = true })
    if is_removed then os.remove(path) end
    local message = holdall.share(data, PROCESSES)
    t.equal(elsewhere(SHOW, message:handle()), is_removed and "7\tnil\n" or "7\t.holdall\n")
    message:release()
  end
end)

t.test("a_received_storage_can_be_passed_on", function()
  local data = holdall.tensor("int32", { 1 }, { shared = true })
  local message = holdall.share(data, PROCESSES)
  elsewhere(([[
    local message = holdall.share(decode(...), { processes = true })
    os.execute(%q .. message:handle())
    message:release()]]):format(command "decode(...):fill(9)"), message:handle())
  t.equal(data[1], 9)
  message:release()
end)

t.test("a_released_or_local_handle_is_expired_elsewhere", function()
  local kept, released, here = holdall.share(1, PROCESSES), holdall.share(2, PROCESSES), holdall.share(3)
  local handle = released:handle()
  released:release()
  t.contains(elsewhere("print(pcall(decode, ...))", handle), "holdall: expired:")
  t.contains(elsewhere("print(pcall(decode, ...))", here:handle()), "holdall: expired:", "processes = true")
  t.equal(elsewhere("print(decode(...))", kept:handle()), "1\n")
  kept:release()
end)

t.test("an_altered_handle_never_opens_another_message", function()
  local messages = {}
  for i = 1, 20 do messages[i] = holdall.share(i, PROCESSES) end
  t.equal(elsewhere([[
    local handle = ...
    for at = handle:find(".", 1, true) + 1, #handle do
      for digit in ("0123456789abcdef"):gmatch "." do
        local altered = handle:sub(1, at - 1) .. digit .. handle:sub(at + 1)
        local ok, result = pcall(decode, altered)
        if ok or not result:find "^holdall: " then assert(altered == handle and result == 10, result) end
      end
    end
    print(decode(handle))]], messages[10]:handle()), "10\n")
  for _, message in ipairs(messages) do message:release() end
end)

t.test("a_pipe_or_a_file_at_the_handles_descriptor_is_an_error_and_never_blocks", function()
  local fifo, file = t.temporary_path(), t.temporary_file(("x"):rep(4096))
  t.shell("mkfifo " .. fifo)
  local pipe, stop = start([[
    local ffi = require "ffi"
    ffi.cdef "int open(const char *, int); int getpid(void);"
    local O_NONBLOCK = 2048
    for _, path in ipairs { ... } do
      local device, inode, size = io.popen("stat -c '%d %i %s' " .. path):read("*n", "*n", "*n")
      local descriptor = ffi.C.open(path, O_NONBLOCK)
      print(("holdall@%x.0.1.%x.%x.%x.%x.0.%x"):format(ffi.C.getpid(), descriptor, device, inode, size, size))
    end]], fifo, file)
  local ok, output = pcall(elsewhere, "for _, handle in ipairs { ... } do print(pcall(decode, handle)) end",
    pipe:read("*l", "*l"))
  stop()
  t.equal(select(2, assert(ok and output, output):gsub("holdall: expired:", "")), 2)
end)

t.test("a_376_megabyte_tensor_crosses_without_a_copy_and_outlives_its_killed_sender", function()
  t.skip_if_sanitized "measures memory"
  local pipe, stop = start [[
    local data = holdall.tensor("float64", { 60000, 784 }, { shared = true })
    data:set(60000, 784, 0.5)
    local message = holdall.share(data, { processes = true })
    print(message:handle(), jobs.peak_mebibytes())]]
  local handle, senders_peak = pipe:read "*l":match "(%S+)\t(%S+)"
  local peak = jobs.peak_mebibytes()
  local ok, data = pcall(decode, handle)
  stop()
  t.equal(assert(ok and data, data):get(60000, 784), 0.5)
  t.at_most(tonumber(senders_peak), 40, "the sender's peak")
  t.at_most(jobs.peak_mebibytes() - peak, 10, "the receiver's growth")
  t.raises(function() decode(handle) end, "holdall: expired:")
  t.equal(shared_memory_in_use(), true)
  data:release()
  t.equal(shared_memory_in_use(), false)
end)

t.test("a_killed_receiver_leaves_no_shared_memory_behind", function()
  local data = holdall.tensor("int32", { 2 ^ 20 }, { shared = true })
  local message = holdall.share(data, PROCESSES)
  local pipe, stop = start([[data = decode(...):fill(3) print "filled"]], message:handle())
  pipe:read "*l"
  stop()
  t.equal(data[2 ^ 20], 3)
  data:release()
  message:release()
  t.equal(shared_memory_in_use(), false)
end)

t.test("five_thousand_storages_cross_with_256_descriptors", function()
  local receiver = command [[
    local sum, kept = 0, {}
    for handle in io.lines() do
      for _, data in ipairs(decode(handle)) do sum, kept[#kept + 1] = sum + data[1], data end
    end
    print(#kept, sum)]]
  for _, shared in ipairs { true, false } do
    for _, per_message in ipairs { 5000, 1 } do
      t.equal(t.shell("ulimit -n 256; " .. command(([[
        local receiver, messages = io.popen(%q, "w"), {}
        for i = 1, 5000 / %d do
          local list = {}
          for j = 1, %d do list[j] = holdall.tensor("int32", { 16 }, { shared = %s }):fill(2) end
          messages[i] = holdall.share(list, { processes = true })
          receiver:write(messages[i]:handle(), "\n")
        end
        receiver:close()]]):format(receiver, per_message, per_message, shared))), "5000\t10000\n")
    end
  end
end)

t.test("exhausted_descriptors_are_an_error_on_either_side", function()
  local message = holdall.share(1, PROCESSES)
  local output = t.shell("ulimit -n 64; " .. command([[
    local files = {}
    repeat files[#files + 1] = io.open(arg[0]) or false until not files[#files]
    print(pcall(holdall.share, 1, { processes = true }))
    print(pcall(decode, ...))
    files[1]:close() files[2]:close()
    print(decode(...))]], message:handle()))
  assert(output:match "^false\tholdall: io: [^\n]*ulimit[^\n]*\nfalse\tholdall: io: [^\n]*ulimit[^\n]*\n1\n$", output)
  message:release()
end)

t.test("exhausted_memory_is_an_error", function()
  t.skip_if_sanitized "uses ulimit -v"
  t.contains(t.shell("ulimit -v 400000; " .. command [[
    print(pcall(holdall.share, holdall.tensor("uint8", { 2 ^ 28 }), { processes = true }))]]), "holdall: too_large:")
end)

t.test("the_end_of_a_forked_child_does_not_expire_its_parents_handle", function()
  t.equal(elsewhere(([[
    local ffi = require "ffi"
    ffi.cdef "int fork(void); int wait(int *);"
    local message = holdall.share(5, { processes = true })
    if ffi.C.fork() == 0 then return end
    ffi.C.wait(nil)
    os.execute(%q .. message:handle())]]):format(command "print(decode(...))")), "5\n")
end)
