-- holdall: carries Lua values, closures and tensors included, to other threads, processes and files.
-- docs/reference.md describes every name in this table.

setfenv(1, getfenv(require "holdall.lazy"))

local core = require "holdall.core"
local lazy = require "holdall.lazy"
local naming = require "holdall.names.naming"
local registry = require "holdall.codec.registry"
require "holdall.codec.policy" -- now, as the search path or `require` may change before the codec needs it

require("holdall.hosts").adapt()

---A function of a module that loads on first use, so that a worker starts with the codec alone.
---@param module string
---@param name string
---@return function
local function from(module, name)
  return function(...) return lazy(module)[name](...) end
end

local stop_check

---@return boolean
local function is_stopped()
  if not stop_check then stop_check = lazy "holdall.pool.stop_check" end
  return stop_check() ~= 0
end

local holdall = {
  version = core.version,

  encode = core.encode,
  decode = core.decode,
  share = core.share,
  register = registry.register,
  by_value = naming.by_value,

  tensor = core.tensor,
  totensor = core.totensor,
  is_tensor = core.is_tensor,

  audit = from("holdall.audit", "audit"),
  audit_file = from("holdall.audit", "audit_file"),
  diff = from("holdall.audit.diff", "diff"),
  snapshot = from("holdall.live", "snapshot"),
  census = from("holdall.live", "census"),
  why = from("holdall.live", "why"),
  leaks = from("holdall.live", "leaks"),

  pool = from("holdall.pool", "new"),
  channel = core.channel,
  wait_any = core.wait_any,
  is_stopped = is_stopped,

  save = from("holdall.files", "save"),
  load = from("holdall.files", "load"),
  appender = from("holdall.files", "appender"),
  records = from("holdall.files", "records"),
}

return setmetatable(holdall, {
  __index = function(_, name) return name == "msgpack" and lazy "holdall.msgpack" or nil end,
})
