-- holdall.snapshot, census, leaks and why. A walk of the heap leaves out the frames from these functions inwards.

local census = require "holdall.live.census"
local core = require "holdall.core"
local errors = require "holdall.errors"
local graphs = require "holdall.live.graph"
local leaks = require "holdall.live.leaks"
local snapshots = require "holdall.live.snapshot"
local text = require "holdall.live.text"
local why = require "holdall.live.why"

-- Compiled code would keep what it saw alive.
require "holdall.interpreted"()

local live = {}

local IS_OBJECT = { table = true, ["function"] = true, userdata = true, thread = true, cdata = true }

local Census = { __tostring = text.census, by_path = text.by_path, is_holdall_report = true }
local Why = { __tostring = text.why, is_holdall_report = true }

---@param object any
---@param name string
local function check_object(object, name)
  if IS_OBJECT[type(object)] then return end
  errors.argument(1, name, "table, function, userdata, cdata or coroutine expected, got %s", type(object))
end

---The audit of memory: of all that this state holds, or all that an object reaches.
---@param ... table|function|userdata|thread|ffi.cdata* the object, if any
---@return holdall.Snapshot
function live.snapshot(...)
  if select("#", ...) > 0 then check_object(..., "snapshot") end
  local heap = graphs.take(live.snapshot, { root = ... })
  if select("#", ...) > 0 and heap.graph:node(0) == "roots" then
    errors.argument(1, "snapshot", "a light userdata holds no memory")
  end
  local was_collecting, snapshot = graphs.is_collecting(), snapshots.new(heap)
  if not was_collecting then collectgarbage "stop" end -- leaving compiled code may have started it
  return snapshot
end

---Lists the storages of the process, and where this state's own memory piles up. It collects nothing.
---@return holdall.Census
function live.census() return setmetatable(graphs.without_collector(census.take, live.census), Census) end

---Runs `work`, collects, and says what it left behind.
---@param work function
---@return holdall.Leaks
function live.leaks(work)
  errors.check_type(work, "function", 1, "leaks")
  local before = leaks.before(live.leaks)
  work()
  ---@diagnostic disable-next-line: cast-local-type
  work = nil -- luacheck: ignore 311 (what only its upvalues hold is no leak)
  return (leaks.since(live.leaks, before)) -- no tail call, as this frame is the boundary
end

---The paths that keep an object alive.
---@param object table|function|userdata|thread|ffi.cdata*
---@return holdall.Why
function live.why(object)
  check_object(object, "why")
  -- The portable path cannot count the garbage that still refers to a storage of Torch7's.
  if not core.tuned and package.loaded.torch and type(object) == "userdata" then leaks.collect() end
  return setmetatable(graphs.without_collector(why.explain, live.why, object), Why)
end

return live
