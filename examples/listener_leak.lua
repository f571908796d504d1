-- Finds a listener leak from two snapshots. Each request subscribes to an event, and forgets to unsubscribe.
local holdall = require "holdall"

local bus = { listeners = { reload = {} } }
_G.bus = bus

local function subscribe(event, listener)
  bus.listeners[event][listener] = true
  return function() bus.listeners[event][listener] = nil end
end

local function serve(id, is_fixed)
  local request = { id = id, body = ("%08d"):format(id):rep(128) }
  local unsubscribe = subscribe("reload", function() print("reloading", request.id) end)
  if is_fixed then unsubscribe() end
end

local before = holdall.snapshot()
for id = 1, 2000 do serve(id) end
print(holdall.diff(before, holdall.snapshot()))

bus.listeners.reload = {}
serve(0, true) -- so that the set has room for a listener
print("\nOnce each request unsubscribes:")
print(holdall.leaks(function()
  for id = 1, 2000 do serve(id, true) end
end))
