-- A pool or a worker as a member of a queue, which it stays for as long as it renews its lease.

local Connection = require "holdall.pool.redis.connection"
local core = require "holdall.core"
local protocol = require "holdall.pool.protocol"

---@class holdall.RedisMember
---@field address holdall.RedisAddress
---@field name string
---@field connection holdall.RedisConnection
---@field workers integer how many the queue had at the last renewal
---@field next_renewal number
---@field private role "pools"|"workers"
---@field private last_number integer that a worker of this pool has got
---@field private spare holdall.RedisConnection
local Member = {}
Member.__index = Member

local HEAVY_KIBIBYTES = 2 ^ 14

Member.RENEWAL_SECONDS = 0.5
Member.RETRY_SECONDS = 0.25

---How often a value is sent or fetched, each time over a connection that works, before it is given up.
Member.TRANSFERS = 5

---The outcome of a job for which that has happened.
---@param reason string
---@param what string
---@return string
function Member.encode_refusal(reason, what)
  return protocol.encode_fault(("%s, at each try to send the %s; see whether it fits the server's maxmemory and \z
    proto-max-bulk-len"):format(reason, what))
end

---@param series number
---@return string part of a pool's hash
function Member.routine_part(series) return ("routine:%.0f"):format(series) end

---It connects on first use.
---@param address holdall.RedisAddress
---@param role "pools"|"workers"
---@return holdall.RedisMember
function Member.new(address, role)
  local name = ("%014x"):format(core.pool.random_seed())
  local self = setmetatable({ address = address, role = role, name = name, workers = 0, next_renewal = 0,
    last_number = 0 }, Member)
  self.spare = Connection.new(address, function() end)
  self.connection = self:new_connection()
  return self
end

---One over which a large value takes its time, while the lease is renewed over another.
---@return holdall.RedisConnection
function Member:new_connection()
  local due = 0
  return Connection.new(self.address, function()
    if core.now() < math.max(due, self.next_renewal + Member.RENEWAL_SECONDS) then return end
    self:renew_over(self.spare)
    due = core.now() + Member.RENEWAL_SECONDS
  end)
end

---@param key string
---@return string
function Member:key(key) return ("holdall:%s:%s"):format(self.address.queue, key) end

---Sends an operation of script.lua, whose reply the caller receives from the connection.
---@param operation string
---@param ... string|number
function Member:send(operation, ...) self.connection:send_script(operation, self.name, ...) end

---@param operation string
---@param ... string|number
---@return any
function Member:call(operation, ...)
  self:send(operation, ...)
  return self.connection:receive()
end

---@private
---@param connection holdall.RedisConnection
function Member:renew_over(connection)
  connection:send_script("renew", self.name, self.role, math.ceil(self.address.timeout * 1000), self.last_number)
  local reply = connection:receive()
  self.workers, self.last_number = reply[1], reply[2]
end

---@return boolean has_renewed false if it is not due
function Member:renew()
  if core.now() < self.next_renewal then return false end
  self:renew_over(self.connection)
  self.next_renewal = core.now() + Member.RENEWAL_SECONDS
  if collectgarbage "count" > HEAVY_KIBIBYTES then collectgarbage() end -- or large values would stay while it is idle
  return true
end

---After a failure. The next renewal is due at once.
function Member:disconnect()
  self.connection:close()
  self.spare:close()
  self.next_renewal = 0
end

---Removes what it has in Redis. Where that fails, the lease runs out instead.
function Member:leave()
  pcall(self.call, self, "leave", self.role)
  self:disconnect()
end

return Member
