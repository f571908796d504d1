-- An OpenResty service that counts primes on threads, while each nginx worker goes on with its other requests.

local holdall = require "holdall"

local service = {}

-- Made before the fork, so all of nginx's workers have this memory. Each writes its own element.
local hits = holdall.tensor("int32", { 64 }, { shared = true })
local pool

function service.start() pool = holdall.pool { workers = 2 } end

local function is_prime(n)
  for divisor = 2, math.sqrt(n) do
    if n % divisor == 0 then return false end
  end
  return true
end

-- The jobs. A worker has no `ngx`: it gets plain values, and returns them.

local function count_primes(limit)
  local count = 0
  for n = 2, limit - 1 do
    if holdall.is_stopped() then break end
    if is_prime(n) then count = count + 1 end
  end
  return count
end

local function send_primes(limit, primes)
  for n = 2, limit - 1 do
    if is_prime(n) then primes:send(n) end
  end
  primes:close()
end

-- The requests

local function begin()
  hits[ngx.worker.id() + 1] = hits[ngx.worker.id() + 1] + 1
  local limit = tonumber(ngx.var.arg_below)
  return limit and limit >= 0 and limit <= 2 ^ 53 and limit or ngx.exit(ngx.HTTP_BAD_REQUEST)
end

-- /count?below=1000000
function service.count()
  local future = pool:submit(count_primes, begin())
  local ok, count = pcall(future.wait, future, 2) -- only this request waits
  if ok then return ngx.say(count) end
  if not count:find "^holdall: timeout:" then error(count, 0) end
  future:stop()
  return ngx.exit(ngx.HTTP_GATEWAY_TIMEOUT)
end

-- /stream?below=100
function service.stream()
  local primes = holdall.channel { capacity = 64 }
  pool:submit(send_primes, begin(), primes)
  for prime in primes:values() do
    if not (ngx.say(prime) and ngx.flush(true)) then break end
  end
  primes:close() -- ends the job, if the client has left
end

function service.hits()
  local sum = 0
  for _, count in ipairs(hits:totable()) do sum = sum + count end
  ngx.say(sum)
end

return service
