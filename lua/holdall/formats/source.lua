-- A foreign file being read: words its errors, and keeps count of the memory that it is given.

local dtypes = require "holdall.dtypes"
local errors = require "holdall.errors"
local ffi = require "ffi"
local tensors = require "holdall.formats.tensors"
local wording = require "holdall.wording"

---@class holdall.Source
---@field input holdall.Input
---@field size integer
---@field format string
---@field options table those of holdall.load
---@field limit number
---@field spent number
---@field session table for the conversions to Torch7's tensors
---@field subject? string|fun(): string the name of the tensor being read, or what words its path
---@field whole? holdall.Source which pays for this one
---@field is_packed? boolean whether a sound file may need more than the usual limit
local Source = {}
Source.__index = Source

local source = {}

---What the reader of a format pays for the things that it makes, in bytes. Tables grow by doubling.
source.COST = { table = 80, entry = 48, string = 40, tensor = 256, dimension = 16 }

---What a file may make its reader allocate, for each of its bytes.
source.MEMORY_PER_BYTE = 128

---@param input holdall.Input
---@param format string as in "a NumPy file"
---@param options? table
---@return holdall.Source
function source.new(input, format, options)
  options = options or {}
  local limit = math.min(options.max_bytes or math.huge, source.MEMORY_PER_BYTE * input.size + 2 ^ 20)
  return setmetatable({
    input = input, size = input.size, format = format, options = options, limit = limit, spent = 0,
    session = tensors.new_session(),
  }, Source)
end

---A member of this file, or another file that it names. Both count towards one limit.
---@param input holdall.Input
---@param format string
---@return holdall.Source
function Source:part(input, format)
  local part = source.new(input, format, self.options)
  part.whole, part.session = self, self.session
  return part
end

---@return string words that put an error in its tensor, if it is in one
function Source:place()
  local subject = self.subject
  if type(subject) == "function" then return ("in %s, "):format(subject()) end
  return subject and ("in '%s', "):format(wording.printable(subject, 200)) or ""
end

---@param code holdall.ErrorCode
---@param offset integer
---@param format string
---@param ... any
function Source:fail(code, offset, format, ...)
  errors.raise(code, "%s (%s file), byte %.0f: %s%s", wording.printable(self.input.path), self.format, offset,
    self:place(), format:format(...))
end

local MOST_WARNINGS = 100

---Tells an audit of something that the reader made up for.
---@param kind holdall.WarningKind
---@param word_path fun(): string
---@param message string
function Source:warn(kind, word_path, message)
  local warnings = self.options.warnings
  if not warnings or #warnings == MOST_WARNINGS then return end
  warnings[#warnings + 1] = { kind = kind, path = word_path(), message = message }
end

---Raises unless the file has `length` bytes at `offset`.
---@param offset integer
---@param length number
---@param what string
function Source:require_bytes(offset, length, what)
  if length > self.size - offset then
    self:fail("corrupt", offset, "cut short: %s needs %s, and the file has %s more; copy or download it again", what,
      wording.count(length, "byte"), wording.count(self.size - offset))
  end
end

---Raises unless the file ends at `offset`.
---@param offset integer
---@param likely_cause string
function Source:require_end(offset, likely_cause)
  if offset < self.size then
    self:fail("corrupt", offset, "the value ends here, and the file holds %s more; %s",
      wording.count(self.size - offset, "byte"), likely_cause)
  end
end

---@param offset integer
---@param length number
---@param what string
---@return string
function Source:read(offset, length, what)
  self:require_bytes(offset, length, what)
  return self.input:read(offset, length)
end

---An unsigned little-endian integer, exact up to 2^53.
---@param offset integer
---@param width integer
---@param what string
---@return integer
function Source:unsigned(offset, width, what)
  local bytes, number = self:read(offset, width, what), 0
  for i = width, 1, -1 do number = number * 256 + bytes:byte(i) end
  return number
end

---Counts `bytes` that are about to be allocated.
---@param offset integer
---@param bytes number
function Source:charge(offset, bytes)
  local payer = self.whole or self
  payer.spent = payer.spent + bytes
  if payer.spent <= payer.limit then return end
  local advice = payer.limit == self.options.max_bytes and "raise max_bytes, or map its tensors with mmap = true"
    or payer.is_packed and "if it is packed that tightly, allow more with max_bytes"
    or "no sound file of its size does"
  self:fail("too_large", offset, "reading it takes more than %s of memory; %s", wording.size(payer.limit), advice)
end

---A zeroed storage.
---@param offset integer
---@param dtype string
---@param count integer
---@return holdall.Tensor
function Source:new_storage(offset, dtype, count)
  self:charge(offset, source.COST.tensor + count * dtypes.SIZE[dtype])
  return tensors.new_storage(dtype, count)
end

---A storage of the file's own bytes: mapped, if the options ask for it and they are aligned.
---@param offset integer
---@param dtype string
---@param count number
---@param alignment? integer if views of a wider type will lie on it
---@return holdall.Tensor
function Source:storage(offset, dtype, count, alignment)
  local length = count * dtypes.SIZE[dtype]
  self:require_bytes(offset, length, "a tensor")
  local is_mapped = self.options.mmap and not self.input.in_memory
    and (offset + (self.input.origin or 0)) % (alignment or dtypes.word_size(dtype)) == 0
  self:charge(offset, source.COST.tensor + (is_mapped and 0 or length))
  return tensors.whole(self.input:storage(offset, length, is_mapped), dtype)
end

local PIECE = 2 ^ 16

---A storage of the file's bytes, each piece of which `convert` turns into elements where it lies.
---@param offset integer
---@param dtype string
---@param count number
---@param width integer the bytes of an element in the file, no more than in memory
---@param convert fun(bytes: ffi.cdata*, count: integer)
---@return holdall.Tensor
function Source:converted_storage(offset, dtype, count, width, convert)
  self:require_bytes(offset, count * width, "a tensor")
  local storage = self:new_storage(offset, dtype, count)
  for first = 0, count - 1, PIECE do
    local length = math.min(PIECE, count - first)
    local piece = self.input:read(offset + first * width, length * width)
    local to = ffi.cast("uint8_t *", storage:data()) + first * dtypes.SIZE[dtype]
    ffi.copy(to, piece, #piece)
    convert(to, length)
  end
  return storage
end

---A checked view of a storage.
---@param offset integer where the file describes it
---@param storage holdall.Tensor
---@param first integer counted in elements from 0
---@param shape integer[]
---@param strides? integer[]
---@return holdall.Tensor
function Source:view(offset, storage, first, shape, strides)
  self:charge(offset, source.COST.tensor + source.COST.dimension * #shape)
  local ok, view = pcall(tensors.view, storage, first, shape, strides)
  if not ok then
    local fault = tostring(view)
    if fault == "not enough memory" or fault:find "^holdall: " then error(fault, 0) end
    local reason = fault:match "bad argument #%d+ to '.-' %((.*)%)$" or fault:gsub("^.-:%d+: ", "")
    self:fail("corrupt", offset, "a tensor is not valid: %s", reason)
  end
  return view
end

---@param tensor holdall.Tensor
---@param is_storage? boolean
---@return any
function Source:to_torch(tensor, is_storage)
  local payer = self.whole or self
  local ok, made, copied = pcall(require("holdall.torch.codec").tensor, self.session, tensor, is_storage or false,
    payer.limit - payer.spent)
  if not ok then errors.raise_within(self:place(), made) end
  payer.spent = payer.spent + copied
  return made
end

---The tensor, in the library that the options ask for.
---@param tensor holdall.Tensor
---@param is_storage? boolean
---@return any
function Source:deliver(tensor, is_storage)
  if self.options.tensors == "torch" then return self:to_torch(tensor, is_storage) end
  return is_storage and tensor:storage() or tensor
end

---@param offset integer
---@param rank integer
function Source:check_rank(offset, rank)
  if rank > tensors.MAX_RANK then
    self:fail("incompatible", offset, "a tensor has %d dimensions, and the limit is %d", rank, tensors.MAX_RANK)
  end
end

return source
