-- Writes a file that takes the place of the old one all at once, or not at all.

local core = require "holdall.core"
local input = require "holdall.files.input"

local output = {}

---@class holdall.Output
---@field string fun(self: holdall.Output, bytes: string)
---@field tensor fun(self: holdall.Output, tensor: holdall.Tensor) its elements in row-major order, in bounded memory
---@field packing fun(self: holdall.Output, packing: any) the bytes that core.pack_views planned
---@field container fun(self: holdall.Output, value: any, options: table) a whole file of holdall's own

---The last report comes first, so that an error in it still leaves the old file.
---@param file any
---@param fill fun(out: holdall.Output)
---@param progress? holdall.Progress
local function fill_and_publish(file, fill, progress)
  fill(file)
  if progress then progress(file:size(), file:size()) end
  file:publish()
end

---@param path string
---@param fill fun(out: holdall.Output) if it raises, nothing changes
---@param options? { progress: holdall.Progress?, size: integer? } the size is the total for progress
function output.write(path, fill, options)
  options = options or {}
  local file = core.open_output(options.progress, input.name_of(path), path, options.size or 0)
  local ok, fault = pcall(fill_and_publish, file, fill, options.progress)
  file:close()
  if not ok then error(fault, 0) end
end

return output
