-- A file being read, at any offset: as strings for headers, and as storages for elements.

local core = require "holdall.core"
local wording = require "holdall.wording"

local input = {}

local WINDOW = 64 * 1024

---A path as errors show it, with room left for the reason.
---@param path string
---@return string
function input.name_of(path) return wording.printable(path, 400) end

---@class holdall.Input
---@field path string
---@field size integer
---@field file any the C half
---@field in_memory? boolean true if nothing can be mapped from it
---@field origin? integer where it starts in the file, if it is a part of one
---@field private window string the bytes that were read last
---@field private window_offset integer
local Input = {}
Input.__index = Input

---Raises `corrupt` past the end.
---@param offset integer from 0
---@param length integer
---@return string
function Input:read(offset, length)
  local first = offset - self.window_offset
  if first < 0 or first + length > #self.window then
    if length >= WINDOW or offset + length > self.size then return self.file:read(offset, length) end
    self.window = self.file:read(offset, math.min(WINDOW, self.size - offset))
    self.window_offset, first = offset, 0
  end
  return self.window:sub(first + 1, first + length)
end

---Bytes as a uint8 tensor on a storage of its own.
---@param offset integer from 0
---@param length integer
---@param is_mapped? boolean
---@return holdall.Tensor
function Input:storage(offset, length, is_mapped) return self.file:storage(offset, length, is_mapped) end

---May be called twice. Storages outlive their input.
function Input:close() self.file:close() end

---@param path string
---@param file any
---@param size integer
---@return holdall.Input
local function new(path, file, size)
  return setmetatable({ path = path, file = file, size = size, window = "", window_offset = 0 }, Input)
end

---@param path string
---@param progress? holdall.Progress
---@param is_random? boolean true turns read-ahead off
---@return holdall.Input
function input.open(path, progress, is_random)
  return new(path, core.open_input(progress, input.name_of(path), path, is_random))
end

---Bytes that stand in for a file, which cannot be mapped.
---@param bytes string
---@return holdall.Input
function input.from_string(bytes)
  local name = "the input"
  local file = new(name, core.string_input(nil, name, bytes), #bytes)
  file.in_memory = true
  return file
end

return input
