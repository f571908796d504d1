-- All that a queue keeps in Redis, and the script through which the server changes it atomically.
--
--   holdall:QUEUE:jobs             a stream, read by the group "workers". An entry names a pool and one of its jobs
--   holdall:QUEUE:workers, :pools  the members, each scored with the time at which it counts as dead
--   holdall:QUEUE:clock            that time. It all but stands still while nobody renews, so an outage kills no one
--   holdall:QUEUE:POOL             a hash of the pool's parts: setup, notice, routine:SERIES and request:JOB. With them
--                                  are entry:JOB and outcome:JOB, the job's ids in the streams, and the worker number
--   holdall:QUEUE:POOL:outcomes    a stream that only the pool reads
--
-- Redis is never the only one to know of a job: the pool keeps each until it has the outcome, and posts again what is
-- lost. Every key expires, unless a member renews it. The first two arguments name the operation and its caller.

return [=[
local call, jobs, GROUP = redis.call, KEYS[1], "workers"
local prefix, caller = jobs:sub(1, -#"jobs" - 1), ARGV[2]
local clock, MOST_STEP, LEASES_TO_EXPIRE, LIGHT_REQUEST = prefix .. "clock", 1000, 3, 65536
local operations = {}

local function outcomes_of(pool) return prefix .. pool .. ":outcomes" end
local function holds(stream, id) return id and call("XRANGE", stream, id, id)[1] end

local function remove_entry(id)
  if not id then return end
  call("XACK", jobs, GROUP, id)
  call("XDEL", jobs, id)
end

-- Whether the job waits, runs, or has an outcome that the pool has yet to take.
local function is_under_way(pool, job)
  local ids = call("HMGET", prefix .. pool, "entry:" .. job, "outcome:" .. job)
  return holds(jobs, ids[1]) or holds(outcomes_of(pool), ids[2])
end

local function forget(pool, job)
  remove_entry(call("HGET", prefix .. pool, "entry:" .. job))
  call("HDEL", prefix .. pool, "request:" .. job, "entry:" .. job, "outcome:" .. job)
end

-- Ends an entry. `kind` is "outcome", "death" of the worker, or "none", which leaves the pool to find the job lost.
local function report(id, pool, job, kind, body)
  local parts = prefix .. pool
  local latest = call("HGET", parts, "entry:" .. job)
  remove_entry(id)
  if not latest or kind == "none" or (kind == "death" and latest ~= id) then return end
  remove_entry(latest ~= id and latest)
  call("HSET", parts, "outcome:" .. job, call("XADD", outcomes_of(pool), "*", "job", job, "entry", id, kind, body))
  call("PEXPIRE", outcomes_of(pool), call("PTTL", parts))
end

local function remove_worker(name, kind)
  call("ZREM", prefix .. "workers", name)
  for _, pending in ipairs(call("XPENDING", jobs, GROUP, "-", "+", 100, name)) do
    local entry = holds(jobs, pending[1])
    if entry then report(entry[1], entry[2][2] or "", entry[2][4] or "", kind, "worker " .. name .. " fell silent") end
  end
  call("XGROUP", "DELCONSUMER", jobs, GROUP, name)
end

local function remove_pool(name)
  call("ZREM", prefix .. "pools", name)
  for _, entry in ipairs(call("XRANGE", jobs, "-", "+")) do
    if entry[2][2] == name then remove_entry(entry[1]) end
  end
  call("DEL", prefix .. name, outcomes_of(name))
end

local function remove_the_dead(now)
  for _, name in ipairs(call("ZRANGEBYSCORE", prefix .. "pools", "-inf", now)) do remove_pool(name) end
  call("ZREMRANGEBYSCORE", prefix .. "workers", "-inf", now)
  for _, consumer in ipairs(call("XINFO", "CONSUMERS", jobs, GROUP)) do
    if not call("ZSCORE", prefix .. "workers", consumer[2]) then remove_worker(consumer[2], "death") end
  end
end

-- Returns how many workers there are, and a pool's last worker number, which is at least `number`.
function operations.renew(role, lease, number)
  call("PEXPIRE", clock, lease) -- a script that has begun to write may go on, even in a server that is full
  local time, last = call("TIME"), call("HMGET", clock, "wall", "now")
  local wall, before = time[1] * 1000 + math.floor(time[2] / 1000), tonumber(last[2] or 0)
  local now = before + math.max(0, math.min(wall - (last[1] or wall), MOST_STEP))
  call("HSET", clock, "wall", wall, "now", now)
  call("ZADD", prefix .. role, now + lease, caller)
  if call("EXISTS", jobs) == 0 then call("XGROUP", "CREATE", jobs, GROUP, 0, "MKSTREAM") end
  if math.floor(now / MOST_STEP) > math.floor(before / MOST_STEP) then remove_the_dead(now) end
  local life = math.max(LEASES_TO_EXPIRE * lease, call("PTTL", jobs))
  for _, key in ipairs { jobs, clock, prefix .. "workers", prefix .. "pools" } do call("PEXPIRE", key, life) end
  if role == "pools" then
    number = math.max(number, call("HGET", prefix .. caller, "number") or 0)
    call("HSET", prefix .. caller, "number", number)
    for _, key in ipairs { prefix .. caller, outcomes_of(caller) } do call("PEXPIRE", key, LEASES_TO_EXPIRE * lease) end
  end
  return { call("ZCARD", prefix .. "workers"), number }
end

function operations.leave(role)
  if role == "pools" then remove_pool(caller) elseif call("EXISTS", jobs) == 1 then remove_worker(caller, "none") end
  if call("EXISTS", prefix .. "workers", prefix .. "pools") == 0 then call("DEL", jobs, clock) end
end

-- For a pool

local function put(part, bytes)
  if call("EXISTS", jobs, prefix .. caller) < 2 then error(redis.error_reply "ERR the queue is gone") end
  call("HSET", prefix .. caller, part, bytes)
end

operations.put = put

-- Returns the entry's id. Posting twice does no harm.
function operations.post(job, facts, request)
  if is_under_way(caller, job) then return call("HGET", prefix .. caller, "entry:" .. job) end
  put("request:" .. job, request)
  local id = call("XADD", jobs, "*", "pool", caller, "job", job, "facts", facts)
  call("HSET", prefix .. caller, "entry:" .. job, id)
  return id
end

-- Removes a job that no worker has taken, and returns whether it did.
function operations.withdraw(job)
  local id = call("HGET", prefix .. caller, "entry:" .. job)
  if not holds(jobs, id) or call("XPENDING", jobs, GROUP, id, id, 1)[1] then return 0 end
  forget(caller, job)
  return 1
end

-- Removes an outcome that the pool has read, and its job unless that is empty.
function operations.acknowledge(id, job)
  call("XDEL", outcomes_of(caller), id)
  if job ~= "" then forget(caller, job) end
end

-- Removes the parts that are not listed, and returns those of the list that are lost.
function operations.reconcile(...)
  local is_listed, lost = {}, {}
  for _, part in ipairs { ... } do
    local job = part:match "^request:(.*)"
    is_listed[part] = true
    if call("HEXISTS", prefix .. caller, part) == 0 or (job and not is_under_way(caller, job)) then
      lost[#lost + 1] = part
    end
  end
  for _, part in ipairs(call("HKEYS", prefix .. caller)) do
    local kind, key = part:match "^(%a+):(.*)"
    if kind == "request" and not is_listed[part] then forget(caller, key) end
    if kind == "routine" and not is_listed[part] then call("HDEL", prefix .. caller, part) end
  end
  return lost
end

-- For a worker

-- Returns the id, pool, job and facts of the entry that the caller has or gets, and the request if that is light.
function operations.take()
  for _, from in ipairs { "0", ">" } do
    local read = call("XREADGROUP", "GROUP", GROUP, caller, "COUNT", 1, "STREAMS", jobs, from)
    local entry = read and read[1][2][1]
    if entry then
      local fields = entry[2] or {}
      local pool, job = fields[2] or "", fields[4] or ""
      local is_light = call("HSTRLEN", prefix .. pool, "request:" .. job) <= LIGHT_REQUEST
      return { entry[1], pool, job, fields[6] or "", is_light and call("HGET", prefix .. pool, "request:" .. job) }
    end
  end
end

-- Takes the next entry too, which saves a round trip for each job.
function operations.report(...)
  report(...)
  return operations.take()
end

function operations.number(pool)
  return call("EXISTS", prefix .. pool) == 1 and call("HINCRBY", prefix .. pool, "number", 1)
end

return operations[ARGV[1]](unpack(ARGV, 3))
]=]
