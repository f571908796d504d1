-- The tests that run inside nginx, in a request. Nothing here would end if a wait held up the event loop: what it waits
-- for is done by a light thread of the same nginx worker.

local holdall = require "holdall"
local jobs = require "jobs"
local t = require "harness"

local inside = {}

local forked_pool = holdall.pool { workers = 1 }
local marks = holdall.tensor("int32", { 2 }, { shared = true })

local function later(action, ...)
  return ngx.thread.spawn(function(...)
    ngx.sleep(0.01)
    action(...)
  end, ...)
end

local function wait_for_gate(gate, result)
  jobs.wait_for(gate)
  return result
end

local function test_pool(kind)
  local pool = holdall.pool { workers = 2, backlog = 2, processes = kind == "processes" }

  local function run(...) return pool:submit(...):wait() end

  local function test(name, body)
    t.test(name .. "_on_" .. kind, function() body(holdall.tensor("bool", { 1 }, { shared = true })) end)
  end

  test("many_wait_at_once_for_futures_and_for_room_in_the_backlog", function(gate)
    local waiters = {}
    for i = 1, 20 do waiters[i] = ngx.thread.spawn(run, wait_for_gate, gate, i) end
    jobs.open(gate)
    for i = 1, 20 do t.same({ ngx.thread.wait(waiters[i]) }, { true, i }) end
  end)

  test("map_imap_broadcast_and_wait_any_give_way", function(gate)
    local function job(item) return wait_for_gate(gate, item) end
    for _, call in ipairs {
      function() return pool:map(job, { 7, 7, 7, 7, 7, 7, 7, 7, 7 })[9] end,
      function() return select(2, pool:imap(job, { 7, 8, 9, 10, 11, 12 }, { prefetch = 6 })()) end,
      function() return pool:broadcast(job, 7)[2] end,
      function() return 5 + holdall.wait_any { holdall.channel(), pool:submit(job) } end,
    } do
      gate[1] = false
      later(jobs.open, gate)
      t.equal(call(), 7)
      pool:broadcast(type, 1)
    end
  end)

  test("a_wait_ends_by_its_timeout_or_by_a_stop", function(gate)
    local future = pool:submit(wait_for_gate, gate)
    t.raises(function() future:wait(0.02) end, "holdall: timeout: the job has not ended after 0.02 s")
    t.raises(function() holdall.wait_any({ future }, 0.02) end, "holdall: timeout:", "after 0.02 s")
    later(future.stop, future)
    t.raises(function() future:wait() end, "holdall: cancelled:")
  end)

  test("two_wait_for_one_future_and_one_of_them_is_killed", function(gate)
    local future = pool:submit(wait_for_gate, gate, "done")
    local killed, kept = ngx.thread.spawn(future.wait, future), ngx.thread.spawn(future.wait, future)
    assert(ngx.thread.kill(killed))
    later(jobs.open, gate)
    t.same({ future:wait(), ngx.thread.wait(kept) }, { "done", true, "done" })
  end)

  test("a_job_has_nginxs_constants_and_an_error_that_names_the_rest", function()
    t.same({ run(function(null) return null == ngx.null, ngx.HTTP_NOT_FOUND end, ngx.null) }, { true, 404 })
    local now, md5, variables, cache = ngx.now, ngx.md5, ngx.var, ngx.shared.cache
    for name, job in pairs {
      ["ngx.say (tests/hosts/openresty/inside.lua:"] = function() ngx.say "text" end,
      ["ngx.now"] = function() now() end,
      ["ngx.md5"] = function() md5 "text" end,
      ["ngx.var.uri"] = function() return variables.uri end,
      ["ngx.ctx"] = function() return ngx.ctx end,
      ["ngx.shared.cache.get"] = function() cache:get "key" end,
    } do
      t.raises(function() run(job) end, "holdall: missing: " .. name, "belongs to nginx")
    end
  end)

  test("a_job_cannot_reach_nginx_through_its_ffi_modules", function()
    local split = require("ngx.re").split
    t.raises(function() run(function() split("a b", " ") end) end, "holdall: missing: ngx.re.split")
    t.raises(function()
      run(function() return require "resty.core" and require "resty.core.regex" and ngx.re.find("a", "a") end)
    end, "holdall: missing: ngx.re.find")
  end)

  test("a_job_has_the_prefix_and_a_phase_without_a_request", function()
    t.same({ run(function() return ngx.config.prefix(), ngx.get_phase() end) }, { ngx.config.prefix(), "init" })
  end)

  test("headers_travel_both_ways_and_ignore_case", function()
    ngx.header["X-Answer"] = "42"
    local agent, answer, returned = run(function(request, response)
      return request.User_Agent, response.x_answer, request
    end, ngx.req.get_headers(), (ngx.resp.get_headers()))
    t.same({ agent, answer, returned.User_Agent }, { ngx.var.http_user_agent, "42", ngx.var.http_user_agent })
  end)

  test("a_job_has_the_plain_functions_for_those_that_nginx_wraps", function()
    local wrap, yield, wait_any, load_module = coroutine.wrap, coroutine.yield, holdall.wait_any, require
    t.same({ run(function()
      local ready = holdall.channel()
      ready:close()
      return wrap(function() yield(1) end)(), coroutine.wrap(math.abs)(-2), wait_any { ready }, load_module "bit" == bit
    end) }, { 1, 2, 1, true })
  end)

  test("a_job_feeds_a_channel_to_its_end", function()
    local numbers, seen = holdall.channel { capacity = 2 }, {}
    pool:submit(function()
      for i = 1, 5 do numbers:send(i) end
      numbers:close()
    end)
    for number in numbers:values() do seen[#seen + 1] = number end
    t.same(seen, { 1, 2, 3, 4, 5 })
  end)

  test("close_gives_way_while_a_job_runs", function(gate)
    local started = holdall.channel()
    local future = pool:submit(function() return started:send(true) or wait_for_gate(gate, 1) end)
    started:receive()
    later(jobs.open, gate)
    pool:close()
    t.equal(future:wait(0), 1)
  end)
end

local function test_channels()
  t.test("a_channels_waits_give_way", function()
    local queue = holdall.channel { capacity = 1 }
    later(queue.send, queue, false)
    t.equal(queue:receive(), false)
    queue:send "first"
    later(queue.receive, queue)
    queue:send "second"
    t.raises(function() queue:send("third", 0.02) end, "holdall: timeout: the channel is still full after 0.02 s")
    t.equal(queue:receive(), "second")
    t.raises(function() queue:receive(0.02) end, "holdall: timeout: the channel is still empty after 0.02 s")
    later(queue.close, queue)
    t.raises(function() queue:receive() end, "holdall: closed:")
  end)

  t.test("wrong_arguments_are_still_refused", function()
    local queue = holdall.channel()
    t.raises(function() queue:receive(-1) end, "seconds must be a number")
    t.raises(function() queue:send(nil) end, "a channel cannot carry nil")
    t.raises(function() queue.receive() end, "channel expected")
    t.raises(function() holdall.wait_any {} end, "the list is empty")
  end)
end

local function test_places()
  local pool = holdall.pool { workers = 1 }

  t.test("a_wait_gives_way_in_a_timer_and_in_a_coroutine", function()
    local queue, answers = holdall.channel(), holdall.channel()
    assert(ngx.timer.at(0, function() answers:send(queue:receive() + 1) end))
    later(queue.send, queue, 1)
    t.equal(coroutine.wrap(function() return answers:receive() end)(), 2)
  end)

  t.test("a_wait_blocks_where_nothing_can_yield", function()
    local function wait() return pool:submit(function() return jobs.sleep(0.02) or "y" end):wait() end
    package.preload.waiting = wait
    t.same({ ("x"):gsub(".", wait), (require "waiting") }, { "y", "y" })
    t.equal(inside.from_init_worker, 6)
  end)

  t.test("a_pool_from_before_the_fork_says_so", function()
    t.raises(function() forked_pool:submit(type, 1) end, "holdall: closed:", "forked from; make a new one")
  end)

  t.test("a_shared_tensor_from_before_the_fork_is_that_of_every_worker_and_job", function()
    for _ = 1, 6000 do
      if marks[1] > 0 and marks[2] > 0 then break end
      ngx.sleep(0.01)
    end
    t.same(pool:submit(marks.totable, marks):wait(), { 1, 2 })
  end)

  inside.running = pool:submit(jobs.sleep, 100) -- nginx ends all the same
end

function inside.start_worker()
  inside.from_init_worker = holdall.pool { workers = 1 }:submit(function(number)
    marks[number] = number
    return jobs.sleep(0.02) or 6
  end, ngx.worker.id() + 1):wait()
end

function inside.run()
  test_pool "threads"
  test_pool "processes"
  test_channels()
  test_places()
  require("in_host").finish()
end

return inside
