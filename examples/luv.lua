-- holdall with luv: closures on libuv's own threads, and a pool that wakes a uv loop.

local holdall = require "holdall"
local uv = require "luv"

-- 1. uv.new_work carries only numbers and strings. A handle is a string, and brings a closure and its tensors.

local squares = holdall.tensor("float64", { 2, 1000 })

local work = uv.new_work(function(path, cpath, handle)
  package.path, package.cpath = path, cpath
  return require "holdall".decode(handle, { trusted = true })()
end, function(row) print(("libuv's thread filled row %d, up to %d"):format(row, squares:get(row, 1000))) end)

for row = 1, 2 do
  local message = holdall.share(function()
    for i = 1, 1000 do squares:set(row, i, (row * i) ^ 2) end
    return row
  end)
  work:queue(package.path, package.cpath, message:handle { once = true })
end
uv.run()

-- 2. The pool's descriptor tells the loop when a job has ended, so nothing ever waits.

local pool = holdall.pool { workers = 2, backlog = math.huge }
local watcher, callbacks = uv.new_poll(pool:fd()), {}

for row = 1, 2 do
  local future = pool:submit(function()
    local sum = 0
    for i = 1, 1000 do sum = sum + squares:get(row, i) end
    return sum
  end)
  callbacks[future] = function(sum) print(("the pool summed row %d: %d"):format(row, sum)) end
end

watcher:start("r", function()
  pool:poll() -- first, so that a job that ends from here on wakes the loop again
  for future, callback in pairs(callbacks) do
    if future:ready() then
      callbacks[future] = nil
      callback(future:wait())
    end
  end
  if not next(callbacks) then watcher:close() end
end)
uv.run()
pool:close()
