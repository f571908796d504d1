-- Looks into FFI types. Their printed names do not serve: an anonymous struct is only "struct 100".

local bit = require "bit"
local ffi = require "ffi"

local ctypes = {}

local band, concat, ipairs, rshift, tonumber, tostring = bit.band, table.concat, ipairs, bit.rshift, tonumber, tostring
local typeinfo = ffi.typeinfo ---@diagnostic disable-line: undefined-field

-- The fields of the `info` word that ffi.typeinfo gives.
local NUMBER, STRUCT, POINTER, ARRAY, ENUM, TYPEDEF, ATTRIBUTE, FIELD, BITFIELD = 0, 1, 2, 3, 5, 7, 8, 9, 10
local BOOL, FLOAT, UNSIGNED = 0x08000000, 0x04000000, 0x00800000
local VECTOR, COMPLEX, VARIABLE, REFERENCE, UNION = 0x08000000, 0x04000000, 0x00100000, 0x00800000, 0x00800000
local EMBEDDED = 3 -- the attribute of a member without a name

---@alias holdall.TypeInfo { info: integer, size: integer?, sib: integer?, name: string? }

---@param node holdall.TypeInfo
---@return integer
local function kind_of(node) return rshift(node.info, 28) end

---@param node holdall.TypeInfo
---@param flag integer
---@return boolean
local function has(node, flag) return band(node.info, flag) ~= 0 end

---@param node holdall.TypeInfo
---@return integer
local function child_of(node) return band(node.info, 0xffff) end

---Looks through typedefs, qualifiers and references.
---@param id integer
---@return holdall.TypeInfo, integer
local function unwrap(id)
  local node = typeinfo(id)
  local kind = kind_of(node)
  if kind == TYPEDEF or kind == ATTRIBUTE or (kind == POINTER and has(node, REFERENCE)) then
    return unwrap(child_of(node))
  end
  return node, id
end

---The type of a cdata, or that which a type object stands for; for a reference, that of what it refers to.
---@param cdata ffi.cdata*
---@return integer
function ctypes.id_of(cdata)
  local _, id = unwrap(tonumber(ffi.typeof(cdata)) --[[@as integer]])
  return id
end

---A type object looks like an instance to ffi.typeof and ffi.sizeof, but holds none of its bytes.
---@param cdata ffi.cdata*
---@return integer?
function ctypes.id_if_type(cdata)
  local is_type = tonumber(cdata) == tonumber(ffi.typeof(cdata)) and tostring(cdata):find "^ctype<"
  return is_type and ctypes.id_of(cdata) or nil
end

---@param node holdall.TypeInfo
---@return string?
local function scalar_name(node)
  if kind_of(node) == ARRAY and has(node, COMPLEX) then
    return node.size == 8 and "complex float" or node.size == 16 and "complex double" or nil
  end
  if kind_of(node) ~= NUMBER or node.size > 8 then return nil end
  if has(node, BOOL) then return node.size == 1 and "bool" or nil end
  if has(node, FLOAT) then return node.size == 4 and "float" or "double" end
  return (has(node, UNSIGNED) and "uint" or "int") .. 8 * node.size .. "_t"
end

---For an array: its elements' name if they are scalars, its rank and inner dimensions, and the elements' type. Anything
---else is an element, of rank 0.
---@param id integer
---@return string? name, integer rank, integer[] inner, integer? element_id
function ctypes.elements(id)
  local node, rank, inner = unwrap(id), 0, {}
  while kind_of(node) == ARRAY and not has(node, COMPLEX + VECTOR) do
    local element, element_id = unwrap(child_of(node))
    if (element.size or 0) == 0 or kind_of(typeinfo(child_of(node))) == POINTER then return nil, rank, inner end
    if rank > 0 then inner[rank] = node.size / element.size end
    node, rank, id = element, rank + 1, element_id
  end
  return scalar_name(node), rank, inner, id
end

---@param id integer
---@return "pointer"|"struct"|"other"
function ctypes.family(id)
  local kind = kind_of((unwrap(id)))
  return kind == POINTER and "pointer" or kind == STRUCT and "struct" or "other"
end

---@param struct holdall.TypeInfo
---@return holdall.TypeInfo[]
local function fields_of(struct)
  local fields, sibling = {}, struct.sib
  while sibling do
    fields[#fields + 1] = typeinfo(sibling)
    sibling = fields[#fields].sib
  end
  return fields
end

---Whether a field has a type of its own and an offset, unlike a bit field or a constant.
---@param field holdall.TypeInfo
---@return boolean
local function is_member(field)
  return kind_of(field) == FIELD or (kind_of(field) == ATTRIBUTE and band(rshift(field.info, 16), 255) == EMBEDDED)
end

local layout_of

---@param field holdall.TypeInfo
---@return string|false|nil text false if it cannot be copied, nil if it takes no space
local function field_layout(field)
  local name = field.name or ""
  if kind_of(field) == BITFIELD then
    local sign = has(field, BOOL) and "bool" or has(field, UNSIGNED) and "unsigned" or "signed"
    return ("%s@%d.%d %s:%d"):format(name, field.size, band(field.info, 127), sign, band(rshift(field.info, 8), 127))
  elseif is_member(field) then
    local layout = layout_of(child_of(field))
    return layout and ("%s@%d %s"):format(name, field.size, layout) or false
  end
end

---@param struct holdall.TypeInfo
---@return string?
local function struct_layout(struct)
  local fields = {}
  for _, field in ipairs(fields_of(struct)) do
    local text = field_layout(field)
    if text == false then return nil end
    fields[#fields + 1] = text
  end
  return ("%s %d {%s}"):format(has(struct, UNION) and "union" or "struct", struct.size, concat(fields, "; "))
end

---Spells out every field's name, offset and type. Nil for a type that holds a pointer, or has no fixed size.
---@param id integer
---@return string?
function layout_of(id)
  if kind_of(typeinfo(id)) == POINTER then return nil end
  local node = unwrap(id)
  local kind, scalar = kind_of(node), scalar_name(node)
  if scalar or not node.size or has(node, VARIABLE) then return scalar end
  if kind == STRUCT then return struct_layout(node) end
  if kind == ENUM then return layout_of(child_of(node)) end
  local element = kind == ARRAY and layout_of(child_of(node))
  return element and ("%s[%d bytes]"):format(element, node.size) or nil
end

ctypes.layout = layout_of

---Adds the offset and size of each float in a type that has a layout to `found`, and returns that.
---@param id integer
---@param offset integer
---@param found [integer, integer][]
---@return [integer, integer][]
function ctypes.floats(id, offset, found)
  local node = unwrap(id)
  if kind_of(node) == NUMBER and has(node, FLOAT) then
    found[#found + 1] = { offset, node.size }
  elseif kind_of(node) == ARRAY and #ctypes.floats(child_of(node), 0, {}) > 0 then
    local step = unwrap(child_of(node)).size
    for at = offset, offset + node.size - step, step do ctypes.floats(child_of(node), at, found) end
  elseif kind_of(node) == STRUCT then
    for _, field in ipairs(fields_of(node)) do
      if is_member(field) then ctypes.floats(child_of(field), offset + field.size, found) end
    end
  end
  return found
end

return ctypes
