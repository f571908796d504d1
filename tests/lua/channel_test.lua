local holdall = require "holdall"
local jobs = require "jobs"
local t = require "harness"

local function collect(channel)
  local list = {}
  for value in channel:values() do list[#list + 1] = value end
  return list
end

local function storages_left()
  jit.flush()
  collectgarbage()
  collectgarbage()
  return holdall.census().count
end

t.test("values_arrive_in_order_and_as_they_were_when_sent", function()
  local channel, record = holdall.channel(), { x = 1, name = "a", [2.5] = true }
  local sent = { 1, -0.5, 0 / 0, false, "", ("x"):rep(5000), {}, { 1, 2 }, { { deep = {} } }, { 1, x = 0 / 0 } }
  for _, value in ipairs(sent) do channel:send(value) end
  channel:send(record)
  record.x = 2
  t.same({ channel:count(), tostring(channel) }, { #sent + 1, "channel (11 values)" })
  for _, value in ipairs(sent) do t.same(channel:receive(), value) end
  t.same({ channel:try_receive(), channel:try_receive() }, { { x = 1, name = "a", [2.5] = true } })
end)

t.test("closures_arrive_and_storages_are_shared", function()
  local channel, data = holdall.channel(), holdall.tensor("int32", { 1 })
  channel:send(function(value) data[1] = value end)
  channel:receive()(7)
  t.equal(data[1], 7)
end)

t.test("a_full_or_empty_channel_times_out_and_a_closed_one_gives_what_it_has", function()
  local channel = holdall.channel { capacity = 2 }
  t.raises(function() channel:receive(0.01) end, "holdall: timeout:", "empty")
  channel:send(1)
  channel:send(2, 0)
  for _, seconds in ipairs { 0, 0.01 } do
    t.raises(function() channel:send(3, seconds) end, "holdall: timeout:", "full")
  end
  channel:close()
  channel:close()
  t.raises(function() channel:send(3) end, "holdall: closed:")
  t.same(collect(channel), { 1, 2 })
  t.raises(function() channel:receive() end, "holdall: closed:")
  t.same({ channel:try_receive(), tostring(channel) }, { nil, "channel (closed)" })
end)

t.test("wrong_arguments_are_errors", function()
  local channel = holdall.channel()
  t.raises(function() channel:send(nil) end, "bad argument #1 to 'send'", "nil")
  t.raises(function() channel:receive(-1) end, "bad argument #1 to 'receive'")
  t.raises(function() channel.send(1) end, "channel expected")
  t.raises(function() channel:send { log = io.tmpfile() } end, "holdall: unsendable:", "value.log")
  for _, capacity in ipairs { 0, 1.5, "1", 0 / 0 } do
    t.raises(function() holdall.channel { capacity = capacity } end, "option 'capacity'")
  end
  t.raises(function() holdall.wait_any {} end, "empty")
  t.raises(function() holdall.wait_any { channel, {} } end, "item 2 is a table")
  t.equal(channel:count(), 0)
end)

t.test("a_channel_travels_in_a_handle_and_is_refused_in_bytes", function()
  local channel = holdall.channel()
  local handle = holdall.share { [channel] = channel }:handle { once = true }
  t.equal(holdall.decode(handle, { trusted = true })[channel], channel)
  for _, refuse in ipairs {
    holdall.encode,
    function(value) holdall.save(t.temporary_path(), value) end,
    function(value) holdall.share(value, { processes = true }) end,
  } do
    t.raises(function() refuse { out = channel } end, "holdall: unsendable: a channel at value.out")
  end
  t.raises(function() channel:send { channel, io.tmpfile() } end, "a file handle at value[2]")
end)

t.test("channels_that_only_queues_hold_are_freed", function()
  local kept = holdall.channel();
  (function()
    local alone, one, other, held = holdall.channel(), holdall.channel(), holdall.channel(), holdall.channel()
    for from, to in pairs { [alone] = alone, [one] = other, [other] = one, [held] = held } do
      from:send { to, holdall.tensor("uint8", { 1 }) }
    end
    kept:send(held)
  end)()
  t.same({ storages_left(), holdall.census().storages[1].state }, { 1, "outside" })
  t.equal(kept:receive():count(), 1)
  t.equal(storages_left(), 0)
end)

t.test("a_long_chain_of_channels_is_freed", function()
  (function()
    local last = holdall.channel()
    last:send(holdall.tensor("uint8", { 1 }))
    for _ = 1, 2000 do
      local channel = holdall.channel()
      channel:send(last)
      last = channel
    end
  end)()
  t.equal(storages_left(), 0)
end)

for _, processes in ipairs { false, true } do
  local pool = holdall.pool { workers = 3, processes = processes }
  local function test(name, body) t.test(name .. (processes and " in processes" or " on threads"), body) end

  test("each_value_goes_to_exactly_one_of_many_receivers", function()
    local input, output, stages, seen = holdall.channel { capacity = 3 }, holdall.channel { capacity = 2 }, {}, {}
    for i = 1, 2 do
      stages[i] = pool:submit(function()
        for value in input:values() do output:send(value) end
      end)
    end
    pool:submit(function()
      for i = 1, 2000 do input:send(i) end
      input:close()
    end)
    for _ = 1, 2000 do seen[output:receive(60)] = true end
    for _, stage in ipairs(stages) do stage:wait(60) end
    t.same({ #seen, output:count() }, { 2000, 0 })
  end)

  test("a_channel_stays_one_in_jobs_results_and_channels", function()
    local requests = holdall.channel()
    local same, made = pool:submit(function(other)
      local own = holdall.channel { capacity = 1 }
      own:send { requests == other, other, holdall.tensor("int8", { 1 }):fill(3) }
      return requests, own
    end, requests):wait(60)
    t.equal(same, requests)
    t.raises(function() made:send(1, 0) end, "holdall: timeout:")
    local value = made:receive(0)
    t.same({ value[1], value[2], value[3]:fill(4)[1] }, { true, requests, 4 })
  end)

  test("a_class_sent_by_value_stays_one_class", function()
    local Point, there, back = {}, holdall.channel(), holdall.channel()
    Point.__index = Point
    function Point:double() return 2 * self.x end
    pool:submit(function()
      local first, second = there:receive(), there:receive()
      back:send { getmetatable(first) == getmetatable(second), second:double(), first }
    end)
    for x = 1, 2 do there:send(setmetatable({ x = x }, Point)) end
    local answer = back:receive(60)
    t.same({ answer[1], answer[2], getmetatable(answer[3]) == Point }, { true, 4, true })
  end)

  test("close_ends_the_waits_of_senders_and_receivers", function()
    local full, empty = holdall.channel { capacity = 1 }, holdall.channel()
    full:send(1)
    local futures = { pool:submit(function() full:send(2) end), pool:submit(function() empty:receive() end) }
    t.raises(function() holdall.wait_any(futures, 0.05) end, "holdall: timeout:")
    full:close()
    empty:close()
    for _, future in ipairs(futures) do t.raises(function() future:wait(60) end, "holdall: closed:") end
  end)

  test("wait_any_gives_the_first_that_is_ready", function()
    local gate, idle, news = holdall.channel(), holdall.channel(), holdall.channel()
    local future = pool:submit(function()
      news:send(holdall.wait_any { idle, gate })
      gate:receive()
      return gate:receive()
    end)
    t.raises(function() holdall.wait_any({ future, idle, news }, 0.01) end, "holdall: timeout:")
    gate:send(1)
    t.same({ holdall.wait_any({ future, idle, news }, 60), news:receive() }, { 3, 2 })
    gate:send "last"
    t.same({ holdall.wait_any({ idle, future }, 60), future:wait(0), holdall.wait_any { idle, future } },
      { 2, "last", 2 })
    idle:close()
    t.equal(holdall.wait_any { idle, future }, 1)
  end)

  test("the_descriptor_is_readable_while_there_is_a_value_or_it_is_closed", function()
    local channel, watching = holdall.channel(), holdall.channel()
    local future = pool:submit(function()
      local descriptor, false_alarms = channel:fd(), 0
      local function next_value(seconds) -- in a process, a change of another channel may also wake it
        while jobs.is_readable(descriptor, seconds) and false_alarms < 20 do
          local value = channel:try_receive()
          if value then return value end
          false_alarms = false_alarms + 1
        end
        return false
      end
      watching:send(next_value(0))
      return next_value(60), false_alarms < 20
    end)
    t.equal(watching:receive(60), false)
    channel:send "news"
    t.same({ future:wait(60) }, { "news", true })
    t.equal(jobs.is_readable(channel:fd(), 0), false)
    channel:close()
    t.equal(jobs.is_readable(channel:fd(), 0), true)
  end)

  test("an_idle_pool_keeps_no_channel", function()
    (function()
      local channel = holdall.channel()
      channel:send(holdall.tensor("uint8", { 1 }))
      t.equal(pool:submit(function() return channel:count() end):wait(60), 1)
    end)()
    jobs.eventually(function() return storages_left() == 0 end, "the channel's value is let go")
  end)

  pool:close { stop = true }
end
