-- What a pool's worker does with a job. job_loop.c calls these functions with the decoded request, and each returns the
-- message of an outcome; protocol.lua describes both.

setfenv(1, getfenv(require "holdall.lazy"))

require "holdall"
local core = require "holdall.core"
local modules = require "holdall.pool.modules"
local new_table = require "table.new"
local pairs_fault = require "holdall.pool.pairs_fault"
local protocol = require "holdall.pool.protocol"
local seeds = require "holdall.pool.seeds"
local worker_globals = require "holdall.pool.worker_globals"

-- A trace through this code would hold the job that it called, and with it the job's storages.
jit.off(true, true)

-- Jobs may change the globals.
local next, pcall, rawequal, select, tostring, type = next, pcall, rawequal, select, tostring, type
local traceback, unpack, xpcall, globals = debug.traceback, unpack, xpcall, _G
local find, now = string.find, core.now

local worker = {}

if pairs_fault.is_present() then pairs_fault.avoid() end

---Called first, with a function that reads what the owner has posted.
worker.open = modules.follow

-- A batch that takes longer than this hands the rest of its items back, for all workers to share.
local BATCH_SECONDS = 0.004

local pack = core.packer(nil, {})
local worker_number = 0
local seed ---@type number?
local last_traceback ---@type string?

---@param raised any
---@return any
local function note_traceback(raised)
  local frames = traceback("", 2)
  last_traceback = frames:match "^\n(.*)\n\t%[C%]: in function 'xpcall'" or frames:sub(2)
  return raised
end

---@param raised any
---@param item? integer
---@return holdall.Message
function worker.fail(raised, item)
  -- LuaJIT does not collect when memory runs out, so the job's garbage would fail every job after it.
  if type(raised) == "string" and find(raised, "not enough memory", 1, true) then pcall(collectgarbage) end
  pcall(worker.recover)
  local failure = { raised = raised, worker = worker_number, traceback = last_traceback, item = item }
  last_traceback = nil
  local ok, message = pcall(protocol.pack_failure, pack, failure)
  if ok then return message end
  local _, shown = pcall(tostring, raised)
  failure.raised = tostring(message) .. "\nthe job raised " .. (type(shown) == "string" and shown or type(raised))
  return protocol.pack_failure(pack, failure)
end

---After a stop or an error. `require` marks a module while it loads, and would refuse for good one that did not finish.
function worker.recover()
  local probe, loaded, mark = "(probe)", package.loaded, nil
  package.preload[probe] = function() mark = loaded[probe] end
  require(probe)
  package.preload[probe], loaded[probe] = nil, nil
  for name, module in next, loaded do
    if rawequal(module, mark) then loaded[name] = nil end
  end
end

---@param request table
---@param series number
---@param number integer
---@return holdall.Message
---@return boolean? is_ready
function worker.start(request, series, _, number)
  local init, settings = request[1], core.decode(request[2]) --[[@as holdall.WorkerSettings]]
  worker_number, seed = number, settings.seed
  pack = core.packer(settings.encoding, settings.packing)
  if seed then seeds.follow_torch() end
  seeds.start(seed, series)
  local tensor_type = settings.tensor_type
  if tensor_type and tensor_type ~= "torch.DoubleTensor" then require("torch").setdefaulttensortype(tensor_type) end
  worker_globals.install(request, request[3])
  worker_globals.keep()
  local before, defined = {}, {}
  for name, value in next, globals do before[name] = value end
  if init then
    local ok, raised = xpcall(init, note_traceback, worker_number)
    if not ok then return worker.fail(raised) end
  end
  for name, value in next, globals do
    if type(name) == "string" and not rawequal(before[name], value) then defined[name] = true end
  end
  worker_globals.reserve(defined)
  return pack(nil, 1, defined), true
end

---@param ok boolean
---@param ... any
---@return holdall.Message
local function conclude(ok, ...)
  if not ok then return worker.fail((...)) end
  return (pack(protocol.RESULTS, select("#", ...), ...))
end

---@param request table
---@param series number
---@param has_tensors boolean
---@return holdall.Message
function worker.call(request, series, has_tensors)
  if seed then seeds.start(seed, series) end
  local last = request[1] + 2
  if request[last + 1] then worker_globals.install(request, request[last + 1]) end
  local message = conclude(xpcall(request[2], note_traceback, unpack(request, 3, last)))
  if has_tensors and request.globals then worker_globals.release(request) end
  return message
end

---Names the result that cannot be sent, which is too slow to do for every batch.
---@param results any[]
---@param done integer
---@param first integer
---@param fault any what packing them together raised
---@return holdall.Message
local function refuse_results(results, done, first, fault)
  for i = 1, done do
    local ok, message = pcall(pack, { "result" }, results[i])
    if not ok then return worker.fail(message, first + i - 1) end
    message:release()
  end
  return worker.fail(fault)
end

---@param request table
---@param series number
---@param first integer
---@param fn function
---@return holdall.Message
local function apply(request, series, first, fn)
  local count, results = request[1], new_table(request[1], 0)
  local done, start, seconds = 0, now(), 0
  while done < count and seconds < BATCH_SECONDS do
    if seed then seeds.start(seed, series, first + done) end
    local ok, result = xpcall(fn, note_traceback, request[done + 2])
    if not ok then return worker.fail(result, first + done) end
    done, seconds = done + 1, now() - start
    results[done] = result
  end
  local ok, message = pcall(pack, nil, done, seconds, unpack(results, 1, done))
  return ok and message or refuse_results(results, done, first, message)
end

---@param request table
---@param series number
---@param has_tensors boolean
---@param first integer the index of the first item
---@param routine table a list of one function
---@return holdall.Message
function worker.apply(request, series, has_tensors, first, routine)
  worker_globals.install(request, request[request[1] + 2])
  worker_globals.install(routine, routine[2])
  local message = apply(request, series, first, routine[1])
  if has_tensors then
    worker_globals.release(request)
    worker_globals.release(routine)
  end
  return message
end

return worker
