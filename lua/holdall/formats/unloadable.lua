-- Stands in for a function of a .t7 file that must not, or cannot, be loaded.

---@class holdall.StoredUpvalue
---@field name string
---@field value any
---@field cell any the same for upvalues that are one variable

---@class holdall.StoredFunction
---@field reason string the error that a call raises
---@field dump string
---@field upvalues holdall.StoredUpvalue[]

local unloadable = {}

-- What a stand-in holds is its upvalue, not a value here: that may lead back to it, and so would never be collected.
local stand_ins = setmetatable({}, { __mode = "k" })

---@param original holdall.StoredFunction
---@return function
function unloadable.new(original)
  local function stand_in() error(original.reason, 0) end
  stand_ins[stand_in] = true
  return stand_in
end

---@param fn any
---@return holdall.StoredFunction? original nil unless `fn` is a stand-in
function unloadable.original(fn) return stand_ins[fn] and select(2, debug.getupvalue(fn, 1)) end

---@param fn any
---@return string? reason nil unless `fn` is a stand-in
function unloadable.reason(fn)
  local original = unloadable.original(fn)
  return original and original.reason
end

return unloadable
