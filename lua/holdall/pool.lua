-- Threads with a Lua state each, and the jobs that they run. docs/threads.md is the reference.

local core = require "holdall.core"
local errors = require "holdall.errors"
local future = require "holdall.pool.future"
local imap = require "holdall.pool.imap"
local map = require "holdall.pool.map"
local names = require "holdall.pool.names"
local outcome = require "holdall.pool.outcome"
local wording = require "holdall.wording"

local pool = {}

---@class holdall.PoolOptions
---@field workers? integer by default, one for each processor
---@field init? fun(worker_number: integer) runs once in each worker
---@field max_bytes? number the most that is copied for one job; 64 MiB by default
---@field storages? "share"|"copy"
---@field backlog? number how many jobs may wait before `submit` does
---@field globals? string as for `encode`
---@field compact? boolean as for `encode`
---@field strip? boolean as for `encode`
---@field replace? fun(object: any): any as for `encode`; results do not pass through it

---@class holdall.Pool
---@field workers integer
---@field crew any private
---@field pack fun(names: string[]?, ...: any): holdall.Message, integer private
---@field private closed? boolean
local Pool = {}
Pool.__index = Pool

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
  compact = "boolean",
  strip = "boolean",
  replace = "function",
}
local IMAP_RULES = { ordered = "boolean", prefetch = "number" }

local SETUP_NAMES = { "settings", "init" }
local job_names = names.numbered({ "count", "job" }, "argument")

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
---@param fn any
---@param name string
local function check_job(self, fn, name)
  if getmetatable(self) ~= Pool then errors.argument(1, name, "pool expected; call it as pool:%s(fn, ...)", name) end
  if type(fn) ~= "function" and not rawget(debug.getmetatable(fn) or {}, "__call") then
    errors.check_type(fn, "function", 1, name)
  end
  if self.closed then errors.raise("closed", "the pool was closed; make a new one") end
end

---@param self any
---@param name string
---@return any
local function crew_of(self, name)
  if getmetatable(self) ~= Pool then errors.argument(1, name, "pool expected; call it as pool:%s()", name) end
  return self.crew
end

---Sends `fn(...)` to a worker. It waits only while the backlog is full.
---@param fn function
---@param ... any
---@return holdall.Future
function Pool:submit(fn, ...)
  check_job(self, fn, "submit")
  local count = select("#", ...)
  local request = self.pack(job_names(count), count, fn, ...)
  local ticket = self.crew:ticket()
  ticket:submit(request)
  return future.new(self, ticket)
end

---Returns the list of `fn(item)` for each item, or raises the first error that any of them raises.
---@param fn function
---@param list any[]
---@return any[]
function Pool:map(fn, list)
  check_job(self, fn, "map")
  errors.check_type(list, "table", 2, "map")
  return map(self, fn, list)
end

---Iterates over the index and `fn(item)` of each item, working at most `prefetch` items ahead.
---@param fn function
---@param source any[]|fun(): any a list, or a function that gives the next item and nil at the end
---@param options? { ordered?: boolean, prefetch?: integer }
---@return fun(): integer?, any
function Pool:imap(fn, source, options)
  check_job(self, fn, "imap")
  if type(source) ~= "table" and type(source) ~= "function" then
    errors.argument(2, "imap", "list or function expected, got %s", type(source))
  end
  options = errors.check_options(options, IMAP_RULES, 3, "imap")
  local prefetch = whole_option(options, "prefetch", math.huge, 3, "imap") or self.workers * PREFETCH_PER_WORKER
  return imap(self, fn, source, options.ordered ~= false, prefetch)
end

---A descriptor that is readable from when a job ends until `poll` is called. The pool owns it.
---@return integer
function Pool:fd()
  return crew_of(self, "fd"):fd()
end

---Clears the descriptor, and returns how many jobs have ended since the last call. It never waits.
---@return integer
function Pool:poll()
  return crew_of(self, "poll"):poll()
end

---Cancels the jobs that have not started, waits for the others, and ends the workers.
function Pool:close()
  local crew = crew_of(self, "close")
  self.closed = true
  crew:close()
end

---@return string
function Pool:__tostring()
  return ("pool (%s%s)"):format(wording.count(self.workers, "worker"), self.closed and ", closed" or "")
end

---`package.path`, and holdall's own folder if a host's loader found it somewhere else, as Neovim's does.
---@return string
local function worker_path()
  local folder = debug.getinfo(1, "S").source:match "^@(.*)holdall/pool%.lua$"
  if not folder or package.searchpath("holdall.pool.worker", package.path) then return package.path end
  return package.path .. ";" .. folder .. "?.lua"
end

---Starts the workers, waits until each has run `init`, and notes which globals that defined.
---@param self holdall.Pool
---@param request fun(): holdall.Message
---@param defined table<string, true>
local function start_workers(self, request, defined)
  local ticket, path = self.crew:ticket(), worker_path()
  for _ = 1, self.workers do self.crew:hire(ticket, request(), path, package.cpath) end
  for _ = 1, self.workers do
    ticket:wait()
    local list = outcome.open(ticket:receive())
    if not list[1] then error(outcome.error(list, "init"), 0) end
    for name in pairs(list[2]) do defined[name] = true end
  end
end

---@param options? holdall.PoolOptions
---@return holdall.Pool
function pool.new(options)
  options = errors.check_options(options, POOL_RULES, 1, "pool")
  local workers = whole_option(options, "workers", MAX_WORKERS, 1, "pool") or math.min(core.processors(), MAX_WORKERS)
  local backlog = whole_option(options, "backlog", math.huge, 1, "pool")
  local copies_storages, defined = options.storages == "copy", {}

  local function encoding(replace, max_bytes)
    return { globals = options.globals, compact = options.compact, strip = options.strip, replace = replace,
      max_bytes = max_bytes }
  end
  local settings = { options = encoding(), copies_storages = copies_storages }
  local pack_setup = core.packer(encoding(options.replace), copies_storages)

  local self = setmetatable({
    workers = workers,
    crew = core.crew(workers, copies_storages, backlog),
    pack = core.packer(encoding(options.replace, options.max_bytes or DEFAULT_MAX_BYTES), copies_storages, defined),
  }, Pool)
  local ok, raised = pcall(start_workers, self, function() return (pack_setup(SETUP_NAMES, settings, options.init)) end,
    defined)
  if not ok then
    self:close()
    error(raised, 0)
  end
  self:poll()
  return self
end

return pool
