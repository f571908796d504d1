-- The globals that travel with functions, and the overlay through which the decoded functions see them.

local closures = require "holdall.codec.closures"
local errors = require "holdall.errors"
local standard = require "holdall.standard"
local tags = require("holdall.core").tags
local wording = require "holdall.wording"

local globals = {}

local next, rawget, rawset, setmetatable, type = next, rawget, rawset, setmetatable, type
local getmetatable, global_table = debug.getmetatable, _G

globals.table = global_table

---@type table<table, true>
globals.overlays = setmetatable({}, { __mode = "k" })

---An overlay's metatable. The globals that its functions only read are the overlay's own fields.
---@class holdall.OverlayRules
---@field __index table|function
---@field __newindex table|function
---@field assigned table<string, true>?
---@field defaults table<string, any>? the sender's values of those, until the receiver has its own
---@field required table<string, true>? what the receiver must have

---@type holdall.OverlayRules
local PLAIN_RULES = { __index = global_table, __newindex = global_table }

---What a function in this scope would read. Raw, as a strict _G raises for a name that is not set.
---@param scope table
---@param name string
---@return any
local function value_in(scope, name)
  local value = rawget(scope, name)
  if type(value) ~= "nil" or not globals.overlays[scope] then return value end
  value = rawget(global_table, name)
  local defaults = getmetatable(scope).defaults
  if type(value) == "nil" and defaults then return defaults[name] end
  return value
end

---The overlay's number, and the names and values of a prototype's globals that travel; or nothing if none does.
---In the list, the list itself is the value that says "assigns it".
---@param session table
---@param dump string
---@param scope table _G, or the overlay of a function that was itself received
---@param left_behind table<string, any>? names that the receiver defines
---@return integer?, any[]?
function globals.list(session, dump, scope, left_behind)
  local prototype, list = closures.prototypes[dump], nil
  for i = 1, #prototype.globals do
    local name = prototype.globals[i]
    local value = value_in(scope, name)
    if type(value) ~= "nil" and not standard.owns_global(name, value) and not (left_behind and left_behind[name]) then
      list = list or {}
      if prototype.assigns[name] then list[#list + 1], list[#list + 2] = name, list end
      if prototype.reads[name] then list[#list + 1], list[#list + 2] = name, value end
    end
  end
  if not list then return nil, nil end
  local numbers = session.overlay_numbers or { count = 0 }
  session.overlay_numbers = numbers
  if not numbers[scope] then numbers[scope], numbers.count = numbers.count, numbers.count + 1 end
  return numbers[scope], list
end

---@return table
function globals.new_overlay()
  local overlay = setmetatable({}, PLAIN_RULES) --[[@as table]]
  globals.overlays[overlay] = true
  return overlay
end

---@param overlay table
---@return holdall.OverlayRules
local function own_rules(overlay)
  if getmetatable(overlay) == PLAIN_RULES then
    setmetatable(overlay, { __index = global_table, __newindex = global_table })
  end
  return getmetatable(overlay)
end

---Assigned globals are read and written raw: the sender had them, so a strict receiver has no cause to object.
---@param rules holdall.OverlayRules
local function start_assigning(rules)
  local assigned, defaults = {}, {}
  rules.assigned, rules.defaults = assigned, defaults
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
end

---Adds one entry of a list of globals. The entries for one name may come in any order.
---@param overlay table
---@param name string
---@param value any
---@param mark integer a tag, which matters where the value is nil
function globals.define(overlay, name, value, mark)
  local rules = getmetatable(overlay)
  if mark == tags["receiver's global"] then
    rules = own_rules(overlay)
    rules.required = rules.required or {}
    rules.required[name] = true
  elseif mark == tags["assigned global"] then
    rules = own_rules(overlay)
    if not rules.assigned then start_assigning(rules) end
    if not rules.assigned[name] then rules.assigned[name], rules.defaults[name] = true, rawget(overlay, name) end
    rawset(overlay, name, nil)
  else
    rawset(rules.assigned and rules.assigned[name] and rules.defaults or overlay, name, value)
  end
end

---@param overlay table
function globals.check_overlay(overlay)
  local rules = getmetatable(overlay)
  if not rules.required then return end
  for name in next, rules.required do
    if type(rawget(global_table, name)) == "nil" and not (rules.assigned and rules.assigned[name]) then
      errors.raise("missing", "the global '%s' is a C function or userdata that the sender could not send, and it is "
        .. "not set here; set it on the receiver, in a pool's `init` for instance", wording.printable(name, 80))
    end
  end
end
require "holdall.interpreted"(globals.check_overlay)

-- A trace would keep the objects that it was recorded on alive. An overlay's own functions stay compilable.
pcall(require("jit").off, globals.list)
pcall(require("jit").off, globals.define)

return globals
