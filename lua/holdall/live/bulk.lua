-- Where Lua's own memory piles up. Sizes are estimates, and an object counts for the holder that first reached it.

local ffi = require "ffi"

local paths = require "holdall.live.paths"

require "holdall.interpreted"()

local bulk = {}

local LEAST_BYTES = 1024 * 1024
local OBJECT, STRING, ITEM, FIELD, UPVALUE = 64, 32, 10, 32, 48 -- bytes, with the usual slack

---@param value any
---@param counted table<string, true>
---@return integer
local function string_bytes(value, counted)
  if type(value) ~= "string" or counted[value] then return 0 end
  counted[value] = true
  return STRING + #value
end

---ffi.sizeof gives a type, which converts to a number, and a reference the size of what they stand for.
---@param object ffi.cdata*
---@return integer
local function cdata_bytes(object)
  if tonumber(object) or tostring(ffi.typeof(object)):find("&", 1, true) then return 0 end
  return ffi.sizeof(object) or 0
end

---With the strings in it that have not been counted.
---@param object any
---@param counted table<string, true>
---@return integer
local function own_bytes(object, counted)
  local kind, bytes = type(object), OBJECT
  if kind == "table" then
    for key, value in next, object do
      bytes = bytes + (type(key) == "number" and ITEM or FIELD + string_bytes(key, counted))
        + string_bytes(value, counted)
    end
  elseif kind == "function" then
    for index = 1, debug.getinfo(object, "u").nups do
      bytes = bytes + UPVALUE + string_bytes(select(2, debug.getupvalue(object, index)), counted)
    end
  elseif kind == "cdata" then
    bytes = bytes + cdata_bytes(object)
  end
  return bytes
end

---The objects that hold much, not counting what those in the list hold below them; largest first.
---@param heap holdall.Heap
---@param is_ignored fun(object: any): boolean with all that it holds
---@return holdall.LuaBulk[]
function bulk.find(heap, is_ignored)
  ---@type table<integer, integer|false> false for what is ignored
  local sizes = { [0] = 0 }
  local counted, list = {}, {}
  for number, object in ipairs(heap.objects) do
    sizes[number] = sizes[heap:parent(number)] and not is_ignored(object) and own_bytes(object, counted)
  end
  for number = #sizes, 1, -1 do
    local bytes, parent = sizes[number], heap:parent(number)
    if bytes and bytes >= LEAST_BYTES then
      local route = assert(paths.first(heap, heap.objects[number]))
      list[#list + 1] = { path = route.path, closure = route.closure, bytes = bytes }
    elseif bytes then
      sizes[parent] = sizes[parent] + bytes
    end
  end
  table.sort(list, function(a, b) return a.bytes > b.bytes or (a.bytes == b.bytes and a.path < b.path) end)
  return list
end

return bulk
