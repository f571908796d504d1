-- What a pool's worker does with a job. pool_worker.c calls these functions with the decoded request, and each
-- returns the message of an outcome. Both are lists:
--
--           request                    outcome
--   start   init, options...           1, the set of the globals that init defined
--   call    count, fn, arguments...    count, results...
--   apply   count, items...            how many were done, the seconds that took, results...
--   any failure                        false, the error, the worker's number, a traceback, the index of the item
--
-- A request may have one more item, for worker_globals.lua.

setfenv(1, getfenv(require "holdall.lazy"))

require "holdall"
local core = require "holdall.core"
local modules = require "holdall.pool.modules"
local names = require "holdall.item_names"
local new_table = require "table.new"
local pairs_fault = require "holdall.pool.pairs_fault"
local worker_globals = require "holdall.pool.worker_globals"

-- A trace through this code would hold the job that it called, and with it the job's storages.
jit.off(true, true)

-- Jobs may change the globals.
local next, pcall, rawequal, select, tostring, type = next, pcall, rawequal, select, tostring, type
local traceback, unpack, xpcall, globals = debug.traceback, unpack, xpcall, _G
local now = core.now

local worker = {}

---What the owner has posted. pool_worker.c sets it.
---@type fun(): table?
worker.notice = nil

if pairs_fault.is_present() then pairs_fault.avoid() end
modules.follow(function() return worker.notice() end)

-- A batch that takes longer than this hands the rest of its items back, for all workers to share.
local BATCH_SECONDS = 0.004

local FAILURE_NAMES = { "outcome", "error" }
local RESULT_NAMES = names.numbered({ "count" }, "result")
local pack = core.packer(nil, {})
local worker_number = 0
local last_traceback ---@type string?

---@param raised any
---@return any
local function note_traceback(raised)
  local frames = traceback("", 2)
  last_traceback = frames:match "^\n(.*)\n\t%[C%]: in function 'xpcall'" or frames:sub(2)
  return raised
end

---@param raised any
---@param index? integer
---@return holdall.Message
function worker.fail(raised, index)
  local frames = last_traceback
  last_traceback = nil
  local ok, message = pcall(pack, FAILURE_NAMES, false, raised, worker_number, frames, index)
  if ok then return message end
  local _, shown = pcall(tostring, raised)
  local text = tostring(message) .. "\nthe job raised " .. (type(shown) == "string" and shown or type(raised))
  return (pack(nil, false, text, worker_number, frames, index))
end

---@param request table
---@param number integer
---@return holdall.Message
function worker.start(request, number)
  local init, storages, options, tensor_type = unpack(request, 1, 4)
  worker_number = number
  pack = core.packer(core.decode(options), { copies_storages = storages == "copy", is_pooled = true })
  if tensor_type and tensor_type ~= "torch.DoubleTensor" then require("torch").setdefaulttensortype(tensor_type) end
  worker_globals.install(request, request[5])
  worker_globals.keep()
  local before, defined = {}, {}
  for name, value in next, globals do before[name] = value end
  if init then
    local ok, raised = xpcall(init, note_traceback, number)
    if not ok then return worker.fail(raised) end
  end
  for name, value in next, globals do
    if type(name) == "string" and not rawequal(before[name], value) then defined[name] = true end
  end
  return (pack(nil, 1, defined))
end

---@param ok boolean
---@param ... any
---@return holdall.Message
local function conclude(ok, ...)
  if not ok then return worker.fail((...)) end
  return (pack(RESULT_NAMES, select("#", ...), ...))
end

---@param request table
---@param _ number
---@param has_tensors boolean
---@return holdall.Message
function worker.call(request, _, has_tensors)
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
---@param first integer
---@param fn function
---@return holdall.Message
local function apply(request, first, fn)
  local count, results = request[1], new_table(request[1], 0)
  local done, start, seconds = 0, now(), 0
  while done < count and seconds < BATCH_SECONDS do
    local ok, result = xpcall(fn, note_traceback, request[done + 2])
    if not ok then return worker.fail(result, first + done) end
    done, seconds = done + 1, now() - start
    results[done] = result
  end
  local ok, message = pcall(pack, nil, done, seconds, unpack(results, 1, done))
  return ok and message or refuse_results(results, done, first, message)
end

---@param request table
---@param first integer the index of the first item
---@param has_tensors boolean
---@param routine table a list of one function
---@return holdall.Message
function worker.apply(request, first, has_tensors, routine)
  worker_globals.install(request, request[request[1] + 2])
  worker_globals.install(routine, routine[2])
  local message = apply(request, first, routine[1])
  if has_tensors then
    worker_globals.release(request)
    worker_globals.release(routine)
  end
  return message
end

return worker
