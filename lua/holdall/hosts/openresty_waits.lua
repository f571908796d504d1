-- Makes a request or a timer that waits give way to the event loop. nginx lets Lua watch no descriptor but its own
-- sockets', so a wait looks, sleeps and looks again.

local core = require "holdall.core"

local waits = {}

-- A sleep is a part of the time that has passed, within these limits. nginx's timers count milliseconds.
local SLEEP_PART, LEAST_SLEEP, MOST_SLEEP = 1 / 16, 0.001, 0.02

local PHASES_THAT_YIELD = { access = true, content = true, preread = true, rewrite = true, server_rewrite = true,
  ssl_cert = true, ssl_client_hello = true, ssl_session_fetch = true, timer = true }

local get_phase, sleep

---@param seconds any
---@return boolean false also for a wrong argument, which the plain function is left to refuse
local function may_sleep(seconds)
  if seconds ~= nil and not (type(seconds) == "number" and seconds > 0) then return false end
  local has_phase, phase = pcall(get_phase)
  return has_phase and PHASES_THAT_YIELD[phase] ~= nil and core.is_yieldable()
end

---Returns once `is_ready(subject)` holds, or the time is up.
---@param seconds number?
---@param is_ready fun(subject: any): any
---@param subject any
local function sleep_until(seconds, is_ready, subject)
  local start = core.now()
  while not is_ready(subject) do
    local waited = core.now() - start
    local left = (seconds or math.huge) - waited
    if left <= 0 then return end
    sleep(math.max(math.min(waited * SLEEP_PART, MOST_SLEEP, left), LEAST_SLEEP))
  end
end

---@param fault any
---@return boolean
local function is_timeout(fault) return type(fault) == "string" and fault:find "^holdall: timeout:" ~= nil end

---Repeats a call that is given no time, for as long as it raises `timeout`, and returns its result.
---@param seconds number?
---@param attempt fun(): any
---@param is_worthwhile? fun(): boolean whether to try again now
---@return any
local function retry(seconds, attempt, is_worthwhile)
  local ok, result
  sleep_until(seconds, function()
    if ok == nil or not is_worthwhile or is_worthwhile() then ok, result = pcall(attempt) end
    return ok or not is_timeout(result)
  end)
  if ok then return result end
  error(is_timeout(result) and seconds and result:gsub("after 0 s", ("after %g s"):format(seconds)) or result, 0)
end

local function adapt_tickets()
  local ticket, pools = core.ticket, setmetatable({}, { __mode = "k" })
  local wait, new, new_future, submit = ticket.wait, ticket.new, ticket.new_future, ticket.submit
  local function has_ended(self) return wait(self, 0) end
  for _, name in ipairs { "wait", "receive", "outcome" } do
    local plain = ticket[name]
    ticket[name] = function(self, seconds)
      if not may_sleep(seconds) then return plain(self, seconds) end
      sleep_until(seconds, has_ended, self)
      return plain(self, 0)
    end
  end

  local function wait_for_room(pool)
    if not core.pool.has_room(pool) and may_sleep() then sleep_until(nil, core.pool.has_room, pool) end
  end
  function ticket.new_future(pool, ...)
    wait_for_room(pool)
    return new_future(pool, ...)
  end
  function ticket.new(pool, routine)
    local made = new(pool, routine)
    pools[made] = pool
    return made
  end
  function ticket.submit(self, ...)
    wait_for_room(pools[self])
    return submit(self, ...)
  end

  local close = core.pool.close --[[@as function]]
  function core.pool.close(pool, stops)
    if not may_sleep() then return close(pool, stops) end
    sleep_until(nil, function() return not close(pool, stops, true) end)
  end
end

local function adapt_channels()
  local methods, wait_any = debug.getregistry()["holdall.channel"].__index, core.wait_any
  local send, receive, values = methods.send, methods.receive, methods.values
  function core.wait_any(list, seconds)
    if not may_sleep(seconds) then return wait_any(list, seconds) end
    return retry(seconds, function() return (wait_any(list, 0)) end)
  end
  function methods.receive(self, seconds)
    if not may_sleep(seconds) then return receive(self, seconds) end
    return retry(seconds, function() return (receive(self, 0)) end)
  end
  function methods.send(self, value, seconds)
    if not may_sleep(seconds) then return send(self, value, seconds) end
    -- Each attempt encodes the value, so it waits for room first.
    retry(seconds, function() send(self, value, 0) end, function() return core.channel_has_room(self) end)
  end
  function methods.values(self)
    values(self) -- checks the argument
    return function()
      local ok, value = pcall(methods.receive, self)
      if ok then return value end
      if not tostring(value):find "^holdall: closed: the channel was closed" then error(value, 0) end
    end
  end
end

---@param ngx table
function waits.adapt(ngx)
  get_phase, sleep = ngx.get_phase, ngx.sleep
  adapt_tickets()
  adapt_channels()
end

return waits
