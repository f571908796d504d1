-- safetensors: the length of a JSON header, that header, then the elements of its tensors with no gap between them.

local core = require "holdall.core"
local destination = require "holdall.formats.destination"
local dtypes = require "holdall.dtypes"
local errors = require "holdall.errors"
local json = require "holdall.formats.json"
local source = require "holdall.formats.source"
local steps = require "holdall.steps"
local tensors = require "holdall.formats.tensors"
local wording = require "holdall.wording"

local safetensors = {
  name = "safetensors", holds_only_tensors = true,
  save_options = { max_bytes = true, progress = true, metadata = true },
}

local HEADER_OFFSET = 8
local MAX_HEADER = 100000000 -- the format's own limit
local METADATA = "__metadata__"

local CODES = {
  bool = "BOOL", int8 = "I8", int16 = "I16", int32 = "I32", int64 = "I64", uint8 = "U8", uint16 = "U16",
  uint32 = "U32", uint64 = "U64", float8_e4m3 = "F8_E4M3", float8_e5m2 = "F8_E5M2", float16 = "F16",
  bfloat16 = "BF16", float32 = "F32", float64 = "F64", complex64 = "C64",
}
local DTYPES = {}
for dtype, code in pairs(CODES) do DTYPES[code] = dtype end

-- The types that holdall lacks, with the bits of an element. Such a tensor is a table of its dtype, shape and bytes.
local RAW_BITS = { F4 = 4, F6_E2M3 = 6, F6_E3M2 = 6, F8_E8M0 = 8, F8_E4M3FNUZ = 8, F8_E5M2FNUZ = 8 }

---@param code string
---@return number? bytes of an element
local function width_of(code) return RAW_BITS[code] and RAW_BITS[code] / 8 or dtypes.SIZE[DTYPES[code]] end

---@param start string the first bytes of a file
---@return boolean
function safetensors.recognises(start)
  -- A .t7 file can start so too: if it is one number, or a table of 123 pairs whose index is 0.
  return start:find "^....%z%z%z%z%s*{" ~= nil and not start:find "^\1%z%z%z" and not start:find "^........{%z"
end

---@param file holdall.Source
---@param format string
---@param ... any
local function bad_header(file, format, ...) file:fail("corrupt", HEADER_OFFSET, format, ...) end

---@param file holdall.Source
---@return table header, integer data_offset
local function read_header(file)
  local length = file:unsigned(0, HEADER_OFFSET, "the header")
  file:require_bytes(HEADER_OFFSET, length, "the header")
  if length > MAX_HEADER then bad_header(file, "the header is longer than the format allows") end
  file:charge(HEADER_OFFSET, 4 * length)
  local text = file:read(HEADER_OFFSET, length, "the header")
  return json.object(file, HEADER_OFFSET, text, "the header"), HEADER_OFFSET + length
end

---@param list any
---@return boolean
local function is_list_of_sizes(list)
  if type(list) ~= "table" then return false end
  for key, size in pairs(list) do
    local is_size = type(size) == "number" and size >= 0 and size < 2 ^ 53 and size % 1 == 0
    if type(key) ~= "number" or not is_size then return false end
  end
  return true
end

---@param map any
---@return boolean
local function is_text_map(map)
  if type(map) ~= "table" then return false end
  for key, text in next, map do
    if type(key) ~= "string" or type(text) ~= "string" or not core.is_utf8(key .. " " .. text) then return false end
  end
  return true
end

---@param file holdall.Source
---@param name string
---@param entry any
local function check_entry(file, name, entry)
  name = wording.printable(name, 200)
  if not (type(entry) == "table" and type(entry.dtype) == "string" and is_list_of_sizes(entry.shape)
    and is_list_of_sizes(entry.data_offsets) and #entry.data_offsets == 2) then
    bad_header(file, "'%s' lacks a valid dtype, shape or data_offsets", name)
  end
  if not width_of(entry.dtype) then
    file:fail("incompatible", HEADER_OFFSET, "'%s' has the type %s, which holdall lacks", name,
      wording.printable(entry.dtype, 40))
  end
  local first, last = unpack(entry.data_offsets)
  if tensors.count(entry.shape) * width_of(entry.dtype) ~= last - first then
    bad_header(file, "the shape of '%s' does not match its data_offsets", name)
  end
end

---Checks that the tensors tile the rest of the file. It follows them end to end, as a sort can be made quadratic.
---@param file holdall.Source
---@param entries table<string, table>
---@param offset integer
local function check_tiling(file, entries, offset)
  local end_of, unvisited, highest = {}, 0, 0
  for _, entry in pairs(entries) do
    local first, last = unpack(entry.data_offsets)
    if last > first then end_of[("%.0f"):format(first)], unvisited = last, unvisited + 1 end
    highest = math.max(highest, last)
  end
  file:require_bytes(offset, highest, "the data")
  local reached = 0
  while end_of[("%.0f"):format(reached)] do reached, unvisited = end_of[("%.0f"):format(reached)], unvisited - 1 end
  if unvisited > 0 then file:fail("corrupt", offset + reached, "the tensors overlap, or leave a gap") end
  file:require_end(offset + reached, "no tensor claims them")
end

---@param file holdall.Source
---@param offset integer of the data
---@param entry table
---@return any
local function read_tensor(file, offset, entry)
  local first, dtype = offset + entry.data_offsets[1], DTYPES[entry.dtype]
  file:check_rank(HEADER_OFFSET, #entry.shape)
  if not dtype then
    local bytes = file:storage(first, "uint8", entry.data_offsets[2] - entry.data_offsets[1])
    return { dtype = entry.dtype, shape = entry.shape, bytes = file:deliver(bytes) }
  end
  return file:deliver(file:view(first, file:storage(first, dtype, tensors.count(entry.shape)), 0, entry.shape))
end

---@param file holdall.Source
---@return table<string, any> tensors, table<string, string>? metadata
function safetensors.read_source(file)
  local entries, offset = read_header(file)
  local metadata = entries[METADATA]
  entries[METADATA] = nil
  if metadata == json.cjson().null then metadata = nil end
  if metadata ~= nil and not is_text_map(metadata) then bad_header(file, "the metadata is not a map of strings") end
  for name, entry in pairs(entries) do check_entry(file, name, entry) end
  check_tiling(file, entries, offset)
  for name, entry in pairs(entries) do
    file.subject = name
    entries[name] = read_tensor(file, offset, entry)
  end
  return entries, metadata
end

---@param input holdall.Input
---@param options? table
---@return table<string, any> tensors, table<string, string>? metadata
function safetensors.read(input, options)
  return safetensors.read_source(source.new(input, safetensors.name, options))
end

---@param value any
---@return holdall.Tensor? bytes if the value stands for a tensor of a type that holdall lacks
function safetensors.raw_bytes(value)
  if type(value) ~= "table" or debug.getmetatable(value) or not RAW_BITS[value.dtype] then return nil end
  for key in next, value do
    if key ~= "dtype" and key ~= "shape" and key ~= "bytes" then return nil end
  end
  local bytes = is_list_of_sizes(value.shape) and tensors.accept(value.bytes)
  return bytes and tensors.bytes(bytes) == tensors.count(value.shape) * width_of(value.dtype) and bytes or nil
end

local WHAT_IT_HOLDS = "a .safetensors file holds one plain table from names to tensors"

---@param name any
---@param item any
---@return holdall.Tensor elements, string code, integer[] shape
local function accept_entry(name, item)
  local function refuse(what, advice) destination.refuse(what, steps.path { name }, advice) end
  if type(name) ~= "string" then refuse("a key that is a " .. type(name), WHAT_IT_HOLDS) end
  if name == METADATA then refuse("a reserved name", "pass metadata as the option `metadata`") end
  if not core.is_utf8(name) then refuse("a name that is not UTF-8", "rename it") end
  local raw = safetensors.raw_bytes(item)
  if raw then return raw, item.dtype, item.shape end
  local tensor = tensors.accept(item) or refuse("a " .. type(item), WHAT_IT_HOLDS) --[[@as holdall.Tensor]]
  if not CODES[tensor:dtype()] then refuse("a tensor of " .. tensor:dtype(), "the format lacks that type; use .npy") end
  return tensor, CODES[tensor:dtype()], tensor:shape()
end

---The widest types come first, so that every tensor is aligned.
---@param value any
---@return { name: string, tensor: holdall.Tensor, code: string, shape: integer[], width: integer }[]
local function list_entries(value)
  if type(value) ~= "table" or debug.getmetatable(value) then
    destination.refuse(destination.instead_of_names(value), "value", WHAT_IT_HOLDS)
  end
  local entries = {}
  for name, item in next, value do
    local tensor, code, shape = accept_entry(name, item)
    entries[#entries + 1] =
      { name = name, tensor = tensor, code = code, shape = shape, width = width_of(code) }
  end
  table.sort(entries, function(a, b) return a.width > b.width or (a.width == b.width and a.name < b.name) end)
  return entries
end

---@param metadata table<string, string>
---@return string
local function metadata_field(metadata)
  if not is_text_map(metadata) then
    errors.argument(3, "save", "option 'metadata' must map strings to strings, all of them UTF-8")
  end
  local fields = {}
  for key, text in next, metadata do
    fields[#fields + 1] = json.cjson().encode(key) .. ":" .. json.cjson().encode(text)
  end
  table.sort(fields)
  return ('"%s":{%s}'):format(METADATA, table.concat(fields, ","))
end

---@param file_path string
---@param value any
---@param options? table
function safetensors.write(file_path, value, options)
  -- cjson only quotes the strings: it would round a large offset, and write an empty shape as an object.
  local fields, pieces, offset = { options and options.metadata and metadata_field(options.metadata) }, {}, 0
  for _, entry in ipairs(list_entries(value)) do
    local tensor = entry.tensor
    local last = offset + tensors.bytes(tensor)
    fields[#fields + 1] = ('%s:{"dtype":"%s","shape":[%s],"data_offsets":[%.0f,%.0f]}'):format(
      json.cjson().encode(entry.name), entry.code, tensors.join(entry.shape, ","), offset, last)
    pieces[#pieces + 1], offset = tensor, last
  end
  local header = "{" .. table.concat(fields, ",") .. "}"
  header = header .. (" "):rep(-(HEADER_OFFSET + #header) % 64)
  if #header > MAX_HEADER then
    errors.raise("too_large", "the names and metadata take %s, more than safetensors allows", wording.size(#header))
  end
  table.insert(pieces, 1, destination.little_endian(#header, HEADER_OFFSET) .. header)
  destination.write(file_path, pieces, options)
end

return safetensors
