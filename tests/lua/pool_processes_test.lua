local ffi = require "ffi"
local holdall = require "holdall"
local jobs = require "jobs"
local t = require "harness"

local SIGKILL, SHARED = 9, { shared = true }

local function new_pool(options)
  options.processes, options.workers = true, options.workers or 1
  return holdall.pool(options)
end

local function crash() jobs.kill(jobs.process_id(), SIGKILL) end

local function has_ended(process)
  return not t.shell("ps -o stat= -p " .. process):find "^%s*[^Z%s]"
end

t.test("jobs_maps_errors_and_modules_work_as_on_threads", function()
  local pool, offset, list = new_pool { workers = 2 }, 10, {}
  for i = 1, 3000 do list[i] = i end
  assert(pool:submit(jobs.process_id):wait(60) ~= jobs.process_id())
  t.same({ pool:submit(function(...) return offset, ... end, nil, { "x" }):wait(60) }, { 10, nil, { "x" } })
  t.equal(pool:map(function(i) return i + offset end, list)[3000], 3010)
  t.equal(#pool:submit(string.upper, ("x"):rep(2 ^ 22)):wait(60), 2 ^ 22)
  t.raises(function() pool:map(function(i) assert(i ~= 7, "boom") end, list) end, "boom", "in item 7, on worker")
  package.preload.made_up = function() return { answer = 42 } end
  local made_up = require "made_up"
  t.equal(pool:submit(function() return made_up.answer end):wait(60), 42)
  pool:close()
  t.raises(function() new_pool { init = function() error "no start" end } end, "no start", "in init")
  t.raises(function() new_pool { init = crash } end, "holdall: crashed:", "in init")
end)

t.test("shared_storages_and_files_are_mapped_and_others_are_snapshots", function()
  local pool, path = new_pool { max_bytes = 2 ^ 16 }, t.temporary_path()
  holdall.save(path, holdall.tensor("int32", { 2 ^ 16 }):fill(3))
  local shared, private = holdall.tensor("int32", { 2 ^ 20 }, SHARED), holdall.tensor("int32", { 4 }):fill(1)
  local mapped, gate = holdall.load(path, { mmap = true }), holdall.channel()
  pool:submit(function() gate:receive() end)
  local future = pool:submit(function()
    shared[2] = mapped[1] + private[1]
    local made = holdall.tensor("int32", { 1 }, SHARED):fill(5)
    return pcall(private.fill, private, 0), private, shared, made
  end)
  private:fill(2)
  gate:send(true)
  local is_writable, copy, same, made = future:wait(60)
  same[1] = 9
  t.same({ is_writable, copy[1], copy:fill(6)[1], shared[1], shared[2], made[1] }, { false, 1, 6, 9, 4, 5 })
  t.raises(function() pool:submit(type, holdall.tensor("uint8", { 2 ^ 17 })) end, "too_large:", "shared = true")
  pool:close()
  t.equal(made:fill(8)[1], 8)
end)

t.test("shared_memory_that_comes_again_and_again_costs_no_collection_each_time", function()
  local pool, tensors, shared = new_pool {}, holdall.channel(), holdall.tensor("uint8", { 2 ^ 26 }, SHARED)
  for _ = 1, 100 do tensors:send(shared) end
  tensors:close()
  local cycles = pool:submit(function()
    local count, witness = 0, setmetatable({ {} }, { __mode = "v" })
    for _ in tensors:values() do
      if not witness[1] then count, witness[1] = count + 1, {} end
    end
    return count
  end):wait(60)
  assert(cycles < 10, cycles .. " cycles")
  pool:close()
end)

t.test("with_copied_storages_a_job_may_write_to_its_own", function()
  local pool, data = new_pool { storages = "copy" }, holdall.tensor("int32", { 1 }, SHARED)
  t.same({ pool:map(function(value) return data:fill(value)[1] end, { 4 })[1], data[1] }, { 4, 0 })
  pool:close()
end)

t.test("a_crash_is_that_jobs_error_and_init_runs_again", function()
  local starts = holdall.tensor("int32", { 1 }, SHARED)
  local pool = new_pool { init = function() starts[1] = starts[1] + 1 end }
  local futures = { pool:submit(crash), pool:submit(jobs.exit, 3), pool:submit(math.abs, -1) }
  t.raises(function() futures[1]:wait(60) end, "holdall: crashed:", "worker 1 was killed by signal 9")
  t.raises(function() futures[2]:wait(60) end, "holdall: crashed:", "exited with status 3")
  t.same({ futures[3]:wait(60), starts[1] }, { 1, 3 })
  t.raises(function() pool:map(function(i) return i == 2 and crash() end, { 1, 2, 3 }) end, "crashed:", "in item 2")
  pool:close()
end)

t.test("a_replacement_gets_the_function_of_a_stream_and_a_death_in_idleness_fails_no_job", function()
  local pool = new_pool {}
  local results = pool:imap(function() return jobs.process_id() end, function() return true end, { prefetch = 1 })
  local first = pool:submit(jobs.process_id):wait(60) -- after the first item
  jobs.kill(first, SIGKILL)
  jobs.eventually(function() return has_ended(first) end, "the worker ends")
  t.equal(select(2, results()), first)
  assert(select(2, results()) ~= first)
  pool:close()
end)

t.test("an_init_that_fails_in_a_replacement_fails_the_job_and_is_tried_again", function()
  local is_broken = holdall.tensor("bool", { 1 }, SHARED)
  local pool = new_pool { init = function() assert(not is_broken[1], "no database") end }
  is_broken[1] = true
  pool:submit(crash)
  t.raises(function() pool:submit(type, 1):wait(60) end, "no database")
  is_broken[1] = false
  t.equal(pool:submit(type, 1):wait(60), "number")
  pool:close()
end)

t.test("stop_ends_a_compiled_loop_and_the_programs_that_the_job_started", function()
  local pool, started = new_pool {}, holdall.channel()
  local future = pool:submit(function()
    started:send(assert(io.popen "echo $$; exec sleep 100"):read "*n")
    while true do end
  end)
  local program = started:receive(60)
  future:stop()
  t.raises(function() future:wait(60) end, "holdall: cancelled:")
  jobs.eventually(function() return has_ended(program) end, "the program ends")
  pool:close()
end)

t.test("every_job_ends_once_while_workers_are_killed_at_random", function()
  local random, runs, births = t.generator(17), holdall.tensor("int32", { 600 }, SHARED), holdall.channel()
  local pool = new_pool { workers = 3, init = function() births:send(jobs.process_id()) end }
  local futures, crashes, kills = {}, 0, 0
  pool:fd()
  for i = 1, 600 do
    futures[i] = pool:submit(function()
      runs[i] = runs[i] + 1
      jobs.sleep(0.001)
      return i, holdall.tensor("int32", { 1 }):fill(i), births
    end)
  end
  for i = 1, 600 do
    local victim = random(25) == 1 and births:try_receive()
    if victim then jobs.kill(victim, SIGKILL) kills = kills + 1 end
    local ok, result, tensor = pcall(futures[i].wait, futures[i], 60)
    if ok then t.same({ result, tensor[1], runs[i] }, { i, i, 1 }) else t.contains(result, "holdall: crashed:") end
    crashes = crashes + (ok and 0 or 1)
  end
  t.equal(pool:poll(), 600)
  pool:close()
  for i = 1, 600 do t.at_most(runs[i], 1, "the number of runs") end
  t.at_most(crashes, kills, "the number of crashes")
  assert(kills > 0)
end)

-- Shared memory has no name, so it goes with the last process that has it.
t.test("no_worker_outlives_an_owner_that_is_killed", function()
  local owner = t.temporary_file [[
    local holdall, jobs = require "holdall", require "jobs"
    local pool, started = holdall.pool { workers = 2, processes = true }, holdall.channel()
    local data = holdall.tensor("uint8", { 2 ^ 21 }, { shared = true })
    print("workers", unpack(pool:broadcast(jobs.process_id)))
    io.stdout:flush()
    pool:submit(function() started:send(data) while true do end end)
    started:receive()
    jobs.kill(jobs.process_id(), 9)]]
  local output = t.shell(("timeout 120 %s %s; true"):format(t.luajit, owner))
  for _, worker in ipairs { assert(output:match "workers\t(%d+)\t(%d+)") } do
    jobs.eventually(function() return has_ended(worker) end, "the worker ends")
  end
end)

t.test("close_leaves_no_process_and_no_descriptor", function()
  ffi.cdef "int socket(int, int, int); int close(int);"
  local function lowest_free()
    local AF_UNIX, SOCK_STREAM = 1, 1
    local descriptor = ffi.C.socket(AF_UNIX, SOCK_STREAM, 0)
    ffi.C.close(descriptor)
    return descriptor
  end
  collectgarbage()
  collectgarbage()
  local before, pool = lowest_free(), new_pool {}
  pcall(pool.broadcast, pool, crash)
  local worker = pool:submit(jobs.process_id):wait(60)
  pool:close()
  t.equal(jobs.kill(worker, 0), false)
  t.at_most(lowest_free(), before, "the lowest free descriptor")
end)

t.test("more_large_storages_cross_than_there_are_descriptors", function()
  t.equal(t.shell(("ulimit -n 64; timeout 120 %s %s 100"):format(t.luajit, "tests/many_storages.lua")), "100\n")
end)

t.test("an_owner_keeps_more_of_its_workers_storages_than_there_are_descriptors", function()
  for _, arguments in ipairs { "results 8", "results 1048577", "channel 1048577" } do
    t.equal(t.shell(("ulimit -n 64; timeout 120 %s %s %s"):format(t.luajit, t.temporary_file [[
      local holdall = require "holdall"
      local pool, batches, kept = holdall.pool { workers = 1, processes = true }, holdall.channel { capacity = 1 }, {}
      local way, size = ...
      local function batch()
        collectgarbage()
        return holdall.tensor("uint8", { tonumber(size) }, { shared = true })
      end
      if way == "channel" then pool:submit(function() for _ = 1, 70 do batches:send(batch()) end end) end
      for i = 1, 70 do kept[i] = way == "channel" and batches:receive(60) or pool:submit(batch):wait(60) end
      pool:close()
      io.write(#kept)]], arguments)), "70")
  end
end)

t.test("a_worker_process_can_have_pools_of_its_own_on_the_same_channel", function()
  local pool, channel = new_pool {}, holdall.channel()
  local future = pool:submit(function()
    for _, processes in ipairs { false, true } do
      local inner = holdall.pool { workers = 1, processes = processes }
      inner:submit(function() channel:send(channel:receive() + 1) end):wait()
      inner:close()
    end
  end)
  channel:send(1)
  future:wait(60)
  t.equal(channel:receive(0), 3)
  pool:close()
end)
