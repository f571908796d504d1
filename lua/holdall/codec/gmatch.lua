-- The iterators that string.gmatch makes. Their upvalues are the text, the pattern, and a number whose bits are the
-- offset at which the next search starts.

local errors = require "holdall.errors"

local gmatch = {}

local getupvalue, setupvalue, new_iterator = debug.getupvalue, debug.setupvalue, string.gmatch

require "holdall.interpreted"()

local TEXT, PATTERN, OFFSET = 1, 2, 3
local ONE_BYTE = 2 ^ -1074

---@param iterator function
---@param slot integer
---@return any
local function upvalue(iterator, slot) return (select(2, getupvalue(iterator, slot))) end

local probe = new_iterator("abc", "..")
probe()
local KIND = ("%s"):format(probe) -- has the builtin's number
local is_known = KIND:find "builtin#" and upvalue(probe, TEXT) == "abc" and upvalue(probe, PATTERN) == ".."
  and type(upvalue(probe, OFFSET)) == "number" and upvalue(probe, OFFSET) / ONE_BYTE == 2

---@param fn function
---@return any[]? state the text, the pattern and the offset; nil for any other function
function gmatch.state_of(fn)
  if not is_known or ("%s"):format(fn) ~= KIND then return nil end
  return { upvalue(fn, TEXT), upvalue(fn, PATTERN), upvalue(fn, OFFSET) / ONE_BYTE }
end

---@return function
function gmatch.create() return new_iterator("", "") end

---The VM checks none of the upvalues, so this must.
---@param iterator function
---@param state any
---@return function
function gmatch.fill(iterator, state)
  if not is_known then errors.raise("incompatible", "an iterator of string.gmatch cannot be rebuilt in this LuaJIT") end
  local text, pattern, offset = unpack(type(state) == "table" and state or {}, TEXT, OFFSET)
  if not (type(text) == "string" and type(pattern) == "string" and type(offset) == "number" and offset >= 0
    and offset <= #text + 1) then
    errors.raise("incompatible", "an iterator of string.gmatch came without its text, pattern or offset")
  end
  setupvalue(iterator, TEXT, text)
  setupvalue(iterator, PATTERN, pattern)
  setupvalue(iterator, OFFSET, offset * ONE_BYTE)
  return iterator
end

return gmatch
