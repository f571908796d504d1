-- A foreign file being written. A writer lays out all of it first, so that a refusal comes before any work.

local errors = require "holdall.errors"
local output = require "holdall.files.output"
local tensors = require "holdall.formats.tensors"
local wording = require "holdall.wording"

local destination = {}

---@param what string
---@param where string a path
---@param advice string
function destination.refuse(what, where, advice) errors.raise("unsendable", "%s at %s; %s", what, where, advice) end

---@param integer integer which may be negative
---@param width integer
---@return string
function destination.little_endian(integer, width)
  local bytes = {}
  for i = 1, width do bytes[i], integer = integer % 256, math.floor(integer / 256) end
  return string.char(unpack(bytes))
end

---Writes strings, and the row-major elements of tensors, in one atomic step.
---@param path string
---@param pieces (string|holdall.Tensor)[]
---@param options? table those of holdall.save
function destination.write(path, pieces, options)
  options = options or {}
  local size = 0
  for _, piece in ipairs(pieces) do
    if type(piece) == "string" then size = size + #piece else size = size + tensors.bytes(piece) end
  end
  if size > (options.max_bytes or math.huge) then
    errors.raise("too_large", "%s would take %s, and max_bytes is %s; holdall.audit shows what weighs most",
      wording.printable(path), wording.size(size), wording.size(options.max_bytes))
  end
  output.write(path, function(out)
    for _, piece in ipairs(pieces) do
      if type(piece) == "string" then out:string(piece) else out:tensor(piece) end
    end
  end, { progress = options.progress, size = size })
end

return destination
