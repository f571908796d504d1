local in_host = require "in_host"
local jobs = require "jobs"
local t = require "harness"
local uv = require "luv"

if not in_host.has("apt-get", "debians_nginx") then return end

-- They need libluajit2, whose installation would remove the system's LuaJIT.
local ROOT = t.build .. "/nginx"
local PACKAGES = "nginx libnginx-mod-http-lua libnginx-mod-http-ndk lua-resty-core lua-resty-lrucache libluajit2-5.1-2 "
  .. "libpcre3"
local log, status = t.shell(('mk/debian-root --alone "$(dpkg --print-architecture)" %s %s'):format(ROOT, PACKAGES))
assert(status == 0, log)

local function replace(text, old, new)
  local first, last = assert(text:find(old, 1, true))
  return text:sub(1, first - 1) .. new .. text:sub(last + 1)
end

local function free_address()
  local probe = uv.new_tcp()
  assert(probe:bind("127.0.0.1", 0))
  local port = probe:getsockname().port
  probe:close()
  uv.run() -- finishes the closing
  return "127.0.0.1:" .. port
end

-- Serves the configuration on a port of its own while `client(get)` runs. Returns nginx's output and exit code.
local function serve(configuration, client)
  local folder, address = t.temporary_path(), free_address()
  t.shell("mkdir " .. folder)
  local preamble, paths = t.shell "id -u" == "0\n" and "user root;\n" or "", ""
  for _, module in ipairs { "ndk_http_module", "ngx_http_lua_module" } do
    preamble = preamble .. ("load_module %s/usr/lib/nginx/modules/%s.so;\n"):format(ROOT, module)
  end
  for kind in ("client_body fastcgi proxy scgi uwsgi"):gmatch "%S+" do paths = paths .. kind .. "_temp_path temp;\n" end
  configuration = replace(replace(configuration, "http {", "http {\n" .. paths), "127.0.0.1:8080", address)
  t.write_file(folder .. "/nginx.conf", preamble .. configuration)
  local nginx = assert(io.popen(([[LUA_PATH="%s/usr/share/lua/5.1/?.lua;$LUA_PATH" \
    LD_LIBRARY_PATH=$(printf '%%s:' %s/usr/lib/*-linux-* %s/lib/*-linux-*)%s \
    timeout -s KILL 250 %s/usr/sbin/nginx -p %s -c nginx.conf >%s/output 2>&1; echo $?]])
    :format(ROOT, ROOT, ROOT, ROOT, ROOT, folder, folder)))
  local ok, fault = pcall(function()
    jobs.eventually(function()
      return select(2, t.shell(("test -s %s/nginx.pid || test -s %s/output"):format(folder, folder))) == 0
    end, "nginx starts")
    client(function(...)
      return (t.shell("curl -q --noproxy '*' --parallel --parallel-immediate --no-progress-meter -m 200 "
        .. ("'http://" .. address .. "%s' "):rep(select("#", ...)):format(...)))
    end)
  end)
  t.shell(("kill -QUIT $(cat %s/nginx.pid)"):format(folder))
  local code = tonumber(nginx:read "*a")
  nginx:close()
  local output = t.read_file(folder .. "/output")
  assert(ok, tostring(fault) .. "\n" .. output)
  return output, code
end

local EXAMPLE = t.read_file "examples/openresty/nginx.conf"

-- nginx reaps every child, and reports a pool's worker process that was stopped.
local function check_log(output)
  output = output:gsub("[^\n]*unknown process %d+ exited on signal 9\n", "")
  t.equal(output:match "[^\n]*%[%l+%] %d+#[^\n]*", nil, "a line of the log")
end

t.test("the_example_answers_several_requests_at_once", function()
  local output, code = serve(EXAMPLE, function(get)
    t.equal(get("/count?below=1000", "/count?below=1000", "/count?below=1000", "/count?below=1000"), ("168\n"):rep(4))
    t.equal(get "/stream?below=12", "2\n3\n5\n7\n11\n")
    t.contains(get "/count?below=many", "400 Bad Request")
    t.contains(get "/count?below=1e12", "504 Gateway Time-out")
    t.equal(get "/hits", "7\n")
  end)
  check_log(output)
  t.equal(code, 0)
end)

local output, code = serve([[
  daemon off; worker_processes 2; error_log stderr warn; pid nginx.pid; events {}
  http {
    access_log off;
    lua_shared_dict cache 1m;
    init_by_lua_block {
      print = function(text) io.stdout:write(text, "\n") end
      package.loaded.inside = dofile "tests/hosts/openresty/inside.lua"
    }
    init_worker_by_lua_block { require("inside").start_worker() }
    server {
      listen 127.0.0.1:8080;
      location / { content_by_lua_block { require("inside").run() } }
    }
  }]], function(get) get "/" end)
in_host.relay("in_nginx", output, code)
t.test("nginx_logs_no_warning", function() check_log(output) end)
