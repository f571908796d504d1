-- Makes Torch7's `threads` package use holdall.
--
-- Its queues serialize under their lock, and end the process on any error there. So values are encoded before they
-- reach a queue and decoded after they have left it, and all that its serializer sees is a carrier: a torch.CharStorage
-- that holds a message, the ticket of the job, and for a result the thread that it comes from.

local classes = require "holdall.torch.classes"
local core = require "holdall.core"
local errors = require "holdall.errors"
local holdall = require "holdall"
local names = require "holdall.item_names"
local new_table = require "table.new"

local installer = {}

local SHARED_SERIALIZE = "threads.sharedserialize"

-- The serializers that a new queue gets in the place of those of `threads`, and what each does with storages.
local SERIALIZERS = { share = "holdall: share", copy = "holdall: copy" }
local STORAGES = { [SHARED_SERIALIZE] = "share", ["threads.serialize"] = "copy" }

-- Control jobs assign the worker's globals, `__threadid` is one, and programs set up others with `dofile`.
local GLOBALS = "receiver"

-- About what a thread's Lua state takes with Torch7 in it. Only the collector ends a pool that was dropped.
local THREAD_KIBIBYTES = 1024

local JOB_NAMES = names.numbered({ "count", "job" }, "argument")
local RESULT_NAMES = names.numbered({ "count", "status" }, "result")

local settings ---@type holdall.InstallOptions
local packers = {} ---@type table<string, { job: function, result: function }> by the serializer's name
local originals = {} ---@type table<string, any> what the installer has replaced
local unreported ---@type table? the results of the job that this worker has just run

-- Through a queue

---Empties the carrier, so that the queue's slot keeps nothing alive, and makes the queue return what it held.
---@param carrier userdata
---@return function|table
local function load_carrier(carrier)
  local message, ticket, thread = core.torch_open_carrier(carrier, true)
  if not message then return {} end
  return function() return message, ticket, thread end
end

---@param value userdata|table a carrier, or its empty list of arguments
---@return userdata
local function save_carrier(value) return type(value) == "table" and originals.nothing or value end

---@param queue userdata
---@param message any
---@param ticket integer 0 for a plain call
---@param thread integer 0 for anything but a result
local function send(queue, message, ticket, thread)
  local carrier = core.torch_carrier(message, ticket, thread)
  message:release()
  originals.queue_addjob(queue, carrier)
end

---A queue from before the installer has workers that speak the old serializer's format.
---@param method function
---@return any ...
local function as_before(method, ...)
  local stand_in = package.loaded[SHARED_SERIALIZE]
  package.loaded[SHARED_SERIALIZE] = originals.shared_serialize
  local function restore(...)
    originals.shared_serialize, package.loaded[SHARED_SERIALIZE] = package.loaded[SHARED_SERIALIZE], stand_in
    return ...
  end
  return restore(method(...))
end

-- Jobs and results

---@param status boolean
---@return boolean status, table results
local function gather(status, ...) return status, { n = select("#", ...), ... } end

---Decodes a message that holds a count, one value, and that many more. It lets go of the message in any case.
---@param message any
---@return boolean decoded, any list_or_failure
local function open(message)
  local decoded, list = pcall(core.decode, message)
  message:release()
  return decoded, list
end

---`threads` unpacks results without a count. In a table of just the right size, a nil does not hide those after it.
---@param list any[]
---@return any[]
local function results_in(list)
  local count = list[1]
  while count > 0 and type(list[count + 2]) == "nil" do count = count - 1 end
  return table.move(list, 3, count + 2, 1, new_table(count, 0))
end

---Sends what the worker's loop wants reported. A result that cannot be sent becomes the job's error.
---@param queue any
---@param status boolean
---@param results table
---@param ticket integer
---@param thread integer
local function report(queue, status, results, ticket, thread)
  local pack, count = packers[queue.serialize].result, results.n
  local packed, message = pcall(pack, RESULT_NAMES, count, status, unpack(results, 1, count))
  unreported = nil
  for index = 1, count do results[index] = nil end
  send(queue, packed and message or pack(nil, 1, false, tostring(message)), ticket, thread)
end

---A worker's loop reports with a closure over the very table of results that `dojob` gave it.
---@param callback function
---@return boolean
local function is_report(callback)
  if not unreported or type(callback) ~= "function" then return false end
  for index = 1, debug.getinfo(callback, "u").nups do
    if rawequal(select(2, debug.getupvalue(callback, index)), unreported) then return true end
  end
  return false
end

---@param queue any
---@return any message
local function pack_job(queue, callback, ...)
  local count = select("#", ...)
  return (packers[queue.serialize].job(JOB_NAMES, count, callback, ...))
end

---@param queue any
local function queue_addjob(queue, callback, ...)
  if not packers[queue.serialize] then return as_before(originals.queue_addjob, queue, callback, ...) end
  if is_report(callback) then return report(queue, callback()) end
  send(queue, pack_job(queue, callback, ...), 0, 0)
end

---@param queue any
---@return any ...
local function queue_dojob(queue)
  if not packers[queue.serialize] then return as_before(originals.queue_dojob, queue) end
  local message, ticket, thread = originals.queue_dojob(queue)
  local decoded, list = open(message)
  if ticket == 0 then
    if not decoded then error(list, 0) end
    return list[2](unpack(list, 3, list[1] + 2))
  elseif thread > 0 then
    if not decoded then return false, { list }, ticket, thread end
    return list[2], results_in(list), ticket, thread
  end
  local status, results
  if decoded then
    status, results = gather(xpcall(list[2], debug.traceback, unpack(list, 3, list[1] + 2)))
  else
    status, results = gather(false, list)
  end
  unreported = results
  return status, results, ticket
end

---Unlike the original, this books the job only once it is encoded, so that an error leaves the pool as it was.
---@param pool any
---@param worker integer?
---@param queue userdata
local function add_job(pool, worker, queue, callback, endcallback, ...)
  errors.check_type(callback, "function", worker and 2 or 1, "addjob")
  if endcallback ~= nil then errors.check_type(endcallback, "function", worker and 3 or 2, "addjob") end
  pool.errors = false
  while not pool:acceptsjob(worker) do pool:dojob() end
  local message, endcallbacks = pack_job(queue, callback, ...), pool.endcallbacks
  local ticket = #endcallbacks + 1
  endcallbacks[ticket], endcallbacks.n = endcallback or function() end, endcallbacks.n + 1
  send(queue, message, ticket, 0)
end

---@param pool any
local function pool_addjob(pool, ...)
  local is_specific = pool:specific()
  local queue = pool.threadqueue
  if is_specific then queue = pool.threadspecificqueues[(...) or false] end
  if not (queue and packers[queue.serialize]) then return originals.pool_addjob(pool, ...) end
  if is_specific then return add_job(pool, (...), queue, select(2, ...)) end
  return add_job(pool, nil, queue, ...)
end

-- Installing

-- For programs that call the serializer themselves.
local shared_serialize = {
  save = function(value)
    local message = holdall.share(value, { globals = GLOBALS, max_bytes = settings.max_bytes })
    local carrier = core.torch_carrier(message, 0, 0)
    message:release()
    return carrier
  end,
  load = function(carrier)
    local message = core.torch_open_carrier(carrier, false)
    if not message then errors.argument(1, "load", "a storage from `save` expected") end
    local decoded, value = open(message)
    return not decoded and error(value, 0) or value
  end,
}

---What a new thread runs first. It is one line, so that the thread's own lines keep their numbers.
---@return string
local function prelude()
  local options = ("{ max_bytes = tonumber %q, storages = %s }"):format(tostring(settings.max_bytes),
    settings.storages and ("%q"):format(settings.storages) or "nil")
  local code = ("package.path, package.cpath = %q, %q; require('holdall.torch').install %s; ")
    :format(package.path, package.cpath, options)
  return (code:gsub("\n", "n"))
end

---@param library table the C half of `threads`
local function replace_constructors(library)
  local Thread, Queue = getmetatable(library.Thread), getmetatable(library.Queue)
  local new_thread, new_queue = Thread.__new, Queue.__new
  function Thread.__new(code)
    ---@diagnostic disable-next-line: param-type-mismatch (LuaJIT has this option of Lua 5.2)
    if collectgarbage "isrunning" then collectgarbage("step", THREAD_KIBIBYTES) end
    return new_thread(type(code) == "string" and prelude() .. code or code)
  end
  function Queue.__new(...)
    local size, serializer = ...
    if not STORAGES[serializer] then return new_queue(...) end
    return new_queue(size, SERIALIZERS[settings.storages or STORAGES[serializer]])
  end
end

local function replace_parts()
  local torch = classes.require_torch()
  local found, threads = pcall(require, "threads")
  if not found then errors.raise("missing", "Torch7's threads package cannot be loaded; install it") end
  local Queue = require "threads.queue"
  originals = {
    pool_addjob = threads.Threads.addjob,
    queue_addjob = Queue.addjob,
    queue_dojob = Queue.dojob,
    shared_serialize = package.loaded[SHARED_SERIALIZE],
    nothing = torch.CharStorage(),
  }
  threads.Threads.addjob, Queue.addjob, Queue.dojob = pool_addjob, queue_addjob, queue_dojob
  replace_constructors(require "libthreads")
  package.loaded[SHARED_SERIALIZE] = shared_serialize
  for _, name in pairs(SERIALIZERS) do package.loaded[name] = { save = save_carrier, load = load_carrier } end
end

---@param options holdall.InstallOptions
function installer.install(options)
  if not settings then replace_parts() end
  settings = { max_bytes = options.max_bytes, storages = options.storages }
  for storages, name in pairs(SERIALIZERS) do
    local is_copy = storages == "copy"
    packers[name] = {
      job = core.packer({ globals = GLOBALS, max_bytes = options.max_bytes },
        { copies_storages = is_copy, narrows = true, owns_buffers = options.storages == "share" }),
      result = core.packer({ globals = GLOBALS }, { copies_storages = is_copy, narrows = true }),
    }
  end
end

return installer
