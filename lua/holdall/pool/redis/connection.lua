-- A connection to Redis through lua-redis, which is made when it is first needed, and again after `close`.
-- Whatever goes wrong raises `io`, and the connection must then be closed.

local ffi = require "ffi"

local errors = require "holdall.errors"
local script = require "holdall.pool.redis.script"
local wording = require "holdall.wording"

ffi.cdef [[
  void *holdall_dlopen(const char *path, int flags) asm("dlopen");
  void *holdall_dlsym(void *library, const char *name) asm("dlsym");
]]

local RTLD_NOW, RTLD_DEEPBIND = 2, 8
local MOST_SECONDS_TO_CONNECT = 3
local PIECE = 2 ^ 18 -- the timeout is for so many bytes, so that a large value may take longer

---@class holdall.RedisConnection
---@field private address holdall.RedisAddress
---@field private on_progress fun()
---@field private socket any
---@field private client any
---@field private read_reply fun(client: any): any
---@field private script_id string
local Connection = {}
Connection.__index = Connection

---Neovim exports a `socket_connect`, which LuaSocket would call for its own, and crash. A library keeps the bindings
---of its first load, so this comes before `require`.
local function bind_luasocket_to_itself()
  local path = ffi.C.holdall_dlsym(nil, "socket_connect") ~= nil and package.searchpath("socket.core", package.cpath)
  if path then ffi.C.holdall_dlopen(path, RTLD_NOW + RTLD_DEEPBIND) end
end

---Raises `missing` if the client is not installed.
---@param address holdall.RedisAddress
---@param on_progress fun() is called between the pieces of a large value
---@return holdall.RedisConnection
function Connection.new(address, on_progress)
  bind_luasocket_to_itself()
  for _, name in ipairs { "redis", "socket" } do
    local is_found, reason = pcall(require, name)
    if not is_found then
      reason = reason:match "^(.-):?\n" or reason
      errors.raise("missing", "%s; for Redis, install lua-redis, or the rock redis-lua", reason)
    end
  end
  return setmetatable({ address = address, on_progress = on_progress }, Connection)
end

---Ctrl-C is an error too, and must get through.
---@param raised any
function Connection.pass_interrupt(raised)
  if tostring(raised):find "interrupted!$" then error(raised, 0) end
end

---@param ok boolean
---@param result any
---@return any
function Connection:check(ok, result)
  if ok then return result end
  Connection.pass_interrupt(result)
  local reason = tostring(result):gsub("^.-%.lua:%d+: ", ""):gsub("^%a+ error: ", ""):gsub(" script: .*", "")
  if reason:find "^NOAUTH" then reason = "it wants a password; put it in the URL, or in HOLDALL_REDIS_PASSWORD" end
  errors.raise("io", "%s: %s", self.address.shown, wording.printable(reason, 200))
end

---What lua-redis takes for its socket.
---@param socket any
---@param on_progress fun()
---@return table
local function in_pieces(socket, on_progress)
  local function send(_, bytes)
    for first = 1, #bytes, PIECE do
      if first > 1 then on_progress() end
      local _, fault = socket:send(bytes, first, math.min(first + PIECE - 1, #bytes))
      if fault then return nil, fault end
    end
  end
  local function receive(_, size)
    if size == "*l" or size <= PIECE then return socket:receive(size) end
    local pieces = {}
    for left = size, 1, -PIECE do
      on_progress()
      local piece, fault = socket:receive(math.min(left, PIECE))
      if not piece then return nil, fault end
      pieces[#pieces + 1] = piece
    end
    return table.concat(pieces)
  end
  return { send = send, receive = receive }
end

---A server may repeat a command's arguments in its refusal, so that is not shown.
---@private
function Connection:log_in()
  local user, password = self.address.user, self.address.password
  if not (user or password) then return end
  if user then self:send("AUTH", user, password or "") else self:send("AUTH", password) end
  local ok, fault = pcall(self.read_reply, self.client)
  Connection.pass_interrupt(fault)
  self:check(ok, tostring(fault):match "connection error: [%a ]*$" or "it refuses the user or the password")
end

---@private
function Connection:open()
  local address, redis = self.address, require "redis"
  local socket, fault = require("socket").tcp()
  self.socket = self:check(socket ~= nil, socket or fault)
  socket:settimeout(math.min(address.timeout, MOST_SECONDS_TO_CONNECT))
  self:check(socket:connect(address.host, address.port))
  socket:setoption("tcp-nodelay", true)
  self.client = redis.connect { socket = in_pieces(socket, self.on_progress) }
  self.read_reply = redis.command("", { request = function() end })
  self:log_in()
  self.script_id = self:call("SCRIPT", "LOAD", script)
  socket:settimeout(address.timeout)
end

---Several commands may be sent before their replies are received.
---@param command string
---@param ... string|number
function Connection:send(command, ...)
  if not self.client then self:open() end
  self:check(pcall(self.client.requests.multibulk, self.client, command, ...))
end

---@param ... string|number the script's arguments
function Connection:send_script(...)
  if not self.client then self:open() end
  self:send("EVALSHA", self.script_id, 1, ("holdall:%s:jobs"):format(self.address.queue), ...)
end

---@return any
function Connection:receive() return self:check(pcall(self.read_reply, self.client)) end

---@param command string
---@param ... string|number
---@return any
function Connection:call(command, ...)
  self:send(command, ...)
  return self:receive()
end

---@return integer descriptor -1 while it is closed
function Connection:descriptor() return self.socket and self.socket:getfd() or -1 end

function Connection:close()
  if self.socket then self.socket:close() end
  self.socket, self.client = nil, nil
end

return Connection
