-- Workers with a Lua state each, on threads, in processes or on other machines, and the jobs that they run.
-- docs/threads.md is the reference.

local Ledger = require "holdall.pool.ledger"
local core = require "holdall.core"
local errors = require "holdall.errors"
local imap = require "holdall.pool.imap"
local map = require "holdall.pool.map"
local option_rules = require "holdall.option_rules"
local protocol = require "holdall.pool.protocol"
local start = require "holdall.pool.start"
local stream = require "holdall.pool.stream"
local wording = require "holdall.wording"

require "holdall.pool.future"

local native, ticket = core.pool, core.ticket

local METATABLE = native.metatable

local pool = {}

local Pool = {}

---@alias holdall.Pack fun(names: string[]?, ...: any): holdall.Message, integer

---A pool's environment.
---@class holdall.PoolState
---@field [1] holdall.Pack
---@field pool holdall.Pool
---@field workers integer
---@field queue? holdall.Queue on Redis, which has the workers

local MAX_WORKERS = 1024
local DEFAULT_MAX_BYTES = 64 * 2 ^ 20

local POOL_RULES = option_rules.join(option_rules.ENCODE, {
  workers = "number", init = "function", storages = { "share", "copy" }, backlog = "number", seed = "number",
  processes = "boolean", redis = "string", trusted = "boolean",
})
local IMAP_RULES = { ordered = "boolean", prefetch = "number" }
local CLOSE_RULES = { stop = "boolean" }

local CALL, ANY_WORKER = protocol.CALL, 0

---@param options table
---@param key string
---@param limit number
---@param position integer
---@param name string the public function
---@return integer?
local function whole_option(options, key, limit, position, name)
  local value = options[key]
  if value and not (value >= 1 and value <= limit and value == math.floor(value)) then
    local range = limit == math.huge and "of at least 1" or "from 1 to " .. limit
    errors.argument(position, name, "option '%s' must be a whole number %s", key, range)
  end
  return value
end

---@param self any
---@param name string
---@return holdall.PoolState
local function state_of(self, name)
  if getmetatable(self) ~= METATABLE then errors.argument(1, name, "pool expected; call it as pool:%s()", name) end
  return debug.getfenv(self)
end

---@param value any
---@return boolean
local function is_callable(value)
  return type(value) == "function" or rawget(debug.getmetatable(value) or {}, "__call") ~= nil
end

---@param self any
---@param fn any
---@param name string
---@return holdall.PoolState
local function check_job(self, fn, name)
  local state = state_of(self, name)
  if not is_callable(fn) then errors.check_type(fn, "function", 1, name) end
  if native.is_closed(self) then errors.raise("closed", "the pool was closed; make a new one") end
  return state
end

---Sends `fn(...)` to a worker. It waits only while the backlog is full.
---@param fn function
---@param ... any
---@return holdall.Future
function Pool:submit(fn, ...)
  if getmetatable(self) ~= METATABLE or type(fn) ~= "function" then check_job(self, fn, "submit") end
  return ticket.new_future(self, ANY_WORKER, CALL, select("#", ...), fn, ...)
end

---@param state holdall.PoolState
---@param name string the public function
---@return integer
local function numbered_workers(state, name)
  if not state.queue then return state.workers end
  errors.raise("incompatible", "pool:%s() cannot work on Redis, where workers come and go; use init for what each \z
    needs", name)
  return 0
end

---One worker of a pool.
---@class holdall.WorkerState
---@field pool holdall.Pool
---@field number integer
local Worker = {}

local WORKER_METATABLE = { __index = Worker, __tostring = function(self) return "worker " .. self.number end }

---As `pool:submit`, for this worker.
---@param fn function
---@param ... any
---@return holdall.Future
function Worker:submit(fn, ...)
  if getmetatable(self) ~= WORKER_METATABLE then
    errors.argument(1, "submit", "worker expected; call it as worker:submit()")
  end
  check_job(self.pool, fn, "submit")
  return ticket.new_future(self.pool, self.number, CALL, select("#", ...), fn, ...)
end

---@param number integer
---@return holdall.WorkerState
function Pool:worker(number)
  local workers = numbered_workers(state_of(self, "worker"), "worker")
  if not (type(number) == "number" and number >= 1 and number <= workers and number % 1 == 0) then
    errors.argument(1, "worker", "a whole number from 1 to %d expected", workers)
  end
  return setmetatable({ pool = self, number = number }, WORKER_METATABLE)
end

---Runs `fn(...)` once on every worker, and returns the list of first results. An error waits for the others too.
---@param fn function
---@param ... any
---@return any[]
function Pool:broadcast(fn, ...)
  local futures, results = {}, {}
  for number = 1, numbered_workers(check_job(self, fn, "broadcast"), "broadcast") do
    futures[number] = ticket.new_future(self, number, CALL, select("#", ...), fn, ...)
  end
  for _, future in ipairs(futures) do ticket.wait(future) end
  for number, future in ipairs(futures) do results[number] = future:wait() end
  return results
end

---A table that has keys and no first item is a dictionary, which would pass for an empty list. `n` is table.pack's.
---@param list table
---@param name string
local function check_list(list, name)
  if list[1] ~= nil or #list > 0 then return end
  local key = next(list)
  if key == "n" then key = next(list, key) end
  if key == nil then return end
  errors.argument(2, name, "list expected, got a table with the key '%s' and no item 1", tostring(key))
end

---Draws from an iterator as a `for` loop does.
---@param iterator function
---@param state any
---@param control any
---@return fun(): any
local function iterate(iterator, state, control)
  return function()
    control = iterator(state, control)
    return control
  end
end

---Returns the list of `fn(item)` for each item, or raises the first error that any of them raises.
---@param fn function
---@param list any[]
---@return any[]
function Pool:map(fn, list)
  local state = check_job(self, fn, "map")
  errors.check_type(list, "table", 2, "map")
  check_list(list, "map")
  return map(stream.new(state, fn), list)
end

---Iterates over the index and `fn(item)` of each item, working at most `prefetch` items ahead.
---@param fn function
---@param source any[]|fun(): any a list, or a function that gives the next item and nil at the end
---@param options? holdall.ImapOptions
---@param ... any if there are any, or `options` is a userdata, the source and these are what a `for` loop takes
---@return fun(): integer?, any
function Pool:imap(fn, source, options, ...)
  local state = check_job(self, fn, "imap")
  local draw
  if is_callable(source) and (type(options) == "userdata" or select("#", ...) > 0) then
    draw, options = iterate(source --[[@as function]], options, ...), nil
  elseif is_callable(source) then
    draw = function() return source() end
  elseif type(source) == "table" then
    check_list(source, "imap")
    draw = function(index) return source[index] end
  else
    errors.argument(2, "imap", "list or function expected, got %s", type(source))
  end
  options = errors.check_options(options, IMAP_RULES, 3, "imap")
  local prefetch = whole_option(options, "prefetch", math.huge, 3, "imap")
  return imap(stream.new(state, fn), draw, options.ordered ~= false, prefetch)
end

---A descriptor that is readable from when a job ends until `poll` is called. The pool owns it.
---@return integer
function Pool:fd()
  state_of(self, "fd")
  return native.fd(self)
end

---Clears the descriptor, and returns how many jobs have ended since the last call. It never waits.
---@return integer
function Pool:poll()
  state_of(self, "poll")
  return native.poll(self)
end

---Cancels the jobs that have not started, waits for the others, and ends the workers.
---@param options? holdall.CloseOptions
function Pool:close(options)
  state_of(self, "close")
  -- Any other argument is ignored, as `close` may serve as a callback.
  native.close(self, type(options) == "table" and errors.check_options(options, CLOSE_RULES, 1, "close").stop)
end

METATABLE.__index = Pool

---@param self holdall.Pool
---@return string
function METATABLE.__tostring(self)
  local state = state_of(self, "tostring")
  local queue = state.queue
  local workers = wording.count(queue and queue:count_workers() or state.workers, "worker")
  return ("pool (%s%s%s)"):format(workers, queue and " on " .. queue.shown or "",
    native.is_closed(self) and ", closed" or "")
end

---The options that jobs and results have in common.
---@param options holdall.PoolOptions
---@return table
local function encoding_of(options)
  local encoding = option_rules.pick(options, option_rules.ENCODE)
  encoding.replace, encoding.max_bytes = nil, nil
  return encoding
end

---@param options holdall.PoolOptions
---@param ledger holdall.Ledger
---@param max_bytes? number
---@return holdall.Pack
local function packer(options, ledger, max_bytes)
  local encoding = encoding_of(options)
  encoding.replace, encoding.max_bytes = options.replace, max_bytes
  local is_remote = options.redis ~= nil
  return core.packer(encoding, { copies_storages = options.storages == "copy" or is_remote, leaves_machine = is_remote,
    takes_snapshots = options.processes, is_pooled = true, owns_buffers = true, ledger = ledger })
end

---@param options? holdall.PoolOptions
---@return holdall.Pool
function pool.new(options)
  options = errors.check_options(options, POOL_RULES, 1, "pool")
  local workers = whole_option(options, "workers", MAX_WORKERS, 1, "pool") or math.min(core.processors(), MAX_WORKERS)
  local backlog = whole_option(options, "backlog", math.huge, 1, "pool")
  local queue, relay
  if options.redis then
    workers, queue, relay = 1, require("holdall.pool.redis.queue").new(options, MAX_WORKERS)
  elseif options.trusted == false then
    errors.argument(1, "pool", "option 'trusted' can be false only with 'redis'")
  end
  local self, ledger = native.new(workers, options.storages == "copy", options.compact ~= false, backlog, queue ~= nil,
    queue ~= nil and not options.trusted), Ledger.new()
  local state = { packer(options, ledger), pool = self, workers = workers, queue = queue }
  debug.setfenv(self, state)
  local ok, fault = pcall(start.all, self, workers, options, encoding_of(options), ledger, relay)
  if relay then relay:release() end
  if not ok then
    native.close(self)
    error(fault, 0)
  end
  state[1] = packer(options, ledger, options.max_bytes or DEFAULT_MAX_BYTES)
  return self
end

return pool
