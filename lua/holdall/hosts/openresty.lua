-- OpenResty: waits give way to the event loop, and workers have a stand-in for `ngx`.
---@diagnostic disable: duplicate-set-field

local core = require "holdall.core"
local host = require "holdall.host"
local index = require "holdall.names.index"
local registry = require "holdall.codec.registry"
local stand_ins = require "holdall.hosts.stand_ins"
local waits = require "holdall.hosts.openresty_waits"

local openresty = {}

local REASON = "belongs to nginx, and a pool's worker is outside it; use it in the request, and send the result"

---These modules call into nginx through the FFI. On another thread they would race with the event loop.
---@param module string
---@return boolean
local function is_nginxs(module) return (module:find "^ngx%f[.%z]" or module:find "^resty%.core%f[.%z]") ~= nil end

-- The tables of headers have a metatable that resty.core keeps to itself.
local HEADERS = { req = "nginx's request headers", resp = "nginx's response headers" }

---@param get_headers any
---@return table?
local function metatable_in(get_headers)
  for slot = 1, type(get_headers) == "function" and debug.getinfo(get_headers, "u").nups or 0 do
    local _, value = debug.getupvalue(get_headers, slot)
    if type(value) == "table" and type(rawget(value, "__index")) == "function" then return value end
  end
end

---@param headers table
---@param name any
---@return any
local function find_header(headers, name)
  if type(name) == "string" then return rawget(headers, (name:lower():gsub("_", "-"))) end
end

---@class holdall.NginxBrief: holdall.HostBrief
---@field prefix string

---@param ngx table
function openresty.adapt(ngx)
  host.api, host.api_name, host.provides = ngx, "ngx", is_nginxs
  function host.brief() return { host = "openresty", api = stand_ins.sketch(ngx), prefix = ngx.config.prefix() } end
  for part, name in next, HEADERS do
    registry.register(name, metatable_in(ngx[part] and ngx[part].get_headers) or false)
  end
  waits.adapt(ngx)
  index.add_builtin(core.wait_any, "holdall", "wait_any")
  for _, name in ipairs { "create", "resume", "running", "status", "wrap", "yield" } do
    index.add_builtin(coroutine[name], "coroutine", name)
  end
end

---@param brief holdall.NginxBrief
function openresty.enter(brief)
  local ngx = stand_ins.build(brief.api, "ngx", REASON)
  rawset(ngx.config, "prefix", function() return brief.prefix end)
  rawset(ngx, "get_phase", function() return "init" end) -- by which libraries know that there is no request
  host.api, host.api_name, host.provides, package.loaded.ngx = ngx, "ngx", is_nginxs, ngx
  rawset(_G, "ngx", ngx)
  for _, name in next, HEADERS do registry.register(name, { __index = find_header }) end
  local function load_stand_in(module) return stand_ins.build(stand_ins.blank "functions", module, REASON) end
  table.insert(package.loaders, 2, function(module) return is_nginxs(module) and load_stand_in or nil end)
end

return openresty
