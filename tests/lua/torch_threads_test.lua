-- Torch7's `threads` package under the installer. Each test is a program, as installing cannot be undone.

local harness = require "harness"
local torch_harness = require "torch_harness"

local test, test_real = torch_harness.needing_or_doubling "threads", torch_harness.needing "threads"
local equal, contains = harness.equal, harness.contains

local function run(options, program)
  local start = "local threads = require 'threads'; require('holdall.torch').install(" .. options .. "); "
  return torch_harness.run(start .. program)
end

test("jobs_may_capture_modules_and_builtins_and_keep_their_nils", function()
  equal(run("", [[
    local ffi, floor = require "ffi", math.floor
    local pool, numbers = threads.Threads(2, function(number) scale = 10; return number end)
    scale = 1
    pool:addjob(function(...) return floor(2.5) * scale, nil, ffi.sizeof "int", select("#", ...) end, print, nil, nil)
    pool:terminate()
    print(#numbers)]]), "20\tnil\t4\t2\n2\n")
end)

test("each_serializer_keeps_its_meaning_unless_storages_says_otherwise", function()
  local program = [[
    for _, serializer in ipairs { "threads.serialize", "threads.sharedserialize" } do
      threads.Threads.serialization(serializer)
      local tensor, pool = torch.zeros(1), threads.Threads(1)
      pool:addjob(function() tensor:add(1) end)
      pool:terminate()
      io.write(tensor[1])
    end]]
  equal(run("", program), "01")
  equal(run("{ storages = 'share' }", program), "11")
end)

test("a_job_that_is_too_large_or_unsendable_raises_and_leaves_the_pool_usable", function()
  contains(run("{ max_bytes = 1e6 }", [[
    local ext_resource, task, pool = torch.zeros(1e6), newproxy(), threads.Threads(1)
    print(pcall(pool.addjob, pool, function() return ext_resource[1] end))
    print(pcall(pool.addjob, pool, print, nil, 1, { task = task }))
    print(pcall(threads.Threads, 1, function() return task end))
    print(pool:hasjob())
    pool:addjob(function() return "usable" end, print)
    pool:synchronize()]]),
    "false\tholdall: too_large:", "job -> upvalue ext_resource", "a userdata at argument 2.task",
    "job -> upvalue task", "\nfalse\nusable\n")
end)

test("a_result_or_job_that_cannot_cross_is_the_error_of_that_job", function()
  contains(run("", [[
    local pool = threads.Threads(1)
    pool:addjob(function() return 1, { task = newproxy() } end)
    print(pcall(pool.synchronize, pool))
    local marker = {}
    require("holdall").register("only here", marker)
    pool:addjob(function() return marker end)
    print(pcall(pool.synchronize, pool))
    pool:addjob(function() return require("holdall").register("only there", string.rep) or string.rep end)
    print(pcall(pool.synchronize, pool))
    pool:addjob(function() return "usable" end, print)
    pool:terminate()]]),
    "[thread 1 callback] holdall: unsendable: a userdata at result 2.task", "holdall: missing:", "only here",
    "only there", "usable\n")
end)

test("queues_keep_no_storage_alive", function()
  equal(run("{ storages = 'share' }", [[
    local tensor, pool = torch.zeros(10), threads.Threads(1)
    pool:addjob(function() return tensor end)
    pool:addjob(function() collectgarbage(); collectgarbage() end)
    pool:synchronize()
    print(require("torch_harness").references(tensor))]]), "1\n")
end)

test("workers_inherit_the_installer_and_the_search_path", function()
  contains(run("{ max_bytes = 1e5 }", [[
    package.path = package.path .. ";./a\nb/?.lua"
    local path, pool = package.path, threads.Threads(1)
    pool:addjob(function()
      local inner, floor, big = threads.Threads(1), math.floor, ("x"):rep(1e6)
      inner:addjob(function() return floor(1.5), package.path == path end, print)
      inner:terminate()
      inner = threads.Threads(1)
      return pcall(inner.addjob, inner, function() return big end)
    end, print)
    pool:terminate()]]), "1\ttrue\n", "false\tholdall: too_large:")
end)

test_real("a_pool_from_before_the_installer_goes_on_as_it_was", function()
  equal(torch_harness.run [[
    local threads, torch = require "threads", require "torch"
    threads.Threads.serialization "threads.sharedserialize"
    local tensor, pool = torch.zeros(1), threads.Threads(1)
    require("holdall.torch").install()
    pool:addjob(function() return tensor:add(1)[1] end, print)
    pool:terminate()
    local queue = require("threads.queue")(1, "threads.sharedserialize")
    queue:addjob(math.floor, 2.5)
    print(queue:dojob())]], "1\n2\n")
end)

test("queues_locks_and_the_serializer_work_when_used_directly", function()
  contains(run("", [[
    local serialize, tensor = require "threads.sharedserialize", torch.zeros(1)
    local storage = serialize.save { tensor, math.floor }
    for _ = 1, 2 do serialize.load(storage)[1]:add(1) end
    local queue = require("threads.queue")(2, "threads.sharedserialize")
    queue:addjob(function(n) return tensor:add(n)[1], "from a queue" end, 3)
    print(torch.type(storage), serialize.load(serialize.save(false)), queue:dojob())
    local mutex = threads.Mutex()
    print(pcall(queue.addjob, queue, print, mutex))
    mutex:free()]]), "torch.CharStorage\tfalse\t5\tfrom a queue\n", "a threads.Mutex at argument 1; send its id()")
end)

test_real("a_function_from_threads_safe_travels", function()
  harness.skip_if_sanitized "threads.safe leaks its mutex"
  equal(run("", [[
    local pool, safe = threads.Threads(2), threads.safe(function() return "safe" end)
    pool:addjob(safe, print)
    pool:terminate()]]), "safe\n")
end)

test_real("a_pool_that_is_left_open_ends_with_the_program", function()
  equal(run("", [[
    pool = threads.Threads(1)
    pool:addjob(function() return torch.ones(2) end, function(t) print(t:sum()) end)]]), "2\n")
end)

test_real("pools_that_are_dropped_do_not_pile_up", function()
  local most = run("", [[
    local made, ended, most = 0, 0, 0
    for _ = 1, 30 do
      local pool = threads.Threads(2)
      pool.witness, made = newproxy(true), made + 1
      getmetatable(pool.witness).__gc = function() ended = ended + 1 end
      most = math.max(most, made - ended)
    end
    print(most)]])
  harness.at_most(tonumber(most), 6, "the number of pools that were alive at once")
end)

harness.test("install_names_a_wrong_option", function()
  local bridge = require "holdall.torch"
  harness.raises(function() bridge.install { max_byte = 1 } end, "'install'", "unknown option 'max_byte'")
end)

test("of_a_jobs_environment_only_what_it_names_travels", function()
  equal(run("", [[
    local pool = threads.Threads(1, function() shared = "worker's" end)
    shared = "owner's"
    local environment = setmetatable({ wanted = 1, unrelated = { print, newproxy() } }, { __index = _G })
    package.loaded.framework = { environment = environment }
    pool:addjob(setfenv(function() return wanted, shared end, environment), print)
    pool:terminate()]]), "1\tworker's\n")
end)

torch_harness.needing("threads", "nn")("a_models_buffers_are_shared_only_if_the_program_chose_that", function()
  local program = [[
    threads.Threads.serialization "threads.sharedserialize"
    local model, pool = require("nn").Linear(1, 1), threads.Threads(1)
    model:forward(torch.ones(1)):zero()
    pool:addjob(function() model.output:fill(1) model.weight:fill(2) end)
    pool:terminate()
    io.write(model.output[1], model.weight[1][1])]]
  equal(run("", program), "12")
  equal(run("{ storages = 'share' }", program), "02")
end)
