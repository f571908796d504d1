-- Plain MessagePack, to and from other languages. docs/foreign-formats.md describes it.

setfenv(1, getfenv(require "holdall.lazy"))

local core = require "holdall.core"
local errors = require "holdall.errors"
local steps = require "holdall.steps"
local ffi = require "ffi"

local int64, uint64 = ffi.typeof "int64_t", ffi.typeof "uint64_t"

local Extension = {}

function Extension.__eq(a, b) return a.type == b.type and a.bytes == b.bytes end
function Extension:__tostring() return ("msgpack.ext(%d, %d bytes)"):format(self.type, #self.bytes) end

local Map = {}

function Map:__tostring() return ("msgpack.map: %p"):format(self) end

---@param is_signed boolean
---@return ffi.cdata*
local function make_integer(is_signed) return is_signed and int64() or uint64() end

---@param cdata any
---@return boolean? is_signed nil unless it is a 64-bit integer
local function is_signed(cdata)
  local kind = ffi.typeof(cdata)
  -- A ctype object has the type that it stands for, but not its bytes.
  if (kind ~= int64 and kind ~= uint64) or tostring(cdata):find "^ctype" then return nil end
  return kind == int64
end

---Whether no two keys are written alike. As keys, 1, 1LL and another 1LL are three.
---@param map table
---@return boolean
local function keys_differ(map)
  local seen = {}
  for key in next, map do
    local is_integer = type(key) == "cdata" and is_signed(key) ~= nil
    if is_integer or (type(key) == "number" and key % 1 == 0 and math.abs(key) <= 2 ^ 53) then
      local digits = is_integer and tostring(key):match "^%-?%d+" or ("%.0f"):format(key)
      if seen[digits] then return false end
      seen[digits] = true
    end
  end
  return true
end

---@param what string
---@param keys any[] that lead to it
local function refuse(what, keys)
  errors.raise("unsendable", "%s at %s; MessagePack cannot express it, so make it plain data or use holdall.encode",
    what, steps.path(keys))
end

-- As classes of this module the metatables go by name, so they are the same in a worker.
local msgpack = { Extension = Extension, Map = Map }

msgpack.encode, msgpack.decode, msgpack.null =
  core.msgpack_codec(Extension, Map, make_integer, is_signed, keys_differ, refuse)

---An extension value.
---@param type integer from -128 to 127
---@param bytes string
---@return holdall.msgpack.Extension
function msgpack.ext(type, bytes)
  errors.check_type(type, "number", 1, "ext")
  errors.check_type(bytes, "string", 2, "ext")
  if type % 1 ~= 0 or type < -128 or type > 127 then
    errors.argument(1, "ext", "the type must be an integer from -128 to 127")
  end
  return setmetatable({ type = type, bytes = bytes }, Extension)
end

---Marks a table as a map, even if it is empty or its keys are 1 to n.
---@param map table
---@return table map
function msgpack.map(map)
  errors.check_type(map, "table", 1, "map")
  if (debug.getmetatable(map) or Map) ~= Map then errors.argument(1, "map", "the table has a metatable") end
  return setmetatable(map, Map)
end

return msgpack
