-- A pool's transport to Redis. It runs in a thread and a Lua state of its own, which relay_loop.c makes. It posts two
-- jobs for each worker of the queue, so the others wait in the pool's backlog; and it ends each job exactly once.

setfenv(1, getfenv(require "holdall.lazy"))

local Member = require "holdall.pool.redis.member"
local core = require "holdall.core"
local holdall = require "holdall"
local protocol = require "holdall.pool.protocol"
local wording = require "holdall.wording"

---The pool's side, from relay_loop.c. A slot holds one job from `take` to `finish`.
---@class holdall.Slots
---@field wait fun(seconds: number, first: integer, second: integer): boolean, boolean waits for the owner or for a
---descriptor; says whether the pool is open, and whether the first is readable
---@field take fun(slot: integer): ("setup"|"call"|"apply")?, number, number the kind, series and label
---@field read fun(slot: integer, routine: boolean?): string the request, or the routine
---@field wish fun(slot: integer): "outcome"|"cancel"|"stop"
---@field finish fun(slot: integer, outcome: string?) without an outcome, the job is cancelled
---@field drop_routine fun(): number?
---@field new_notice fun(): string?

---@class holdall.RelayedJob
---@field key string
---@field slot integer
---@field kind "setup"|"call"|"apply"
---@field series number
---@field label number
---@field entry? string its id in the stream, once it is posted
---@field transfers integer that were begun since the last that succeeded
---@field deaths integer
---@field may_have_run? boolean
---@field is_taken? boolean a worker has this entry

---@class holdall.Relay
---@field slots holdall.Slots
---@field settings holdall.RelaySettings
---@field member holdall.RedisMember
---@field listener holdall.RedisConnection for the read that blocks
---@field jobs holdall.RelayedJob[] those under way, the oldest first
---@field by_key table<string, holdall.RelayedJob>
---@field free_slots integer[]
---@field taken integer how many jobs there have been
---@field parts table<string, string> the setup and the notice
---@field notices integer
---@field is_published table<string, boolean> by part, routines included
---@field listening_since? number
---@field failing_since? number
---@field retry_at number
---@field replies (holdall.RelayedJob|false)[] for each that the member's connection owes, the job that it posted
local Relay = {}
Relay.__index = Relay

local MOST_RUNS = 3
local TIMEOUTS_TO_GIVE_UP = 3
local NOTHING_DEFINED = core.encode { 1, {} }

-- Jobs

---@param job holdall.RelayedJob
---@param outcome string? nil cancels it
function Relay:finish(job, outcome)
  self.slots.finish(job.slot, outcome)
  self.by_key[job.key], self.free_slots[#self.free_slots + 1] = nil, job.slot
  for i, each in ipairs(self.jobs) do
    if each == job then return table.remove(self.jobs, i) end
  end
end

---@return holdall.RelayedJob[] a list that `finish` leaves alone
function Relay:list_jobs() return { unpack(self.jobs) } end

---@return holdall.RelayedJob?
function Relay:take_job()
  local slot = self.free_slots[#self.free_slots] or #self.jobs + 1
  local kind, series, label = self.slots.take(slot)
  if not kind then return nil end
  table.remove(self.free_slots)
  self.taken = self.taken + 1
  local job = { key = tostring(self.taken), slot = slot, kind = kind, series = series, label = label, transfers = 0,
    deaths = 0 }
  self.jobs[#self.jobs + 1], self.by_key[job.key] = job, job
  return job
end

function Relay:take_jobs()
  local window = math.min(protocol.JOBS_PER_WORKER * math.max(self.member.workers, 1), self.settings.most_jobs)
  while #self.jobs < window and self:take_job() do end
  local notice = self.slots.new_notice()
  if notice then self.parts.notice, self.is_published.notice, self.notices = notice, false, self.notices + 1 end
end

---@param job holdall.RelayedJob
local function lose(job) job.entry, job.is_taken, job.may_have_run = nil, nil, true end

---@param job holdall.RelayedJob
---@param reason string
function Relay:note_death(job, reason)
  job.deaths = job.deaths + 1
  if job.deaths < MOST_RUNS then return lose(job) end
  self:finish(job, protocol.encode_fault(("holdall: crashed: the job was started %d times, and its worker died each \z
    time; the last time, %s"):format(job.deaths, wording.printable(reason, 200))))
end

-- Talking to Redis. Each of these may raise.

function Relay:receive_replies()
  for _, job in ipairs(self.replies) do
    local reply = self.member.connection:receive()
    if job then job.entry, job.transfers = reply, 0 end
  end
  self.replies = {}
end

---@param job holdall.RelayedJob|false
---@param operation string
---@param ... string|number
function Relay:send(job, operation, ...)
  self.member:send(operation, ...)
  self.replies[#self.replies + 1] = job
end

function Relay:reconcile()
  local listed = {}
  for part in pairs(self.is_published) do listed[#listed + 1] = part end
  for _, job in ipairs(self.jobs) do listed[#listed + 1] = "request:" .. job.key end
  for _, part in ipairs(self.member:call("reconcile", unpack(listed))) do
    local job = self.by_key[part:match "^request:(.*)"]
    if not job then self.is_published[part] = false elseif job.entry then lose(job) end
  end
end

---@param blocks boolean
function Relay:listen(blocks)
  local stream = self.member:key(self.member.name .. ":outcomes")
  if blocks then
    self.listener:send("XREAD", "BLOCK", Member.RENEWAL_SECONDS * 1000, "STREAMS", stream, 0)
  else
    self.listener:send("XREAD", "STREAMS", stream, 0)
  end
  self.listening_since = core.now()
end

---The first outcome of a job counts, from whichever worker.
function Relay:receive_outcomes()
  local read = self.listener:receive()
  self.listening_since = nil
  for _, entry in ipairs(read and read[1][2] or {}) do
    local _, key, _, id, kind, body = unpack(entry[2])
    local job = self.by_key[key]
    if job and kind == "outcome" then self:finish(job, body) end
    if job and kind == "death" and id == job.entry then self:note_death(job, body) end
    self:send(false, "acknowledge", entry[1], not self.by_key[key] and key or "")
  end
end

function Relay:publish_parts()
  for part, bytes in pairs(self.parts) do
    if not self.is_published[part] then
      self:send(false, "put", part, bytes)
      self:receive_replies()
      self.is_published[part] = true
    end
  end
end

---@param job holdall.RelayedJob
function Relay:post(job)
  local part = job.kind == "apply" and Member.routine_part(job.series)
  local is_read, request, routine = pcall(function()
    return self.slots.read(job.slot), part and not self.is_published[part] and self.slots.read(job.slot, true)
  end)
  if not is_read then return self:finish(job, protocol.encode_fault(request)) end
  local is_suspect = job.transfers > 0 -- and so goes alone, that no other takes the blame for it
  if is_suspect then self:receive_replies() end
  job.transfers = job.transfers + 1
  if part and routine then
    self:send(false, "put", part, routine)
    self.is_published[part] = true
  end
  ---@type holdall.JobFacts
  local facts = { version = holdall.version, kind = job.kind, series = job.series, label = job.label,
    notices = self.notices, compact = self.settings.compact, storages = self.settings.storages }
  self:send(job, "post", job.key, core.encode(facts), job.kind == "setup" and "" or request)
  if is_suspect then self:receive_replies() end
end

---@param job holdall.RelayedJob
---@return boolean is_withdrawn
function Relay:withdraw(job)
  job.is_taken = job.is_taken or self.member:call("withdraw", job.key) == 0
  return not job.is_taken
end

---@param has_outcomes boolean
function Relay:exchange(has_outcomes)
  local member = self.member
  if member:renew() then
    self.settings.workers[1] = member.workers
    self:reconcile()
  end
  local since = self.listening_since
  if not since or (not has_outcomes and core.now() > since + member.address.timeout) then
    self.listener:close() -- if it is overdue, it has broken without a word
    self:listen(false)
    has_outcomes = true
  end
  if has_outcomes then self:receive_outcomes() end
  self:take_jobs()
  self:publish_parts()
  self.failing_since = nil -- not before: a server that is full still answers reads
  for _, job in ipairs(self:list_jobs()) do
    if not job.entry and self.slots.wish(job.slot) == "outcome" then self:post(job) end
  end
  self:receive_replies()
  if not self.listening_since then self:listen(true) end
end

---Runs one of those. After a failure nothing is sure of what Redis holds, and the next renewal finds that out.
---@param step function
---@param ... any
---@return any result nil if it failed, or if it is too soon to try again
function Relay:attempt(step, ...)
  if core.now() < self.retry_at then return nil end
  local ok, result = pcall(step, self, ...)
  if ok then return result end
  self.member:disconnect()
  self.listener:close()
  self.replies, self.listening_since, self.retry_at = {}, nil, core.now() + Member.RETRY_SECONDS
  self.failing_since = self.failing_since or core.now()
  for part in pairs(self.is_published) do self.is_published[part] = false end
  self:give_up_jobs(tostring(result))
end

---@param reason string
function Relay:give_up_jobs(reason)
  local patience = TIMEOUTS_TO_GIVE_UP * self.member.address.timeout
  for _, job in ipairs(self:list_jobs()) do
    if job.transfers >= Member.TRANSFERS then self:finish(job, Member.encode_refusal(reason, "job")) end
  end
  if core.now() < self.failing_since + patience then return end
  local outcome = protocol.encode_fault(("%s; the pool has tried for %g s"):format(reason, patience))
  while self.jobs[1] or self:take_job() do self:finish(self.jobs[1], outcome) end
end

-- The owner's wishes

---Whether the job is out of every worker's reach.
---@param job holdall.RelayedJob
---@return boolean
function Relay:recall(job)
  if not job.entry then return job.transfers == 0 end
  return self:attempt(self.withdraw, job) == true
end

---What is dropped here leaves Redis at the next renewal, from which a worker learns of a stop.
function Relay:follow_owner()
  for question in self.settings.cancels.try_receive, self.settings.cancels do
    local found
    for _, job in ipairs(self.jobs) do found = job.series == question.series and job or found end
    local is_recalled = found ~= nil and not found.may_have_run and self:recall(found)
    local is_cancelled = is_recalled and self.by_key[found.key] ~= nil
    question.answer:send(is_cancelled)
    if is_cancelled then self:finish(found, nil) end
  end
  for _, job in ipairs(self:list_jobs()) do
    local wish = self.by_key[job.key] and self.slots.wish(job.slot)
    if wish == "stop" then self.member.next_renewal = 0 end
    if wish == "stop" or (wish == "cancel" and (not job.entry or self:recall(job))) then self:finish(job, nil) end
  end
  for series in self.slots.drop_routine do
    self.is_published[Member.routine_part(series)], self.member.next_renewal = nil, 0
  end
end

-- The loop

---Connects, or raises. The setup goes to a worker only if there is one to run `init`.
function Relay:start()
  local setup = self:take_job()
  while not setup and self.slots.wait(1, -1, -1) do setup = self:take_job() end
  if not setup then return end
  self.parts.setup = self.slots.read(setup.slot)
  self.member:renew()
  self:take_jobs()
  self:publish_parts()
  self.settings.workers[1] = self.member.workers
end

function Relay:serve()
  local is_open, has_outcomes = true, false
  while is_open or self.jobs[1] do
    local oldest = self.jobs[1]
    if oldest and oldest.kind == "setup" and not (self.settings.has_init and self.member.workers > 0) then
      self:finish(oldest, NOTHING_DEFINED)
    end
    self:attempt(self.exchange, has_outcomes)
    local due = math.max(self.member.next_renewal, self.retry_at)
    if is_open or self.jobs[1] then
      is_open, has_outcomes = self.slots.wait(due - core.now(), self.listener:descriptor(), self.settings.cancels:fd())
      self:follow_owner()
    end
  end
end

---@param slots holdall.Slots
---@param arguments [holdall.RelaySettings]
---@return string? fault why it could not serve the pool until that was closed
return function(slots, arguments)
  local ok, fault = pcall(function()
    local member = Member.new(arguments[1].address, "pools")
    local self = setmetatable({ slots = slots, settings = arguments[1], member = member,
      listener = member:new_connection(), jobs = {}, by_key = {}, free_slots = {}, taken = 0, parts = {}, notices = 0,
      is_published = {}, retry_at = 0, replies = {} }, Relay)
    self:start()
    self:serve()
    if not self.failing_since then member:leave() end
  end)
  return not ok and tostring(fault) or nil
end
