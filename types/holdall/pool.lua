---@meta _
-- Pools of threads, and the futures of their jobs.

---@class holdall.PoolOptions: holdall.SendOptions
---@field workers? integer by default, one for each processor
---@field init? fun(worker_number: integer) runs once in each worker
---@field max_bytes? number the most that is copied for one job; 64 MiB by default
---@field storages? "share"|"copy" "share" by default
---@field backlog? number how many jobs may wait before `submit` does

---@class holdall.ImapOptions
---@field ordered? boolean false gives each result as soon as it is there
---@field prefetch? integer how many items are drawn ahead of the loop; twice the workers by default

---Threads with a Lua state each.
---@class holdall.Pool
local Pool = {}

---Sends `fn(...)` to a worker. It waits only while the backlog is full.
---@param fn function|table a function, or a table with `__call`
---@param ... any
---@return holdall.Future
function Pool:submit(fn, ...) end

---The list of `fn(item)` for each item, in order.
---@param fn function|table
---@param list any[]
---@return any[]
function Pool:map(fn, list) end

---Iterates over the index and `fn(item)` of each item.
---@param fn function|table
---@param source any[]|fun(): any a list, or a function that gives the next item and nil at the end
---@param options? holdall.ImapOptions
---@return fun(): integer, any
function Pool:imap(fn, source, options) end

---A descriptor that is readable from when a job ends until `poll` is called. The pool owns it.
---@return integer
function Pool:fd() end

---Clears the descriptor, and returns how many jobs have ended since the last call.
---@return integer
function Pool:poll() end

---Cancels the jobs that have not started, waits for the others, and ends the workers. May be called twice.
function Pool:close() end

---The outcome of one job.
---@class holdall.Future
local Future = {}

---Returns the job's results or raises its error, the same ones each time.
---@param seconds? number after which it raises `timeout`, and the job goes on
---@return any ...
function Future:wait(seconds) end

---Whether `wait` would not have to wait.
---@return boolean
function Future:ready() end

---Drops the job if it has not started, and says whether this call did so.
---@return boolean
function Future:cancel() end
