-- Torch7's .t7 files, read and written without Torch7.

local source = require "holdall.formats.source"
local ascii = require "holdall.formats.t7.ascii"
local binary = require "holdall.formats.t7.binary"
local reader = require "holdall.formats.t7.reader"
local writer = require "holdall.formats.t7.writer"

local t7 = {
  name = "Torch7",
  save_options = { max_bytes = true, progress = true, compact = true, strip = true },
  write = writer.write,
}

---@param start string the first bytes of a file
---@return boolean
function t7.recognises(start) return binary.recognises(start) or ascii.recognises(start) end

---Nothing in a binary file says how wide its longs are: the right width is the one at which all of it can be read.
---The wrong one fails at about the first long, so the attempt that read more met the file's real fault.
---@param input holdall.Input
---@param options? table
---@return any
local function read_binary(input, options)
  local wide = binary.new(source.new(input, t7.name, options), 8)
  local ok, result = pcall(reader.read, wide)
  if ok then return result end
  local may_be_narrow = wide.met_long and type(result) == "string"
    and (result:find "^holdall: corrupt" or result:find "^holdall: incompatible")
  if not may_be_narrow then error(result, 0) end
  local warnings = options and options.warnings or {}
  for i = #warnings, 1, -1 do warnings[i] = nil end
  local narrow = binary.new(source.new(input, t7.name, options), 4)
  local narrow_ok, narrow_result = pcall(reader.read, narrow)
  if narrow_ok then return narrow_result end
  error(narrow.numbers_read > wide.numbers_read and narrow_result or result, 0)
end

---@param input holdall.Input
---@param options? table
---@return any
function t7.read(input, options)
  if ascii.recognises(input:read(0, math.min(input.size, 8))) then
    return reader.read(ascii.new(source.new(input, "text that starts like an ascii Torch7", options)))
  end
  return read_binary(input, options)
end

return t7
