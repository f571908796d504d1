---@meta _
-- Pools of workers, the futures of their jobs, and channels.

---@class holdall.PoolOptions: holdall.SendOptions
---@field workers? integer by default, one for each processor; with `redis`, the most jobs under way
---@field init? fun(worker_number: integer) runs once in each worker
---@field max_bytes? number the most that is copied for one job; 64 MiB by default
---@field storages? "share"|"copy" "share" by default
---@field backlog? number how many jobs may wait before `submit` does
---@field seed? number gives each job and each item a random stream of its own, the same in every run
---@field processes? boolean the workers are processes
---@field redis? string the URL of a queue, "redis://host:port/queue", whose workers are `holdall worker` commands
---@field trusted? boolean with `redis`: results may hold functions and classes, and so run any code here

---@class holdall.CloseOptions
---@field stop? boolean stops the running jobs first

---@class holdall.ChannelOptions
---@field capacity? integer how many values it holds before `send` waits; 1024 by default

---@class holdall.ImapOptions
---@field ordered? boolean false gives each result as soon as it is there
---@field prefetch? integer how many items are drawn ahead of the loop; twice the workers by default

---Workers with a Lua state each: threads, processes, or commands on other machines.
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
---@overload fun(self, fn: function|table, iterator: function, state: any, control: any): fun(): integer, any
function Pool:imap(fn, source, options) end

---Runs `fn(...)` once on every worker, and returns the list of first results.
---@param fn function|table
---@param ... any
---@return any[]
function Pool:broadcast(fn, ...) end

---@param number integer from 1
---@return holdall.Worker
function Pool:worker(number) end

---A descriptor that is readable from when a job ends until `poll` is called. The pool owns it.
---@return integer
function Pool:fd() end

---Clears the descriptor, and returns how many jobs have ended since the last call.
---@return integer
function Pool:poll() end

---Cancels the jobs that have not started, waits for the others, and ends the workers. May be called twice.
---@param options? holdall.CloseOptions
function Pool:close(options) end

---One worker of a pool.
---@class holdall.Worker
local Worker = {}

---As `pool:submit`, for this worker. These jobs run in order.
---@param fn function|table
---@param ... any
---@return holdall.Future
function Worker:submit(fn, ...) end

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

---As `cancel`, and also ends a running job, whose `wait` then raises `cancelled`.
---@return boolean
function Future:stop() end

---A queue of values. It travels in jobs, results, handles and channels.
---@class holdall.Channel
local Channel = {}

---Waits while the channel is full. Raises `timeout` or `closed`.
---@param value any not nil
---@param seconds? number
function Channel:send(value, seconds) end

---The next value. Raises `timeout`, or `closed` once the channel is also empty.
---@param seconds? number
---@return any
function Channel:receive(seconds) end

---The next value, or nil at once.
---@return any
function Channel:try_receive() end

---An iterator that ends when the channel is closed and empty.
---@return fun(): any
function Channel:values() end

---How many values it holds.
---@return integer
function Channel:count() end

---Refuses further values. Those that it holds can still be received.
function Channel:close() end

---A descriptor that is readable while the channel has a value or is closed. The channel owns it.
---@return integer
function Channel:fd() end
