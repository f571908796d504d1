-- A file being read, at any offset: as strings for headers, and as storages for elements.

local core = require "holdall.core"
local errors = require "holdall.errors"
local wording = require "holdall.wording"

local input = {}

local WINDOW = 64 * 1024

---A path as errors show it, with room left for the reason.
---@param path string
---@return string
function input.name_of(path) return wording.printable(path, 400) end

---@class holdall.InputOptions
---@field mmap? boolean
---@field max_bytes? number for all storages that are not mapped
---@field progress? holdall.Progress

---@class holdall.Input
---@field path string
---@field size integer
---@field file any the C half
---@field private mmap boolean?
---@field private budget number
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

---Bytes as a uint8 tensor on a storage of its own: mapped if that was asked and the offset allows, else read.
---@param offset integer from 0
---@param length integer
---@param alignment? integer what the address must be a multiple of, up to 64
---@return holdall.Tensor
function Input:storage(offset, length, alignment)
  local mapped = self.mmap and offset % (alignment or 1) == 0
  if not mapped and offset + length <= self.size then
    if length > self.budget then
      errors.raise("too_large", "%s has a storage of %s at byte %.0f, and max_bytes leaves %s; raise it",
        input.name_of(self.path), wording.size(length), offset, wording.size(self.budget))
    end
    self.budget = self.budget - length
  end
  return self.file:storage(offset, length, mapped)
end

---May be called twice. Storages outlive their input.
function Input:close() self.file:close() end

---@param fields table
---@return holdall.Input
local function new(fields)
  fields.window, fields.window_offset = "", 0
  return setmetatable(fields, Input)
end

---@param path string
---@param options? holdall.InputOptions
---@return holdall.Input
function input.open(path, options)
  options = options or {}
  local file, size = core.open_input(options.progress, input.name_of(path), path)
  return new { path = path, size = size, file = file, mmap = options.mmap, budget = options.max_bytes or math.huge }
end

---@param bytes string
---@param name? string what errors call it
---@return holdall.Input
function input.from_string(bytes, name)
  name = name or "the input"
  local file = core.string_input(nil, input.name_of(name), bytes)
  return new { path = name, size = #bytes, file = file, budget = math.huge }
end

return input
