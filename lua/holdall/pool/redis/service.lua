-- `holdall worker`: takes a queue's jobs one at a time, runs each in its pool's runner, and reports the outcome.

local Connection = require "holdall.pool.redis.connection"
local Member = require "holdall.pool.redis.member"
local Runner = require "holdall.pool.redis.runner"
local core = require "holdall.core"
local errors = require "holdall.errors"
local protocol = require "holdall.pool.protocol"

---What a job's entry says of it.
---@class holdall.JobFacts
---@field version string of the pool's holdall
---@field kind "setup"|"call"|"apply"
---@field series number
---@field label number
---@field notices integer
---@field compact boolean
---@field storages? string

---@class holdall.TakenJob
---@field entry string
---@field pool string
---@field key string
---@field facts string
---@field request? string

---@class holdall.Service
---@field member holdall.RedisMember
---@field log fun(text: string)
---@field runners table<string, holdall.Runner> by pool
---@field is_failing boolean
---@field trusts_from number when a part that Redis lacks is one that its pool has dropped
---@field next_tidying number
local Service = {}
Service.__index = Service

-- After a restart of the server, pools need a moment to put back what it has lost.
local SECONDS_FOR_POOLS = 3

local GONE = {} -- raised when a job's pool has dropped it

-- Talking to Redis

---@param step function
---@param ... any
---@return boolean ok
---@return any result
function Service:attempt(step, ...)
  local ok, result = pcall(step, ...)
  if ok then return ok, result end
  Connection.pass_interrupt(result)
  if not self.is_failing then self.log(tostring(result) .. "; trying again") end
  self.member:disconnect()
  self.is_failing, self.trusts_from = true, math.huge
  return false, result
end

---@return boolean has_renewed
function Service:renew()
  local ok, has_renewed = self:attempt(self.member.renew, self.member)
  if ok and self.is_failing then
    self.log("connected to " .. self.member.address.shown .. " again")
    self.is_failing, self.trusts_from = false, core.now() + SECONDS_FOR_POOLS
  end
  return ok and has_renewed
end

---Waits for the server for as long as it takes, and raises if the step fails so often over good connections.
---@param tries number
---@param step function
---@param ... any
---@return any
function Service:insist(tries, step, ...)
  local ok, result
  for _ = 1, tries do
    repeat
      if self.is_failing then require("socket").sleep(Member.RETRY_SECONDS) end
      self:renew()
    until not self.is_failing
    ok, result = self:attempt(step, ...)
    if ok then return result end
  end
  error(result, 0)
end

---@param pool string
---@param part string
---@return boolean
function Service:is_dropped(pool, part)
  if core.now() < self.trusts_from then return false end
  local connection = self.member.connection
  return select(2, self:attempt(connection.call, connection, "HEXISTS", self.member:key(pool), part)) == 0
end

---@param job holdall.TakenJob
---@param part string
---@return string
function Service:fetch(job, part)
  local connection, key = self.member.connection, self.member:key(job.pool)
  return self:insist(Member.TRANSFERS, connection.call, connection, "HGET", key, part) or error(GONE)
end

---@param reply string[]?
---@return holdall.TakenJob?
local function read_taken(reply)
  return reply and { entry = reply[1], pool = reply[2], key = reply[3], facts = reply[4], request = reply[5] }
end

---@return holdall.TakenJob?
function Service:take()
  local member = self.member
  local taken = member:call "take"
  if not taken and member.connection:call("XREADGROUP", "GROUP", "workers", member.name, "COUNT", 1, "BLOCK",
    Member.RENEWAL_SECONDS * 1000, "STREAMS", member:key "jobs", ">") then
    taken = member:call "take"
  end
  return read_taken(taken)
end

---@param job holdall.TakenJob
---@param kind string
---@param body string
---@return holdall.TakenJob? next_job
function Service:report(job, kind, body)
  local function send() return read_taken(self.member:call("report", job.entry, job.pool, job.key, kind, body)) end
  local ok, result = pcall(self.insist, self, Member.TRANSFERS, send)
  if ok then return result end
  Connection.pass_interrupt(result)
  kind, body = "outcome", Member.encode_refusal(tostring(result), "result")
  return self:insist(math.huge, send)
end

-- Runners

---@param pool string
function Service:close_runner(pool)
  local runner = self.runners[pool]
  self.runners[pool] = nil
  if runner then runner:close() end
end

---Lets go of what pools have dropped.
function Service:tidy_up()
  if core.now() < self.next_tidying then return end
  self.next_tidying = core.now() + Member.RENEWAL_SECONDS
  for pool, runner in pairs(self.runners) do
    for series in pairs(runner.routines) do
      if self:is_dropped(pool, Member.routine_part(series)) then runner:drop_routine(series) end
    end
    if self:is_dropped(pool, "setup") then self:close_runner(pool) end
  end
end

---Keeps the lease while a job runs.
---@param job holdall.TakenJob
---@return holdall.Watcher
function Service:watcher(job)
  return function()
    if self:renew() and self:is_dropped(job.pool, "request:" .. job.key) then return nil end
    return self.is_failing and Member.RETRY_SECONDS or math.max(self.member.next_renewal - core.now(), 0)
  end
end

---The runner is kept only if its setup succeeds.
---@param job holdall.TakenJob
---@param facts holdall.JobFacts
---@return holdall.RawOutcome
function Service:open_runner(job, facts)
  self:close_runner(job.pool)
  local setup, notice = self:fetch(job, "setup"), self:fetch(job, "notice")
  local number = self:insist(math.huge, self.member.call, self.member, "number", job.pool) or error(GONE)
  local runner = Runner.new(facts)
  self.runners[job.pool] = runner
  runner:post_notice(notice, facts.notices)
  local outcome, is_prepared = runner:set_up(number, setup, self:watcher(job))
  if not is_prepared then self:close_runner(job.pool) end
  return outcome
end

---The outcome of a setup that fails is the job's, and the next job tries again.
---@param job holdall.TakenJob
---@return holdall.RawOutcome
function Service:run(job)
  local request = job.request or self:fetch(job, "request:" .. job.key)
  local facts = core.decode(job.facts) --[[@as holdall.JobFacts]]
  if facts.version ~= core.version then
    errors.raise("incompatible", "the pool has holdall %s, and its worker %s", facts.version, core.version)
  end
  if facts.kind == "setup" or not self.runners[job.pool] then
    local outcome = self:open_runner(job, facts)
    if facts.kind == "setup" or not self.runners[job.pool] then return outcome end
  end
  local runner = self.runners[job.pool]
  if runner.notices < facts.notices then runner:post_notice(self:fetch(job, "notice"), facts.notices) end
  if facts.kind == "apply" and not runner.routines[facts.series] then
    runner:add_routine(facts.series, self:fetch(job, Member.routine_part(facts.series)))
  end
  return (runner:run(facts.series, facts.label, request, self:watcher(job)))
end

---@param job holdall.TakenJob
---@return holdall.TakenJob? next_job
function Service:serve(job)
  local ok, outcome = pcall(self.run, self, job)
  if outcome == nil or outcome == GONE then return self:report(job, "none", "") end
  if ok and type(outcome) == "string" then return self:report(job, "outcome", outcome) end
  if not ok then
    Connection.pass_interrupt(outcome)
    self:close_runner(job.pool)
  end
  local fault = tostring(ok and outcome[2] or outcome)
  local ending = fault:match "^holdall: crashed: the process of worker 1 ([^;]*)"
  ending = ending and ("its process on worker %s %s"):format(self.member.name, ending)
  self.log("a job failed: " .. (ending or fault))
  return self:report(job, ending and "death" or "outcome", ending or protocol.encode_fault(fault))
end

---Ends only by an error: Ctrl-C, or a server that cannot be used at the start.
---@param address holdall.RedisAddress
---@param log fun(text: string)
return function(address, log)
  local member = Member.new(address, "workers")
  local self = setmetatable({ member = member, log = log, runners = {}, is_failing = false, trusts_from = 0,
    next_tidying = 0 }, Service)
  member:renew()
  log(("worker %s serves %s"):format(member.name, address.shown))
  local _, ending = pcall(function()
    local job
    while true do
      job = job or self:insist(math.huge, self.take, self)
      job = job and self:serve(job)
      self:tidy_up()
    end
  end)
  for pool in pairs(self.runners) do self:close_runner(pool) end
  member:disconnect()
  member:leave()
  error(ending, 0)
end
