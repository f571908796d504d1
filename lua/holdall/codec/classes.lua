-- Tables that are more than their fields: a class that stays one within a pool, and an instance whose class keeps
-- something for it in a weak table. Both go as an id, which may be empty, and a copy of their fields.

local core = require "holdall.core"
local errors = require "holdall.errors"
local index = require "holdall.names.index"
local kinds = require "holdall.names.kinds"

local classes = {}

local getmetatable, setmetatable, side_tables = debug.getmetatable, debug.setmetatable, index.side_tables

require "holdall.interpreted"()

local PRIVATE = "(private)" -- the key of a list: each side table, and what it has for the object

local OWN = ("%p %.9f "):format(classes, core.now()) -- how the ids of this Lua state's own classes start

---@type table<table, string>, table<string, table>
local ids, by_id = {}, {}
setmetatable(ids, { __mode = "k" })
setmetatable(by_id, { __mode = "v" })
local id_count = 0

---Returns nothing for a table that needs no more than a copy.
---@param object table
---@param is_shared boolean whether it is a class in a pool
---@param with_private boolean
---@return string? id
---@return table? fields
---@return table? private the list among those fields
function classes.take_apart(object, is_shared, with_private)
  local private = {}
  for _, side_table in ipairs(with_private and side_tables or {}) do
    local entry = rawget(side_table, object)
    if type(entry) ~= "nil" and not kinds.is_resource(entry) then -- which is its module's state
      private[#private + 1], private[#private + 2] = side_table, entry
    end
  end
  if not is_shared and not private[1] then return nil end
  if is_shared and not ids[object] then
    id_count = id_count + 1
    ids[object], by_id[OWN .. id_count] = OWN .. id_count, object
  end
  local fields = { [PRIVATE] = private[1] and private }
  for key, value in next, object do fields[key] = value end
  setmetatable(fields, getmetatable(object))
  return is_shared and ids[object] or "", fields, private
end

---@param id string
---@return table
function classes.create(id)
  local class = by_id[id] or {}
  if type(id) == "string" and id ~= "" then ids[class], by_id[id] = id, class end
  return class
end

---@param is_right boolean
local function check(is_right)
  if not is_right then errors.raise("corrupt", "a known table has a wrong id, state or list of side tables") end
end

---Brings a copy up to date. One of this state's own classes is left as it is.
---@param object table
---@param id string
---@param fields table
---@return table object
function classes.fill(object, id, fields)
  check(type(id) == "string" and type(fields) == "table")
  if id:sub(1, #OWN) == OWN and (next(object) ~= nil or getmetatable(object)) then return object end
  local private = rawget(fields, PRIVATE) or {}
  check(type(private) == "table")
  rawset(fields, PRIVATE, nil)
  for key in next, object do rawset(object, key, rawget(fields, key)) end
  for key, value in next, fields do rawset(object, key, value) end
  setmetatable(object, getmetatable(fields))
  for i = 1, #private, 2 do
    local side_table = rawget(private, i)
    check(type(side_table) == "table" and getmetatable(side_table) ~= nil)
    rawset(side_table, object, rawget(private, i + 1))
  end
  return object
end

return classes
