-- The formats of other programs, told by a file's content or by its name.

local errors = require "holdall.errors"
local lookalikes = require "holdall.formats.lookalikes"
local msgpack_file = require "holdall.formats.msgpack"
local npy = require "holdall.formats.npy"
local npz = require "holdall.formats.npz"
local pytorch = require "holdall.formats.pytorch"
local safetensors = require "holdall.formats.safetensors"
local sharded = require "holdall.formats.sharded"
local t7 = require "holdall.formats.t7"
local wording = require "holdall.wording"
local zip = require "holdall.formats.zip"

---@class holdall.Format
---@field name string
---@field recognises? fun(start: any): boolean by the first bytes, or by the members of a zip archive
---@field read fun(input: holdall.Input, options?: table): any, table?
---@field has_checksums? boolean
---@field holds_only_tensors? boolean
---@field write? fun(path: string, value: any, options?: table)
---@field save_options? table<string, boolean> the options of holdall.save that apply to it

local formats = {}

local START = 4096

-- A short safetensors header has a length that reads as one of Torch7's tags, so it is asked first.
local BY_CONTENT = { npy, safetensors, t7, pytorch.legacy, sharded }
local BY_EXTENSION = { msgpack = msgpack_file, npy = npy, npz = npz, safetensors = safetensors, t7 = t7 }

---@param start string the first bytes of a file
---@return string
local function describe_stranger(start)
  local description = lookalikes.describe(start)
  if description then return "is in no format that holdall reads: from byte 0 it looks like " .. description end
  if #start <= 8 then return ("is cut short at byte %d, before its format shows"):format(#start) end
  local first_bytes = wording.printable(start:sub(1, 16))
  return ('is no holdall, Torch7, NumPy, PyTorch or safetensors file: at byte 0 it has "%s"'):format(first_bytes)
end

---Raises `corrupt`, saying what the file looks like, if it is in no foreign format that we read.
---@param input holdall.Input
---@return holdall.Format
function formats.identify(input)
  local name = wording.printable(input.path)
  if input.size == 0 then errors.raise("corrupt", "%s is empty (0 bytes); copy, download or save it again", name) end
  local start = input:read(0, math.min(input.size, START))
  local is_named_msgpack = formats.for_extension(input.path) == msgpack_file
  if is_named_msgpack and #start < 4 then return msgpack_file end -- which could pass for another that is cut short
  for _, format in ipairs(BY_CONTENT) do
    if format.recognises(start) then return format end
  end
  local members = zip.recognises(start) and zip.members(input)
  if members and pytorch.archive.recognises(members) then return pytorch.archive end
  if members and npz.recognises(members) then return npz end
  if is_named_msgpack then return msgpack_file end
  if input.path:lower():find "%.safetensors%.index%.json$" and start:find "^%s*{" then return sharded end
  errors.raise("corrupt", "%s %s", name, describe_stranger(start)) ---@diagnostic disable-line: missing-return
end

---@param path string
---@return holdall.Format? format nil for holdall's own
function formats.for_extension(path) return BY_EXTENSION[path:lower():match "%.(%w+)$"] end

return formats
