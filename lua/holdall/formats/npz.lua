-- NumPy's .npz: a zip archive of .npy files. holdall writes them stored and aligned, so that they can be mapped.

local core = require "holdall.core"
local destination = require "holdall.formats.destination"
local npy = require "holdall.formats.npy"
local npy_header = require "holdall.formats.npy_header"
local pickle = require "holdall.formats.pickle"
local python_values = require "holdall.formats.python_values"
local source = require "holdall.formats.source"
local steps = require "holdall.steps"
local tensors = require "holdall.formats.tensors"
local zip = require "holdall.formats.zip"
local zip_headers = require "holdall.formats.zip_headers"

local npz = {
  name = "NumPy .npz", has_checksums = true, holds_only_tensors = true,
  save_options = { max_bytes = true, progress = true },
}

---@param members holdall.ZipMember[]
---@return boolean
function npz.recognises(members)
  for _, member in ipairs(members) do
    if member.name:find "%.npy$" then return true end
  end
  return #members == 0
end

---As in NumPy, a member that is no array is its bytes.
---@param part holdall.Source
---@return string
local function read_bytes(part)
  part:charge(0, source.COST.string + part.size)
  return part:read(0, part.size, "the member")
end

---@param part holdall.Source
---@param fields table of the header
---@param offset integer
---@return boolean ok false for a pickle that holds what Lua cannot
---@return any lists at rank 0, the one object
local function read_objects(part, fields, offset)
  local ok, lists = pcall(pickle.read, part, offset, python_values)
  if not ok and not tostring(lists):find "^holdall: incompatible" then error(lists, 0) end
  if ok and #fields.shape == 0 and type(lists) == "table" and not getmetatable(lists) then return true, lists[1] end
  return ok, lists
end

---An array that no tensor or list can be does not cost the others: it arrives as its bytes.
---@param part holdall.Source
---@return any
local function read_array(part)
  if not npy.recognises(part:read(0, 6, "the header")) then part:fail("corrupt", 0, "it is no .npy file") end
  local fields, offset = npy_header.read(part)
  local descr = fields.descr
  if descr.dtype or descr.length then return npy.read_array(part, fields, offset) end
  if descr.kind == "O" then
    local ok, objects = read_objects(part, fields, offset)
    if ok then return objects end
  end
  part:charge(0, 2 * source.COST.table + source.COST.dimension * #fields.shape + #descr.name)
  local bytes = part:deliver(part:storage(offset, "uint8", part.size - offset))
  return { dtype = descr.name, shape = fields.shape, fortran_order = fields.fortran_order or nil, bytes = bytes }
end

---@param input holdall.Input
---@param options? table
---@return table<string, any>
function npz.read(input, options)
  local file, members = zip.open(input, npz.name, options)
  local arrays = {}
  for name, member in pairs(members) do
    local stem = name:match "^(.*)%.npy$"
    local key = stem and not members[stem] and stem or name
    arrays[key] = zip.read(file, member, stem and read_array or read_bytes)
  end
  return arrays
end

local WHAT_IT_HOLDS = "a .npz file holds one plain table from names to tensors"

---@param value any
---@return string[]
local function list_names(value)
  if type(value) ~= "table" or debug.getmetatable(value) then
    destination.refuse(destination.instead_of_names(value), "value", WHAT_IT_HOLDS)
  end
  local names = {}
  for name, item in next, value do
    local function refuse(what, advice) destination.refuse(what, steps.path { name }, advice) end
    if type(name) ~= "string" then refuse("a key that is a " .. type(name), WHAT_IT_HOLDS) end
    if not core.is_utf8(name) or name:find "%z" or name:find "^__MACOSX/" or #name > 65000 then
      refuse("a name that a zip archive cannot have", "rename it")
    end
    if not tensors.accept(item) then refuse("a " .. type(item), WHAT_IT_HOLDS) end
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

---@param file_path string
---@param value any
---@param options? table
function npz.write(file_path, value, options)
  local pieces, directory, offset = {}, {}, 0
  for i, name in ipairs(list_names(value)) do
    local tensor = tensors.accept(value[name]) --[[@as holdall.Tensor]]
    local header = npy.header_of(tensor, steps.path { name })
    local size = #header + tensors.bytes(tensor)
    -- Past max_bytes nothing will be written, so nothing need be read.
    local crc = offset + size <= (options and options.max_bytes or math.huge) and core.zip_crc(header, tensor) or 0
    local local_header, central_header = zip_headers.of_member(name .. ".npy", offset, size, crc)
    pieces[2 * i - 1], pieces[2 * i], directory[i] = local_header .. header, tensor, central_header
    offset = offset + #local_header + size
  end
  local listing = table.concat(directory)
  pieces[#pieces + 1] = listing .. zip_headers.ending(#directory, offset, #listing)
  destination.write(file_path, pieces, options)
end

return npz
