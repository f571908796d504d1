local holdall = require "holdall"
local t = require "harness"

local TRUSTED = { trusted = true }

local function decode(handle) return holdall.decode(handle, TRUSTED) end

t.test("a_handle_is_a_short_printable_string_that_stays_the_same", function()
  for _, processes in ipairs { false, true } do
    local message = holdall.share(("x"):rep(1000), { processes = processes })
    assert(message:handle():match "^[%w@.]+$")
    t.at_most(#message:handle(), 80)
    t.equal(message:handle(), message:handle { once = false })
    t.equal(#decode(message:handle()), 1000)
  end
end)

t.test("another_thread_decodes_a_handle_many_times_without_a_copy", function()
  local data, pool = holdall.tensor("int32", { 2 }), holdall.pool { workers = 2 }
  local message = holdall.share(function(i) data[i] = i * 10 end)
  local handle = message:handle()
  pool:map(function(i) decode(handle)(i) end, { 1, 2 })
  t.same(data:totable(), { 10, 20 })
  message:release()
  pool:close()
end)

t.test("a_handle_expires_when_its_message_is_released_or_collected", function()
  for _, processes in ipairs { false, true } do
    local message = holdall.share(holdall.totensor { 5 }, { processes = processes })
    local handle = message:handle()
    local decoded = decode(handle)
    message:release()
    t.raises(function() decode(handle) end, "holdall: expired:")
    t.raises(function() message:handle() end, "holdall: expired:")
    t.equal(decoded[1], 5)

    handle = (function() return holdall.share(1, { processes = processes }):handle() end)()
    collectgarbage()
    t.raises(function() decode(handle) end, "holdall: expired:")
  end
end)

t.test("large_messages_that_are_dropped_go_without_collectgarbage", function()
  local text, messages, alive = ("x"):rep(2 ^ 22), setmetatable({}, { __mode = "v" }), 0
  collectgarbage()
  for i = 1, 20 do messages[i] = holdall.share(text) end
  for _ in pairs(messages) do alive = alive + 1 end
  t.at_most(alive, 10, "the number of messages that are left")
end)

t.test("a_stale_handle_never_opens_the_message_that_took_its_place", function()
  local random, live, stale = t.generator(1), {}, {}
  for i = 1, 2000 do
    local place = random(50)
    if live[place] then
      t.equal(decode(live[place].handle), live[place].value)
      live[place].message:release()
      stale[#stale + 1], live[place] = live[place].handle, nil
    else
      local message = holdall.share(i)
      live[place] = { message = message, handle = message:handle(), value = i }
    end
  end
  for _, handle in ipairs(stale) do t.raises(function() decode(handle) end, "holdall: expired:") end
end)

t.test("a_once_handle_keeps_its_message_until_its_first_decode", function()
  collectgarbage()
  local before = holdall.census().count
  local first, second = (function()
    local message = holdall.share(holdall.totensor { 5 })
    return message:handle { once = true }, message:handle { once = true }
  end)()
  collectgarbage()
  for _, handle in ipairs { first, second } do
    t.raises(function() holdall.decode(handle) end, "holdall: untrusted:")
    t.equal(decode(handle)[1], 5)
    t.raises(function() decode(handle) end, "holdall: expired:")
  end
  collectgarbage()
  t.equal(holdall.census().count, before)
end)

t.test("a_handle_needs_trust", function()
  local message = holdall.share(1)
  t.raises(function() holdall.decode(message:handle()) end, "holdall: untrusted:", "trusted = true")
end)

t.test("a_handle_that_is_cut_extended_or_altered_is_an_error", function()
  for _, processes in ipairs { false, true } do
    local message = holdall.share(1, { processes = processes })
    local handle = message:handle()
    local function refused(text) t.raises(function() decode(text) end, "holdall: ") end
    for _, suffix in ipairs { "0", ".", ".0", "\n", "\0", (".f"):rep(200) } do refused(handle .. suffix) end
    for at = 1, #handle do
      refused(handle:sub(1, at - 1))
      -- Another process number would lead to a process that is not this test's.
      for other in (at > handle:find(".", 1, true) and "01fF.-\255" or "F-\255"):gmatch "." do
        if other ~= handle:sub(at, at) then refused(handle:sub(1, at - 1) .. other .. handle:sub(at + 1)) end
      end
    end
    t.equal(decode(handle), 1)
  end
end)

t.test("wrong_options_are_named", function()
  local message = holdall.share(1, { processes = true })
  t.raises(function() message:handle { once = true } end, "option 'once' does not work between processes")
  t.raises(function() message:handle { once = 1 } end, "option 'once' must be a boolean")
  t.raises(function() message:handle { twice = true } end, "unknown option 'twice'")
  t.raises(function() message:handle(true) end, "table expected")
end)
