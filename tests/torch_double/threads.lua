-- The double of `threads`: the fields of a pool that the installer uses, and a worker's way of reporting. It has no
-- serializer and no `addjob` of its own, so it works only under the installer.

local library = require "libthreads"
local th = require "torch_double.th"

local Threads, serialization = {}, "threads.serialize"
local threads = { Threads = Threads }

function threads.Mutex() return th.box(nil, "threads.Mutex") end

-- A worker serves its own queue until that is closed, and then the pool's.
function threads.work(number, results, ...)
  local function serve(queue)
    while true do
      local status, values, ticket = queue:dojob()
      results:addjob(function() return status, values, ticket, number end)
    end
  end
  for _, queue in ipairs { ... } do
    local _, reason = pcall(serve, queue)
    assert(reason == library.CLOSED, reason)
  end
end

function Threads.serialization(name) serialization = name end
function Threads:specific() return self.is_starting end
function Threads:hasjob() return self.endcallbacks.n > 0 end
function Threads:acceptsjob() return self.endcallbacks.n < #self.threadspecificqueues end

function Threads:dojob()
  local status, values, ticket, number = self.results:dojob()
  local finish = self.endcallbacks[ticket]
  self.endcallbacks[ticket], self.endcallbacks.n = nil, self.endcallbacks.n - 1
  if not status then error(("[thread %d callback] %s"):format(number, tostring(values[1])), 0) end
  finish(unpack(values))
end

function Threads:synchronize()
  while self:hasjob() do self:dojob() end
end

function Threads:terminate()
  self:synchronize()
  if #self.joins > 0 then self.threadqueue:close() end
  while #self.joins > 0 do table.remove(self.joins)() end
end

local function reopening(queue)
  return ("require('libthreads').open_queue(%q, %d, %d)"):format(queue.serialize, queue.reader, queue.writer)
end

local function new_pool(_, count, prepare)
  local function new_queue() return library.Queue(count, serialization) end
  local pool = setmetatable({
    threadqueue = new_queue(), results = new_queue(), threadspecificqueues = {}, endcallbacks = { n = 0 },
    joins = {}, is_starting = true, finalizer = newproxy(true),
  }, { __index = Threads })
  getmetatable(pool.finalizer).__gc = function() pool:terminate() end
  for number = 1, count do
    pool.threadspecificqueues[number] = new_queue()
    pool.joins[number] = library.Thread(("require('threads').work(%d, %s, %s, %s)"):format(number,
      reopening(pool.results), reopening(pool.threadspecificqueues[number]), reopening(pool.threadqueue)))
  end
  local prepared = {}
  local succeeded, failure = pcall(function()
    for number = 1, prepare and count or 0 do
      pool:addjob(number, prepare, function(...) prepared[number] = { ... } end, number)
    end
    pool:synchronize()
  end)
  for _, queue in ipairs(pool.threadspecificqueues) do queue:close() end
  pool.is_starting = false
  if not succeeded then error(failure, 0) end
  return pool, prepared
end

setmetatable(Threads, { __call = new_pool })

return threads
