-- Threads with a Lua state each, and the jobs that they run. docs/threads.md is the reference.

local Ledger = require "holdall.pool.ledger"
local core = require "holdall.core"
local errors = require "holdall.errors"
local imap = require "holdall.pool.imap"
local map = require "holdall.pool.map"
local modules = require "holdall.pool.modules"
local names = require "holdall.item_names"
local outcome = require "holdall.pool.outcome"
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
---@field closed? boolean

local MAX_WORKERS = 1024
local DEFAULT_MAX_BYTES = 64 * 2 ^ 20
local PREFETCH_PER_WORKER = 2

local POOL_RULES = {
  workers = "number",
  init = "function",
  max_bytes = "count",
  storages = { "share", "copy" },
  backlog = "number",
  globals = { "sender", "receiver" },
  code = { "sender", "receiver" },
  omit = "names",
  compact = "boolean",
  strip = "boolean",
  replace = "function",
}
local IMAP_RULES = { ordered = "boolean", prefetch = "number" }

local SETUP_NAMES = { "init" }
local JOB_NAMES = names.numbered({ "count", "job" }, "argument")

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
  if state.closed then errors.raise("closed", "the pool was closed; make a new one") end
  return state
end

---Sends `fn(...)` to a worker. It waits only while the backlog is full.
---@param fn function
---@param ... any
---@return holdall.Future
function Pool:submit(fn, ...)
  if getmetatable(self) ~= METATABLE or type(fn) ~= "function" then check_job(self, fn, "submit") end
  return ticket.new_future(self, JOB_NAMES, select("#", ...), fn, ...)
end

---Returns the list of `fn(item)` for each item, or raises the first error that any of them raises.
---@param fn function
---@param list any[]
---@return any[]
function Pool:map(fn, list)
  local state = check_job(self, fn, "map")
  errors.check_type(list, "table", 2, "map")
  return map(stream.new(self, state[1], fn), state.workers, list)
end

---Iterates over the index and `fn(item)` of each item, working at most `prefetch` items ahead.
---@param fn function
---@param source any[]|fun(): any a list, or a function that gives the next item and nil at the end
---@param options? holdall.ImapOptions
---@return fun(): integer?, any
function Pool:imap(fn, source, options)
  local state = check_job(self, fn, "imap")
  local draw
  if is_callable(source) then
    draw = function() return source() end
  elseif type(source) == "table" then
    draw = function(index) return source[index] end
  else
    errors.argument(2, "imap", "list or function expected, got %s", type(source))
  end
  options = errors.check_options(options, IMAP_RULES, 3, "imap")
  local prefetch = whole_option(options, "prefetch", math.huge, 3, "imap") or state.workers * PREFETCH_PER_WORKER
  return imap(stream.new(self, state[1], fn), draw, options.ordered ~= false, prefetch)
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
function Pool:close()
  state_of(self, "close").closed = true
  native.close(self)
end

METATABLE.__index = Pool

---@param self holdall.Pool
---@return string
function METATABLE.__tostring(self)
  local state = state_of(self, "tostring")
  return ("pool (%s%s)"):format(wording.count(state.workers, "worker"), state.closed and ", closed" or "")
end

---@param options holdall.PoolOptions
---@param ledger holdall.Ledger
---@param max_bytes? number
---@return holdall.Pack
local function packer(options, ledger, max_bytes)
  local encoding = { globals = options.globals, code = options.code, compact = options.compact, strip = options.strip }
  encoding.replace, encoding.omit, encoding.max_bytes = options.replace, options.omit, max_bytes
  return core.packer(encoding,
    { copies_storages = options.storages == "copy", is_pooled = true, owns_buffers = true, ledger = ledger })
end

---Torch7's default type of tensors, if it is loaded.
---@return string?
local function default_tensor_type()
  local torch = package.loaded.torch
  return type(torch) == "table" and rawget(torch, "getdefaulttensortype") and torch.getdefaulttensortype() or nil
end

---Starts the workers, and waits until each has run `init`.
---@param self holdall.Pool
---@param workers integer
---@param options holdall.PoolOptions
---@param ledger holdall.Ledger gains the globals that `init` set
local function start_workers(self, workers, options, ledger)
  local setup, pack = ticket.new(self), packer(options, ledger)
  local for_results = core.encode { globals = options.globals, code = options.code, omit = options.omit,
    compact = options.compact, strip = options.strip }
  modules.serve(self)
  for _ = 1, workers do
    local request = pack(SETUP_NAMES, options.init, options.storages, for_results, default_tensor_type())
    native.start_worker(self, setup, request, modules.path(), package.cpath)
  end
  for _ = 1, workers do
    local list = ticket.receive(setup)
    if not list[1] then error(outcome.error(list, "init"), 0) end
    for name in pairs(list[2]) do ledger.left_behind[name] = true end
  end
  native.poll(self) -- these were not the user's jobs
end

---@param options? holdall.PoolOptions
---@return holdall.Pool
function pool.new(options)
  options = errors.check_options(options, POOL_RULES, 1, "pool")
  local workers = whole_option(options, "workers", MAX_WORKERS, 1, "pool") or math.min(core.processors(), MAX_WORKERS)
  local self = native.new(workers, options.storages == "copy", whole_option(options, "backlog", math.huge, 1, "pool"))
  local ledger = Ledger.new()
  local ok, fault = pcall(start_workers, self, workers, options, ledger)
  if not ok then
    native.close(self)
    error(fault, 0)
  end
  local pack = packer(options, ledger, options.max_bytes or DEFAULT_MAX_BYTES)
  debug.setfenv(self, { pack, pool = self, workers = workers })
  return self
end

return pool
