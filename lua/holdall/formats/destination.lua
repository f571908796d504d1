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

---@param value any anything but a plain table
---@return string what it is, for a format that holds tensors by their names
function destination.instead_of_names(value)
  return tensors.accept(value) and "a tensor without a name"
    or type(value) == "table" and "a table with a metatable" or "a " .. type(value)
end

---@param integer integer which may be negative
---@param width integer
---@return string
function destination.little_endian(integer, width)
  local bytes = {}
  for i = 1, width do bytes[i], integer = integer % 256, math.floor(integer / 256) end
  return string.char(unpack(bytes))
end

---Bytes; a tensor, for its elements in row-major order; or what core.pack_views gave.
---@alias holdall.Piece string|holdall.Tensor|{ packing: any, size: integer }

---@param piece any a holdall.Piece
---@return integer
local function size_of(piece)
  if type(piece) == "string" then return #piece end
  return type(piece) == "table" and piece.size or tensors.bytes(piece)
end

---@param out holdall.Output
---@param piece any a holdall.Piece
local function write_piece(out, piece)
  if type(piece) == "string" then return out:string(piece) end
  if type(piece) == "table" then return out:packing(piece.packing) end
  out:tensor(piece)
end

---Writes the pieces in one atomic step.
---@param path string
---@param pieces holdall.Piece[]
---@param options? table those of holdall.save
function destination.write(path, pieces, options)
  options = options or {}
  local size = 0
  for _, piece in ipairs(pieces) do size = size + size_of(piece) end
  if size > (options.max_bytes or math.huge) then
    errors.raise("too_large", "%s would take %s, and max_bytes is %s; holdall.audit shows what weighs most",
      wording.printable(path), wording.size(size), wording.size(options.max_bytes))
  end
  output.write(path, function(out)
    for _, piece in ipairs(pieces) do write_piece(out, piece) end
  end, { progress = options.progress, size = size })
end

return destination
