-- The two layouts of torch.save: a zip archive since PyTorch 1.6, and pickles in a row before.

local dtypes = require "holdall.dtypes"
local pickle = require "holdall.formats.pickle"
local pytorch_tensors = require "holdall.formats.pytorch_tensors"
local source = require "holdall.formats.source"
local wording = require "holdall.wording"
local zip = require "holdall.formats.zip"

local archive = { name = "PyTorch", has_checksums = true }
local legacy = { name = "older PyTorch" }

local BIG_ENDIAN = "it was saved on a big-endian machine; save it again on another"

---@param file holdall.Source
---@param offset integer
---@param storage holdall.PytorchStorage
local function refuse_missing(file, offset, storage)
  file:fail("corrupt", offset, "the storage '%s' is missing", wording.printable(storage.key, 80))
end

---@param members table<any, holdall.ZipMember>
---@return string? folder that all of PyTorch's members are in
local function folder_of(members)
  for _, member in pairs(members) do
    local folder = member.name:match "^([^/]*/)data%.pkl$"
    if folder then return folder end
  end
end

---@param members holdall.ZipMember[]
---@return boolean
function archive.recognises(members) return folder_of(members) ~= nil end

---@param input holdall.Input
---@param options? table
---@return any
function archive.read(input, options)
  local file, members = zip.open(input, archive.name, options)
  local folder = folder_of(members)
  local order = members[folder .. "byteorder"]
  if order and zip.read(file, order, function(part) return part:read(0, 3, "the byte order") end, true) == "big" then
    file:fail("incompatible", order.offset, BIG_ENDIAN)
  end
  return zip.read(file, members[folder .. "data.pkl"], function(pickled)
    return (pytorch_tensors.read(pickled, 0, function(storage)
      local member = members[folder .. "data/" .. storage.key]
      if not member then refuse_missing(pickled, 0, storage) end
      return zip.read(file, member, function(part)
        part.subject = pickled.subject
        return part:storage(0, storage.dtype, storage.count, storage.alignment)
      end)
    end))
  end, true)
end

---@param start string the first bytes of a file
---@return boolean
function legacy.recognises(start)
  if start:find "^L119547037146038801333356L\n" then return true end -- the same number, in protocol 1
  return start:find "^\128[\2-\5]" ~= nil and start:sub(1, 24):find("\138\10l\252\156F\249 j\168P\25", 1, true) ~= nil
end

---Behind the value stand a list of keys, and then each storage as its count and its elements.
---@param file holdall.Source
---@param offset integer
---@param storages table<string, holdall.PytorchStorage>
---@return table<string, integer> offsets
local function locate(file, offset, storages)
  local keys, at = pickle.read(file, offset, {})
  if type(keys) ~= "table" then file:fail("corrupt", offset, "the list of storages is missing") end
  local offsets = {}
  for _, key in ipairs(keys) do
    local storage = storages[key]
    if not storage or file:unsigned(at, 8, "a storage") ~= storage.count then
      file:fail("corrupt", at, "a storage is not what the pickle says")
    end
    local size = storage.count * dtypes.SIZE[storage.dtype]
    file:require_bytes(at + 8, size, "a storage")
    offsets[key], at = at + 8, at + 8 + size
  end
  file:require_end(at, "several values may have been saved to it in a row")
  return offsets
end

---@param input holdall.Input
---@param options? table
---@return any
function legacy.read(input, options)
  local file = source.new(input, legacy.name, options)
  local _, version_at = pickle.read(file, 0, {})
  local version, system_at = pickle.read(file, version_at, {})
  if version ~= 1001 then file:fail("incompatible", version_at, "holdall reads only version 1001") end
  local system, value_at = pickle.read(file, system_at, {})
  if type(system) == "table" and system.little_endian == false then file:fail("incompatible", system_at, BIG_ENDIAN) end
  -- Only the value tells how wide each storage's elements are, so it is read twice.
  local storages, keys_at = pytorch_tensors.survey(file, value_at)
  local offsets = locate(file, keys_at, storages)
  return (pytorch_tensors.read(file, value_at, function(storage)
    local offset = offsets[storage.key]
    if not offset then refuse_missing(file, keys_at, storage) end
    return file:storage(offset, storage.dtype, storage.count, storage.alignment)
  end))
end

return { archive = archive, legacy = legacy }
