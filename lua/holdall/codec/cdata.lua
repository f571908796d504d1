-- FFI data as labels, and back. The grammar has checked their sizes.
-- No text from the wire reaches the FFI's parser, whose table of types is finite.

local ctypes = require "holdall.codec.ctypes"
local errors = require "holdall.errors"
local ffi = require "ffi"
local registry = require "holdall.codec.registry"
local tags = require("holdall.core").tags
local wording = require "holdall.wording"

local cdata = {}

local ipairs, next, select, tonumber, tostring = ipairs, next, select, tonumber, tostring

require "holdall.interpreted"()

---@type table<string, { one: ffi.ctype*, many: ffi.ctype*, size: integer, floats: [integer, integer][] }>
local SCALARS = {}
for _, name in ipairs {
  "bool", "int8_t", "int16_t", "int32_t", "int64_t", "uint8_t", "uint16_t", "uint32_t", "uint64_t",
  "float", "double", "complex float", "complex double",
} do
  local one = ffi.typeof(name)
  local floats = ctypes.floats(ctypes.id_of(one), 0, {})
  SCALARS[name] = { one = one, many = ffi.typeof(name .. "[?]"), size = ffi.sizeof(name) or 0, floats = floats }
end

local MOST_DIMENSIONS = 32

---@type table<integer, ffi.ctype*> by the type of a row
local array_types = {}

-- By a float's size: the bits of its infinity and of its usual NaN, but for the sign.
local INFINITIES = { [4] = 0x7f800000ULL, [8] = 0x7ff0000000000000ULL }
local USUAL_NANS = { [4] = 0x7fc00000ULL, [8] = 0x7ff8000000000000ULL }

---The FFI hands a NaN to Lua as it is, and the VM takes some NaNs for pointers. So this looks at bits alone.
---@param bytes string
---@param offset integer
---@param size integer
---@return boolean
local function is_unusual_nan(bytes, offset, size)
  if bytes:byte(offset + size) % 128 ~= 127 then return false end
  local bits = 127ULL
  for at = offset + size - 1, offset + 1, -1 do bits = bits * 256 + bytes:byte(at) end
  return bits > INFINITIES[size] and bits ~= USUAL_NANS[size]
end

-- To the FFI a plain `char` is the very type int8_t, or on some machines uint8_t. There a layout ends by saying so.
local CHAR = ctypes.layout(ctypes.id_of(ffi.typeof "char"))
local UNSIGNED_CHAR = " where char is unsigned"

---@param entry holdall.Registration
---@return string|false
local function layout_of(entry)
  if entry.layout == nil then
    local layout = entry.ctype_id and ctypes.family(entry.ctype_id) == "struct" and ctypes.layout(entry.ctype_id)
    entry.layout = layout and layout .. (CHAR == "uint8_t" and UNSIGNED_CHAR or "") or false
  end
  return entry.layout
end

---The registration of a cdata's type, and whether the cdata is the type itself.
---@param object ffi.cdata*
---@return holdall.Registration?, boolean
function cdata.registration(object)
  local entry = next(registry.by_ctype_id) and registry.by_ctype_id[ctypes.id_of(object)]
  return entry, entry ~= nil and ctypes.id_if_type(object) ~= nil
end

---@param object ffi.cdata*
---@param id integer
---@return string what, string advice
local function explain(object, id)
  local name, family = tostring(ffi.typeof(object)):match "<(.*)>", ctypes.family(id)
  local _, rank, _, element_id = ctypes.elements(id)
  if ctypes.id_if_type(object) then
    return ("the FFI type '%s'"):format(name), "register it, or call ffi.typeof in the worker"
  elseif family == "pointer" then
    return ("a pointer (%s)"):format(name),
      "send the tensor or array that it points into, or register its type with hooks"
  elseif family == "struct" and ctypes.layout(id) then
    return ("a struct that has no name (%s)"):format(name), "register its type on both sides"
  elseif rank > 0 and element_id and ctypes.family(element_id) == "struct" and ctypes.layout(element_id) then
    return ("an array of a struct that has no name (%s)"):format(name), "register the struct's type on both sides"
  elseif family == "struct" then
    return ("a struct that holds a pointer or has no fixed size (%s)"):format(name), "register its type with hooks"
  end
  return ("FFI data of type '%s'"):format(name), "register its type with hooks"
end

---A tag and its labels; or nil, what the object is, and what to do about it.
---@param object ffi.cdata*
---@return any[]? labels, string? what, string? advice
function cdata.describe(object)
  local id = ctypes.id_of(object)
  if ctypes.id_if_type(object) then return nil, explain(object, id) end
  local name, rank, inner, element_id = ctypes.elements(id)
  if registry.plain_ctypes[id] == nil then registry.plain_ctypes[id] = true end -- a reference to it has another id
  if name and rank == 0 then
    local box = SCALARS[name].many(1)
    box[0] = object
    return { tags["FFI scalar"], name, ffi.string(box, SCALARS[name].size) }
  end
  local size, entry, labels = ffi.sizeof(object), registry.by_ctype_id[element_id], nil
  if name and size then
    labels = { tags["FFI array"], name, ffi.string(object, size) }
  elseif entry and size and not entry.hooks and layout_of(entry) then
    labels = { tags[rank == 0 and "FFI struct" or "FFI structs"], entry.name, entry.layout, ffi.string(object, size) }
  end
  if not labels or rank > MOST_DIMENSIONS then return nil, explain(object, id) end
  for _, dimension in ipairs(inner) do labels[#labels + 1] = ("%d"):format(dimension) end
  return labels
end

---@param name string
---@param bytes string
---@return ffi.cdata*
---@return [integer, integer][] floats the offset and size of each, for the decoder to make more like it
function cdata.scalar(name, bytes)
  local scalar = SCALARS[name]
  local box = scalar.many(1)
  ffi.copy(box, bytes, #bytes)
  for i, float in ipairs(scalar.floats) do
    if is_unusual_nan(bytes, float[1], float[2]) then
      ffi.cast(float[2] == 4 and "float *" or "double *", box)[i - 1] = 0 / 0
    end
  end
  return scalar.one(box[0]), scalar.floats
end

---Only trusted input gets here, as each new inner dimension takes a place in the FFI's table of types.
---@param row ffi.ctype* an element's type
---@param bytes string
---@param ... string the dimensions but the first
---@return ffi.cdata*
local function new_array(row, bytes, ...)
  for i = select("#", ...), 1, -1 do row = ffi.typeof("$[$]", row, tonumber((select(i, ...)))) end
  array_types[ctypes.id_of(row)] = array_types[ctypes.id_of(row)] or ffi.typeof("$[?]", row)
  local array = ffi.new(array_types[ctypes.id_of(row)], #bytes / ffi.sizeof(row))
  ffi.copy(array, bytes, #bytes)
  return array
end

---@param name string
---@param ... string its bytes and dimensions
---@return ffi.cdata*
function cdata.array(name, ...) return new_array(SCALARS[name].one, ...) end

---Such a NaN cannot be mended in a struct, where its bytes may be those of an integer in the same union.
---@param entry holdall.Registration
---@param bytes string
local function refuse_unusual_nans(entry, bytes)
  entry.floats = entry.floats or ctypes.floats(entry.ctype_id, 0, {})
  for _, float in ipairs(entry.floats) do
    if is_unusual_nan(bytes, float[1], float[2]) then
      errors.raise("untrusted", "a '%s' whose float at offset %d is a NaN that LuaJIT could take for a pointer; pass "
        .. "{ trusted = true } if you would run code from whoever wrote it", wording.printable(entry.name), float[1])
    end
  end
end

---Whether two layouts differ only in fields that each side may have declared as `char`.
---@param sent string
---@param own string
---@return boolean
local function is_alike_but_for_char(sent, own)
  local fields, marks = sent:gsub(UNSIGNED_CHAR .. "$", "")
  local senders_char, next_own = marks > 0 and "uint8_t" or "int8_t", own:gmatch " (u?int8_t)"
  fields = fields:gsub(" (u?int8_t)", function(name)
    return next_own() == CHAR and name == senders_char and " " .. CHAR or nil
  end)
  return fields == own:gsub(UNSIGNED_CHAR .. "$", "")
end

---@param entry holdall.Registration
---@param layout string
local function check_layout(entry, layout)
  local own = not entry.hooks and layout_of(entry)
  if layout ~= own and not (own and is_alike_but_for_char(layout, own)) then
    errors.raise("incompatible", "'%s' was sent as %s, and is %s here; declare and register it alike on both sides",
      wording.printable(entry.name), wording.printable(layout, 300), own or "no struct without hooks or pointers")
  end
end

---@param entry holdall.Registration
---@param layout string
---@param ... string its bytes and dimensions
---@return ffi.cdata*
function cdata.structs(entry, layout, ...)
  check_layout(entry, layout)
  return new_array(entry.value, ...)
end

---@param entry holdall.Registration
---@param trusted boolean?
---@param layout string
---@param bytes string
---@return ffi.cdata*
---@return [integer, integer][] floats as for a scalar
function cdata.struct(entry, trusted, layout, bytes)
  check_layout(entry, layout)
  if not trusted then refuse_unusual_nans(entry, bytes) end
  local struct = ffi.new(entry.value)
  ffi.copy(struct, bytes, #bytes)
  return struct, not trusted and entry.floats or {}
end

return cdata
