-- What `holdall convert` writes, and what it says of that.

local console = require "holdall.cli.console"
local formats = require "holdall.formats"
local holdall = require "holdall"
local npy = require "holdall.formats.npy"
local safetensors = require "holdall.formats.safetensors"
local selection = require "holdall.cli.selection"
local tables = require "holdall.cli.tables"
local tensors = require "holdall.formats.tensors"
local unloadable = require "holdall.formats.unloadable"
local weights = require "holdall.cli.weights"
local wording = require "holdall.wording"

local conversion = {}

local EXAMPLES = 3

---@alias holdall.ConversionChoice { only: string[], dtype: string? }

---@generic T
---@param items T[]
---@param name_of? fun(item: T): string
---@return string
local function examples(items, name_of)
  local words = {}
  for index = 1, math.min(#items, EXAMPLES) do
    words[index] = wording.printable(name_of and name_of(items[index]) or items[index], 80)
  end
  return table.concat(words, ", ") .. (#items > EXAMPLES and ", ..." or "")
end

---@param found holdall.Weights
---@return string[] lines
local function left_out(found)
  local lines = {}
  for _, what in ipairs(tables.keys(found.others)) do
    local places = found.others[what]
    lines[#lines + 1] = ("  %s: %s"):format(wording.count(#places, what), examples(places, weights.name))
  end
  return lines
end

---@param found holdall.Weights
---@return string[] lines
local function naming_notes(found)
  local lines = {}
  if #found.repeated > 0 then
    lines[1] = ("Written again under a second name, %s: %s"):format(wording.count(#found.repeated, "tensor"),
      examples(found.repeated))
  end
  for _, name in ipairs(found.renamed) do
    lines[#lines + 1] = "Renamed, as its name was taken: " .. wording.printable(name)
  end
  return lines
end

---@param found holdall.Weights
---@return string
local function amount(found)
  local bytes = 0
  for _, tensor in pairs(found.tensors) do bytes = bytes + tensors.bytes(safetensors.raw_bytes(tensor) or tensor) end
  return wording.count(#found.names, "tensor") .. ", " .. wording.size(bytes)
end

---What a format that holds only tensors is given.
---@param format holdall.Format? nil for holdall's own
---@param found holdall.Weights
---@return any
local function tensors_for(format, found)
  if #found.names == 0 then console.fail("the input holds no tensor, and that format holds nothing else") end
  if format ~= npy then return found.tensors end
  if #found.names > 1 then
    console.fail(("the input holds %s (%s), and a .npy file holds one; write .safetensors instead"):format(
      wording.count(#found.names, "tensor"), examples(found.names)))
  end
  return found.tensors[found.names[1]]
end

---@param path string
---@param format holdall.Format? nil for holdall's own
---@param value any
---@param options table
---@param choice holdall.ConversionChoice
---@return string[] lines
---@return string[] missing
local function write_tensors(path, format, value, options, choice)
  local found = weights.find(value)
  local missing, dropped = left_out(found), choice.only[1] and selection.keep_only(found, choice.only) or {}
  if dropped[1] then
    table.insert(missing, 1, ("  %s: %s"):format(wording.count(#dropped, "tensor"), examples(dropped)))
  end
  if choice.dtype then selection.convert(found, choice.dtype) end
  holdall.save(path, tensors_for(format, found), options)
  local lines = naming_notes(found)
  local name = format and format.name or "holdall"
  table.insert(lines, 1, ("Wrote %s (%s format, %s)"):format(wording.printable(path), name, amount(found)))
  return lines, missing
end

---@param path string
---@param format holdall.Format? nil for holdall's own
---@param value any
---@param options table
---@return string[] lines
---@return string[] missing
local function write_whole(path, format, value, options)
  local stand_ins = 0
  options.replace = not format and function(object)
    if unloadable.original(object) then stand_ins = stand_ins + 1 end
    return object
  end or nil
  holdall.save(path, value, options)
  local lines = { ("Wrote %s (%s format)"):format(wording.printable(path), format and format.name or "holdall") }
  if stand_ins > 0 then
    lines[2] = wording.count(stand_ins, "function") .. " could not be loaded, and will only raise an error when called"
  end
  return lines, {}
end

---Saves a value in the format that the path's extension names.
---@param path string
---@param value any
---@param metadata table<string, string>? of a safetensors file
---@param progress holdall.Progress
---@param choice holdall.ConversionChoice
---@return string summary
function conversion.write(path, value, metadata, progress, choice)
  local format = formats.for_extension(path)
  local options = { progress = progress, metadata = format == safetensors and metadata or nil }
  local lines, missing
  if (format and format.holds_only_tensors) or choice.only[1] or choice.dtype then
    lines, missing = write_tensors(path, format, value, options, choice)
  else
    lines, missing = write_whole(path, format, value, options)
  end
  if metadata and next(metadata) and not options.metadata then missing[#missing + 1] = "  the input's metadata" end
  if #missing > 0 then lines[#lines + 1] = "Left out:\n" .. table.concat(missing, "\n") end
  return table.concat(lines, "\n")
end

return conversion
