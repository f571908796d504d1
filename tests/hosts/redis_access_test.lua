-- URLs, passwords, and what is said when Redis cannot be used.

local address = require "holdall.pool.redis.address"
local holdall = require "holdall"
local rig = require "redis_rig"
local t = require "harness"

local PASSWORD, ESCAPED = "s3cret/@: %", "s3cret%2F%40%3A%20%25"

local function check_silent(text)
  assert(not text:find "s3cret", text)
  return text
end

local function run(words, prefix)
  local output, code = t.shell(("timeout 60 env %s %s %s"):format(prefix or "", rig.command, words))
  return check_silent(output), code
end

t.test("a_url_gives_its_parts", function()
  t.same(address.parse("redis://me%40work:" .. ESCAPED .. "@[::1]:7000/a.b-c?timeout=2.5"), { host = "::1", port = 7000,
    queue = "a.b-c", user = "me@work", password = PASSWORD, timeout = 2.5, shown = "redis://[::1]:7000/a.b-c" })
  t.same(address.parse "redis://:a/b@c@host/q", { host = "host", port = 6379, queue = "q", password = "a/b@c",
    timeout = 10, shown = "redis://host/q" })
  t.equal(address.parse "redis://alone@host/q".password, "alone")
end)

t.test("a_bad_url_is_not_repeated", function()
  for url, complaint in pairs {
    ["s3cret"] = "wrong start", ["http://:s3cret@host/q"] = "wrong start", ["rediss://:s3cret@host/q"] = "TLS",
    ["redis://:s3cret/q"] = "no host", ["redis://me:s3cret/q"] = "wrong port", ["redis://host:70000/q"] = "wrong port",
    ["redis://:s3cret@host:1"] = "no queue", ["redis://host:1/a s3cret"] = "no queue",
    ["redis://host:1/q?password=s3cret"] = "?timeout=", ["redis://host:1/q?timeout=0"] = "?timeout=",
  } do
    local place, text = address.parse(url)
    t.equal(place, nil)
    t.contains(check_silent(text), complaint)
  end
end)

rig.test("a_bad_url_is_an_argument_error_that_shows_a_good_one", function(redis)
  local COMPLAINT, good = "underscores; write redis://host:port/queue", redis:url(nil, ":s3cret@")
  check_silent(t.raises(function() holdall.pool { redis = good .. "/" } end, "bad argument #1 to 'pool'", COMPLAINT))
  local output, code = run("worker " .. good .. "/")
  t.equal(t.contains(output, COMPLAINT) and code, 2)
  for _, words in ipairs { good, "worker --url=" .. good } do t.equal(select(2, run(words)), 2) end
end)

rig.test("a_password_comes_from_the_url_or_the_environment_and_is_never_printed", function(redis)
  local url = redis:url(nil, ":" .. ESCAPED .. "@")
  local worker = redis:worker(redis:url(), "HOLDALL_REDIS_PASSWORD=" .. t.quote(PASSWORD))
  local pool = redis:pool { redis = url }
  t.equal(pool:submit(math.abs, -1):wait(60), 1)
  check_silent(tostring(pool))
  redis.password = PASSWORD
  redis:call("ACL", "SETUSER", "me", "on", ">s3cret2", "~holdall:test:*", "+@all")
  local named = redis:worker(redis:url(nil, "me:s3cret2@"))
  t.equal(redis:pool { redis = redis:url(nil, "me:s3cret2@") }:submit(math.abs, -1):wait(60), 1)
  for login, complaint in pairs { [""] = "wants a password", [":s3cret3@"] = "refuses the user or the password" } do
    check_silent(t.raises(function() redis:pool { redis = redis:url(nil, login) } end, "holdall: io:", complaint))
    t.contains(run("worker " .. redis:url(nil, login)), "holdall: io:", complaint)
  end
  redis.server:kill()
  named:await "trying again"
  check_silent(worker:output() .. named:output())
end, "--requirepass " .. t.quote(PASSWORD))

rig.test("a_server_that_repeats_the_password_is_not_quoted", function(redis)
  check_silent(t.raises(function() redis:pool { redis = redis:url(nil, ":s3cret@") } end, "refuses"))
end, "--rename-command AUTH ''")

rig.test("a_server_that_is_silent_or_gone_is_an_error_at_the_start", function(redis)
  local url = redis:url(2, ":s3cret@")
  redis.server:signal "STOP"
  t.equal(t.raises(function() redis:pool { redis = url } end), "holdall: io: " .. redis:url() .. ": timeout")
  redis.server:kill()
  local refused = "holdall: io: " .. redis:url() .. ": connection refused"
  t.equal(t.raises(function() redis:pool { redis = url } end), refused)
  t.same({ run("worker " .. t.quote(url)) }, { refused .. "\n", 1 })
end)

rig.test("neovim_can_own_a_pool_though_it_exports_a_name_of_luasockets", function(redis)
  if select(2, t.shell "command -v nvim") ~= 0 then t.skip "Neovim is not installed" end
  redis:worker()
  local script = t.temporary_file(([[
    local pool = require "holdall".pool { redis = %q }
    io.stdout:write(pool:submit(math.abs, -7):wait(60))
    pool:close()]]):format(redis:url()))
  local command = "timeout 100 nvim --headless -u NONE -i NONE -n -c %s -c quit </dev/null"
  t.same({ t.shell(command:format(t.quote("luafile " .. script))) }, { "7", 0 })
end)

rig.test("the_client_is_loaded_only_for_redis_and_its_absence_is_explained", function(redis)
  local output = t.run_lua([[
    local holdall = require "holdall"
    local pool = holdall.pool { redis = ... }
    pool:imap(print, { 1, 2, 3 })
    pool:close()
    print(package.loaded.redis, package.loaded.socket)
    package.path = package.searchpath("holdall", package.path):gsub("holdall%.lua$", "?.lua")
    holdall.pool { workers = 1 }:close()
    print(pcall(holdall.pool, { redis = ... }))]], redis:url())
  t.equal(output, "nil\tnil\nfalse\tholdall: missing: module 'redis' not found; for Redis, install lua-redis, or the \z
    rock redis-lua\n")
  t.equal(redis:call "DBSIZE", 0)
end)
