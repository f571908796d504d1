-- Sharded safetensors: an index in JSON says which file of its folder has each tensor.

local input = require "holdall.files.input"
local json = require "holdall.formats.json"
local safetensors = require "holdall.formats.safetensors"
local source = require "holdall.formats.source"
local wording = require "holdall.wording"

local sharded = { name = "safetensors index" }

local MAX_INDEX = 100000000 -- as for the header of a shard

---@param text string
---@return string
local function without_bom(text) return (text:gsub("^\239\187\191", "")) end

---@param start string the first bytes of a file
---@return boolean
function sharded.recognises(start)
  return without_bom(start):find "^%s*{" ~= nil and start:find('"weight_map"', 1, true) ~= nil
end

---@param file holdall.Source
---@return table<string, string> homes the shard of each tensor
---@return string[] shards
local function read_index(file)
  if file.size > MAX_INDEX then file:fail("too_large", 0, "an index has at most %s", wording.size(MAX_INDEX)) end
  file:charge(0, 4 * file.size)
  local homes = json.object(file, 0, without_bom(file:read(0, file.size, "the index")), "the index").weight_map
  if type(homes) ~= "table" or homes[1] ~= nil then file:fail("corrupt", 0, "the index has no weight_map") end
  local shards, is_listed = {}, {}
  for name, shard in pairs(homes) do
    -- A file from a stranger must not choose what else is read.
    if type(shard) ~= "string" or not shard:find "^[^/%z]+%.safetensors$" then
      file:fail("incompatible", 0, "the shard of '%s' is no .safetensors file in the index's own folder",
        wording.printable(name, 200))
    end
    if not is_listed[shard] then shards[#shards + 1], is_listed[shard] = shard, true end
  end
  table.sort(shards)
  return homes, shards
end

---@param file holdall.Source the index
---@param path string
---@return table<string, any> tensors, table<string, string>? metadata
local function read_shard(file, path)
  local shard = input.open(path, nil, file.options.access == "random")
  file.limit = math.min(file.options.max_bytes or math.huge, file.limit + source.MEMORY_PER_BYTE * shard.size)
  local ok, found, metadata = pcall(safetensors.read_source, file:part(shard, safetensors.name))
  shard:close()
  if not ok then error(found, 0) end
  return found, metadata
end

---@param index holdall.Input
---@param options? table
---@return table<string, any> tensors, table<string, string>? metadata that of all shards
function sharded.read(index, options)
  local file = source.new(index, sharded.name, options)
  local homes, shards = read_index(file)
  local all, all_metadata = {}, {}
  for _, shard in ipairs(shards) do
    local found, metadata = read_shard(file, (index.path:match "^.*/" or "") .. shard)
    for name, tensor in pairs(found) do
      if not homes[name] and all[name] then
        file:fail("corrupt", 0, "two shards have '%s', which the index does not name", wording.printable(name, 200))
      end
      if (homes[name] or shard) == shard then all[name] = tensor end
    end
    for key, text in pairs(metadata or {}) do all_metadata[key] = all_metadata[key] or text end
  end
  for name, shard in pairs(homes) do
    if not all[name] then
      file:fail("corrupt", 0, "'%s' should be in %s, and is not", wording.printable(name, 200), input.name_of(shard))
    end
  end
  return all, next(all_metadata) and all_metadata
end

return sharded
