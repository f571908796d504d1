-- The members of a zip archive, each as a file to read.

local core = require "holdall.core"
local ffi = require "ffi"
local source = require "holdall.formats.source"
local tensors = require "holdall.formats.tensors"
local wording = require "holdall.wording"

local zip = {}

local EMPTY = "PK\5\6" .. ("\0"):rep(18)

---@class holdall.ZipMember
---@field name string
---@field offset integer
---@field packed_size integer
---@field size number as it claims
---@field crc integer
---@field is_deflated boolean

---@param start string the first bytes of a file
---@return boolean
function zip.recognises(start) return start:find "^PK\3\4" ~= nil or start:find "^PK\5\6" ~= nil end

---All but folders, and what macOS adds to an archive.
---@param input holdall.Input
---@return holdall.ZipMember[]
function zip.members(input)
  local members = {}
  if input.size == #EMPTY and input:read(0, #EMPTY) == EMPTY then return members end -- which minizip refuses
  for _, member in ipairs(core.zip_list(input.file)) do
    if not (member.name:find "/$" or member.name:find "^__MACOSX/") then members[#members + 1] = member end
  end
  return members
end

---@param input holdall.Input
---@param format string
---@param options? table
---@return holdall.Source
---@return table<string, holdall.ZipMember>
function zip.open(input, format, options)
  local file, by_name = source.new(input, format, options), {}
  -- Deflate packs up to a thousandfold, so the caller may allow more than other files get.
  file.is_packed, file.limit = true, file.options.max_bytes or file.options.trusted and math.huge or file.limit
  for _, member in ipairs(zip.members(input)) do
    file:charge(member.offset, source.COST.table + 6 * source.COST.entry + #member.name)
    if by_name[member.name] then
      file:fail("corrupt", member.offset, "two members are called '%s'", wording.printable(member.name, 200))
    end
    by_name[member.name] = member
  end
  return file, by_name
end

---@param archive holdall.Input
---@param member holdall.ZipMember
---@return table input
local function stored(archive, member)
  return {
    origin = member.offset, in_memory = archive.in_memory,
    read = function(_, offset, length) return archive:read(member.offset + offset, length) end,
    storage = function(_, offset, ...) return archive:storage(member.offset + offset, ...) end,
  }
end

---@param bytes holdall.Tensor
---@return table input
local function inflated(bytes)
  local function at(offset) return ffi.cast("const char *", bytes:data()) + offset end
  return {
    in_memory = true,
    read = function(_, offset, length) return length > 0 and ffi.string(at(offset), length) or "" end,
    storage = function(_, offset, length)
      return tensors.view(bytes, length > 0 and offset or 0, { length }):clone()
    end,
  }
end

---Calls `read` with a member as a source. Its CRC is checked first, unless it is stored and will be mapped.
---@generic T
---@param file holdall.Source the archive
---@param member holdall.ZipMember
---@param read fun(part: holdall.Source): T
---@param is_small? boolean true checks it in any case
---@return T
function zip.read(file, member, read, is_small)
  local archive, options, name = file.input, file.options, wording.printable(member.name, 200)
  file.subject = member.name
  local is_possible = member.size <= 1032 * member.packed_size -- deflate's best
  local bytes = is_possible and member.is_deflated and file:new_storage(member.offset, "uint8", member.size) or nil
  -- PyTorch can be told to leave every CRC 0.
  local is_checked = bytes or (member.crc ~= 0 and (is_small or options.verifies or not options.mmap))
  if not is_possible
    or (is_checked and not core.zip_unpack(archive.file, member.offset, member.packed_size, member.crc, bytes)) then
    file:fail("corrupt", member.offset, "the bytes do not match their size or checksum; copy or download it again")
  end
  file.subject = nil
  local input = bytes and inflated(bytes) or stored(archive, member)
  input.path, input.size = ("%s, member '%s'"):format(archive.path, name), member.size
  local value = read(file:part(input, file.format))
  if bytes then
    bytes:release()
    file.spent = file.spent - member.size
  end
  return value
end

return zip
