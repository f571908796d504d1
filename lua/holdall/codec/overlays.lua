-- The overlay through which decoded functions see the globals that came with them. A pool's job has none: its globals
-- are set aside for the worker to install.

local errors = require "holdall.errors"
local tags = require("holdall.core").tags
local wording = require "holdall.wording"

local overlays = {}

local next, rawget, rawset, setmetatable, type = next, rawget, rawset, setmetatable, type
local getmetatable, global_table = debug.getmetatable, _G

---@type table<table, true>
overlays.all = setmetatable({}, { __mode = "k" })

---An overlay's metatable. The globals that its functions only read are the overlay's own fields.
---@class holdall.OverlayRules
---@field __index table|function
---@field __newindex table|function
---@field assigned table<string, true>?
---@field defaults table<string, any>? the sender's values of those, until the receiver has its own

---@type holdall.OverlayRules
local PLAIN_RULES = { __index = global_table, __newindex = global_table }

local NO_NAMES = {}

---What a function in this scope would read. Raw, as a strict _G raises for a name that is not set.
---@param scope table
---@param name string
---@return any
function overlays.value_in(scope, name)
  local value = rawget(scope, name)
  if type(value) ~= "nil" or not overlays.all[scope] then return value end
  value = rawget(global_table, name)
  local defaults = getmetatable(scope).defaults
  if type(value) == "nil" and defaults then return defaults[name] end
  return value
end

---A job's first scope is the worker's _G.
---@param session table
---@return table
function overlays.new(session)
  if session.is_job and not session.job_globals then
    session.job_globals = {}
    return global_table
  end
  local overlay = setmetatable({}, PLAIN_RULES) --[[@as table]]
  overlays.all[overlay] = true
  return overlay
end

---Assigned globals are read and written raw: the sender had them, so a strict receiver has no cause to object.
---@param overlay table
---@return holdall.OverlayRules
local function start_assigning(overlay)
  local assigned, defaults = {}, {}
  local rules = { assigned = assigned, defaults = defaults }
  function rules.__index(_, name)
    if not assigned[name] then return global_table[name] end
    local value = rawget(global_table, name)
    if type(value) == "nil" then return defaults[name] end
    if type(defaults[name]) ~= "nil" then defaults[name] = nil end
    return value
  end
  function rules.__newindex(_, name, value)
    if assigned[name] then
      defaults[name] = nil
      rawset(global_table, name, value)
    else
      global_table[name] = value
    end
  end
  setmetatable(overlay, rules)
  return rules
end

---Adds one entry of a list of globals. The entries for one name may come in any order.
---@param session table
---@param overlay table
---@param name string
---@param value any
---@param mark integer a tag, which matters where the value is nil
function overlays.define(session, overlay, name, value, mark)
  local rules = getmetatable(overlay)
  if mark == tags["receiver's global"] then
    session.required = session.required or {}
    session.required[overlay] = session.required[overlay] or {}
    session.required[overlay][name] = true
  elseif overlay == global_table then
    session.job_globals[name] = value
  elseif mark == tags["assigned global"] then
    if not rules.assigned then rules = start_assigning(overlay) end
    if not rules.assigned[name] then rules.assigned[name], rules.defaults[name] = true, rawget(overlay, name) end
    rawset(overlay, name, nil)
  else
    rawset(rules.assigned and rules.assigned[name] and rules.defaults or overlay, name, value)
  end
end

---Ends the decoding. A job's list gains the values of its globals, as the field `globals`.
---@param session table
---@param overlay table
---@param root any
function overlays.check(session, overlay, root)
  local assigned = overlay ~= global_table and getmetatable(overlay).assigned
  if overlay == global_table then root.globals = session.job_globals end
  for name in next, session.required and session.required[overlay] or NO_NAMES do
    if type(rawget(global_table, name)) == "nil" and not (assigned and assigned[name]) then
      errors.raise("missing", "the global '%s' is a C function or userdata that the sender could not send, and it is "
        .. "not set here; set it on the receiver, in a pool's `init` for instance", wording.printable(name, 80))
    end
  end
end

-- A trace would keep the objects that it was recorded on alive. An overlay's own functions stay compilable.
require "holdall.interpreted"(overlays.define)
require "holdall.interpreted"(overlays.check)

return overlays
