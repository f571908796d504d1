-- The formats of other programs, told by a file's content or by its name.

local errors = require "holdall.errors"
local lookalikes = require "holdall.formats.lookalikes"
local npy = require "holdall.formats.npy"
local safetensors = require "holdall.formats.safetensors"
local t7 = require "holdall.formats.t7"
local wording = require "holdall.wording"

---@class holdall.Format
---@field name string
---@field recognises fun(start: string): boolean
---@field read fun(input: holdall.Input, options?: table): any, table?
---@field write fun(path: string, value: any, options?: table)
---@field save_options table<string, boolean> the options of holdall.save that apply to it

local formats = {}

local START = 4096

-- A short safetensors header has a length that reads as one of Torch7's tags, so it is asked first.
local BY_CONTENT = { npy, safetensors, t7 }
local BY_EXTENSION = { npy = npy, safetensors = safetensors, t7 = t7 }

---@param start string the first bytes of a file
---@return string
local function describe_stranger(start)
  local description = lookalikes.describe(start)
  if description then return "is in no format that holdall reads: from byte 0 it looks like " .. description end
  if #start <= 8 then return ("is cut short at byte %d, before its format shows"):format(#start) end
  local first_bytes = wording.printable(start:sub(1, 16))
  return ('is no holdall, Torch7, NumPy or safetensors file: at byte 0 it has "%s"'):format(first_bytes)
end

---Raises `corrupt`, saying what the file looks like, if it is in no foreign format that we read.
---@param input holdall.Input
---@return holdall.Format
function formats.identify(input)
  local name = wording.printable(input.path)
  if input.size == 0 then errors.raise("corrupt", "%s is empty (0 bytes); copy, download or save it again", name) end
  local start = input:read(0, math.min(input.size, START))
  for _, format in ipairs(BY_CONTENT) do
    if format.recognises(start) then return format end
  end
  errors.raise("corrupt", "%s %s", name, describe_stranger(start)) ---@diagnostic disable-line: missing-return
end

---@param path string
---@return holdall.Format? format nil for holdall's own
function formats.for_extension(path) return BY_EXTENSION[path:lower():match "%.(%w+)$"] end

return formats
