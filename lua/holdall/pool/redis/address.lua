-- Reads a queue's URL. No complaint repeats any of it, as a mistake can put the password anywhere.

local address = {}

---@class holdall.RedisAddress
---@field host string
---@field port integer
---@field queue string
---@field user? string
---@field password? string
---@field timeout number the seconds of silence after which the others take this pool or worker for dead
---@field shown string the URL without its secrets

local DEFAULT_PORT, DEFAULT_TIMEOUT, LEAST_TIMEOUT, MOST_TIMEOUT = 6379, 10, 2, 86400

---@param text string?
---@return string?
local function unescape(text)
  if text == nil or text == "" then return nil end
  return (text:gsub("%%(%x%x)", function(digits) return string.char(tonumber(digits, 16)) end))
end

---@param server string
---@return string? host
---@return integer? port
local function read_server(server)
  local host, rest = server:match "^%[([%x:.]+)%](.*)$"
  if not host then host, rest = server:match "^([%w._-]+)(.*)$" end
  local port = rest == "" and DEFAULT_PORT or rest and tonumber(rest:match "^:(%d+)$" or "")
  if port and port >= 1 and port <= 65535 then return host, port end
end

---@param url string
---@return holdall.RedisAddress?
---@return string? complaint
function address.parse(url)
  local function refuse(fault) return nil, ("the URL %s; write redis://host:port/queue"):format(fault) end
  if url:find "^rediss://" then return nil, "holdall has no TLS; use redis:// through a tunnel" end
  local rest = url:match "^redis://(.*)"
  if not rest then return refuse "has the wrong start" end
  local login, place = rest:match "^(.*)@(.*)$"
  local server, path, query = (place or rest):match "^([^/?]*)([^?]*)(.*)$"
  local host, port = read_server(server)
  if not (host and port) then return refuse "has no host, or a wrong port" end
  local queue = path:match "^/([%w._-]+)$"
  if not queue then return refuse "names no queue of letters, digits, dots, dashes and underscores" end
  local timeout = query == "" and DEFAULT_TIMEOUT or tonumber(query:match "^%?timeout=([%d.]+)$" or "")
  if not (timeout and timeout >= LEAST_TIMEOUT and timeout <= MOST_TIMEOUT) then
    return nil, ("the URL may end only in ?timeout=SECONDS, from %d to %d"):format(LEAST_TIMEOUT, MOST_TIMEOUT)
  end
  local user, password = (login or ""):match "^([^:]*):(.*)$"
  local from_environment = os.getenv "HOLDALL_REDIS_PASSWORD"
  return { host = host, port = port, queue = queue, timeout = timeout, user = unescape(user),
    password = unescape(password or login) or (from_environment ~= "" and from_environment or nil),
    shown = "redis://" .. server .. path }
end

---Takes the user and the password out of any URL in a text.
---@param text string
---@return string
function address.hide_secrets(text) return (text:gsub("(redis%a*:/*).*@", "%1")) end

return address
