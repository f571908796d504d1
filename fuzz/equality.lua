-- Whether two values are the same in all that holdall promises to keep: contents, metatables and sharing.
-- The values may be anything that a parser makes of hostile bytes, so every access is raw and nothing recurses far.

local ffi = require "ffi"
local holdall = require "holdall"
local unloadable = require "holdall.formats.unloadable"

local equality = {}

local MOST_ELEMENTS = 2 ^ 16
local KEY_DEPTH = 3

local ELEMENT_BITS = { bool = 8, float8_e4m3 = 8, float8_e5m2 = 8 }

-- For the metatables whose instances are sent by hooks: from an instance to a table of all that its hooks keep.
equality.essence = {}

-- By an FFI type's name, its fields that are floats. LuaJIT takes some NaNs in them for other values, even pointers.
equality.floats = { ["ctype<complex>"] = { "re", "im" }, ["ctype<complex float>"] = { "re", "im" } }

local function is_scalar(value)
  local kind = type(value)
  return kind == "nil" or kind == "boolean" or kind == "number" or kind == "string"
end

-- Each array type that is declared takes a place in the FFI's table for good.
local box_types = {}

local function describe_cdata(value)
  local name = tostring(ffi.typeof(value))
  if tostring(value):find "^ctype" then return "the type " .. name end
  for _, field in ipairs(equality.floats[name] or {}) do assert(type(value[field]) == "number", "a forged value") end
  box_types[name] = box_types[name] or ffi.typeof("$[1]", value)
  local box = box_types[name]()
  box[0] = value
  return name .. ffi.string(box, ffi.sizeof(box))
end

local function elements_of(array, count)
  local bits = ELEMENT_BITS[array:dtype()] or array:dtype():match "%d+"
  return count == 0 and "" or ffi.string(array:data(), count * bits / 8)
end

local function describe_first(tensor)
  local index = {}
  for dimension in ipairs(tensor:shape()) do index[dimension] = 1 end
  local element = tensor:get(unpack(index))
  return type(element) == "cdata" and describe_cdata(element) or tostring(element)
end

local function describe_userdata(value)
  if holdall.is_tensor(value) then
    local count = value:count()
    local copy = count <= MOST_ELEMENTS and value:clone()
    local elements = copy and elements_of(copy, count) or ""
    if copy then copy:release() end
    local first = count > 0 and describe_first(value) or ""
    return ("tensor %s[%s] "):format(value:dtype(), table.concat(value:shape(), "x")) .. first .. elements
  end
  if debug.getmetatable(value) then return "storage " .. value:dtype() .. " " .. elements_of(value, #value) end
  return tostring(value)
end

local function is_closure(value)
  return type(value) == "function" and debug.getinfo(value, "S").linedefined >= 0 and not unloadable.original(value)
end

-- All of a value but what a table or a closure holds.
local function describe(value)
  local kind = type(value)
  if kind == "number" then return ("number %.17g"):format(value) end
  if kind == "string" then return "string " .. value end
  if kind == "userdata" then return describe_userdata(value) end
  if kind == "cdata" then return describe_cdata(value) end
  if kind == "function" and unloadable.original(value) then return "function " .. unloadable.original(value).dump end
  if is_closure(value) then return "closure " .. string.dump(value) end
  return kind == "table" and kind or tostring(value)
end

-- The collector may empty a weak table at any time.
local function contents_of(object)
  local metatable = debug.getmetatable(object)
  if not metatable then return object end
  if type(rawget(metatable, "__mode")) == "string" then return {} end
  return equality.essence[metatable] and equality.essence[metatable](object) or object
end

-- Returns a function that gives one number to all values that look alike down to a depth.
local function new_classifier()
  local numbers, count, known = {}, 0, {}
  local function number_of(text)
    if not numbers[text] then count, numbers[text] = count + 1, count + 1 end
    return numbers[text]
  end
  local function classify(value, depth)
    if type(value) ~= "table" or depth == 0 then return number_of(describe(value)) end
    known[depth] = known[depth] or {}
    if known[depth][value] then return known[depth][value] end
    local parts = { "^" .. classify(debug.getmetatable(value), depth - 1) }
    for key, item in next, contents_of(value) do
      parts[#parts + 1] = classify(key == 0 and 0 or key, depth - 1) .. "=" .. classify(item, depth - 1)
    end
    table.sort(parts)
    known[depth][value] = number_of(table.concat(parts, " "))
    return known[depth][value]
  end
  return classify
end

local Comparison = {}
Comparison.__index = Comparison

function Comparison:fail(format, ...) error(self.what .. ": " .. format:format(...), 0) end

function Comparison:match(a, b)
  if is_scalar(a) and rawequal(a, b) and a ~= 0 then return end
  if not is_scalar(a) and not is_scalar(b) then
    if rawequal(self.forward[a], b) then return end
    if type(self.forward[a]) ~= "nil" or type(self.backward[b]) ~= "nil" then self:fail "sharing differs" end
    self.forward[a], self.backward[b] = b, a
    if rawequal(a, b) then return end
  end
  local one, other = describe(a), describe(b)
  if one ~= other then self:fail("%q became %q", one:sub(1, 200), other:sub(1, 200)) end
  if type(a) == "table" or is_closure(a) then self.pending[#self.pending + 1] = a end
end

function Comparison:group_object_keys(contents)
  local groups = {}
  self.classify = self.classify or new_classifier()
  for key, item in next, contents do
    if not is_scalar(key) then
      local look = self.classify(key, KEY_DEPTH) .. "=" .. self.classify(item, KEY_DEPTH)
      groups[look] = groups[look] or {}
      table.insert(groups[look], key)
    end
  end
  return groups
end

-- A key that is an object cannot be looked up in the copy. Pairs are found by their looks; look-alikes are counted.
function Comparison:match_object_keys(a, b)
  local others = self:group_object_keys(b)
  for look, keys in next, self:group_object_keys(a) do
    local other_keys = others[look] or {}
    if #keys ~= #other_keys then self:fail "a pair whose key is an object differs" end
    if #keys == 1 then
      self:match(keys[1], other_keys[1])
      self:match(rawget(a, keys[1]), rawget(b, other_keys[1]))
    end
  end
end

function Comparison:match_tables(a, b)
  self:match(debug.getmetatable(a), debug.getmetatable(b))
  a, b = contents_of(a), contents_of(b)
  local surplus, has_object_keys = 0, false
  for key, item in next, a do
    surplus = surplus + 1
    if is_scalar(key) then self:match(item, rawget(b, key)) else has_object_keys = true end
  end
  for _ in next, b do surplus = surplus - 1 end
  if surplus ~= 0 then self:fail("a table lost %d keys", surplus) end
  if has_object_keys then self:match_object_keys(a, b) end
end

function Comparison:match_closures(a, b)
  self:match(getfenv(a), getfenv(b))
  for slot = 1, debug.getinfo(a, "u").nups do
    local cell, other = debug.upvalueid(a, slot), debug.upvalueid(b, slot)
    if (self.forward[cell] or other) ~= other or (self.backward[other] or cell) ~= cell then
      self:fail "the sharing of upvalues differs"
    end
    self.forward[cell], self.backward[other] = other, cell
    self:match(select(2, debug.getupvalue(a, slot)), select(2, debug.getupvalue(b, slot)))
  end
end

-- Raises unless `copy` is the same as `original`. `what` names the copy in the error.
function equality.check(original, copy, what)
  local comparison = setmetatable({ what = what, forward = {}, backward = {}, pending = {} }, Comparison)
  comparison:match(original, copy)
  while #comparison.pending > 0 do
    local object = table.remove(comparison.pending)
    local match = type(object) == "table" and comparison.match_tables or comparison.match_closures
    match(comparison, object, comparison.forward[object])
  end
end

return equality
