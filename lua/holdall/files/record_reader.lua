-- Reads the records that a file had when it was opened.

local core = require "holdall.core"
local errors = require "holdall.errors"
local input = require "holdall.files.input"

local record_reader = {}

---@class holdall.RecordReader
---@field input holdall.Input
---@field index any the C half
---@field count integer
---@field torn integer the bytes behind the last record that was flushed
---@field options table those of holdall.load
---@field decoding table those of holdall.decode
local Reader = {}
Reader.__index = Reader

---Calls `use(message, ...)` and releases the message. Its errors then name the record.
---@param number integer
---@param message any
---@param use function
---@param ... any
---@return any
function Reader:consume(number, message, use, ...)
  local ok, result = pcall(use, message, ...)
  message:release()
  if not ok then errors.raise_within(("%s, record %d: "):format(input.name_of(self.input.path), number), result) end
  return result
end

---@param number integer
---@param max_bytes number?
---@param is_in_order? boolean true in a pass from the first record on, which also checks the index
---@return any value
---@return number left of max_bytes, before the value was built
function Reader:get(number, max_bytes, is_in_order)
  local message, left = core.records_message(self.input.file, self.index, number, max_bytes or math.huge,
    self.options.mmap, is_in_order)
  self.decoding.max_bytes = max_bytes and left
  return self:consume(number, message, core.decode, self.decoding), left
end

---The list of the first values, which share one `max_bytes`.
---@param count integer
---@return any[]
function Reader:list(count)
  local values, max_bytes = {}, self.options.max_bytes
  for number = 1, count do
    local heap = collectgarbage "count"
    local value, left = self:get(number, max_bytes, true)
    values[number] = value
    max_bytes = max_bytes and math.max(0, left - 1024 * math.max(0, collectgarbage "count" - heap))
  end
  return values
end

---Checks every record and the index, and builds nothing.
function Reader:verify()
  for number = 1, self.count do
    local message = core.records_message(self.input.file, self.index, number, math.huge, not self.input.in_memory, true)
    self:consume(number, message, core.verify_graph)
  end
end

---@param count integer
---@return string digest of the first records
function Reader:digest(count) return core.records_digest(self.input.file, self.index, count) end

---@param file holdall.Input which stays the caller's to close
---@param options table those of holdall.load
---@return holdall.RecordReader
function record_reader.new(file, options)
  local index, count, torn = core.records_index(file.file)
  -- A message would be trusted by default.
  local decoding = { trusted = options.trusted == true, max_depth = options.max_depth, tensors = options.tensors }
  local reader = { input = file, index = index, count = count, torn = torn, options = options, decoding = decoding }
  return setmetatable(reader, Reader)
end

---Opens a file, for the caller to close as `reader.input`.
---@param path string
---@param options table those of holdall.load
---@param count? integer with `digest`: what the file must start with
---@param digest? string
---@return holdall.RecordReader
function record_reader.open(path, options, count, digest)
  local file = input.open(path, nil, options.access == "random")
  local ok, reader = pcall(function()
    local reader = record_reader.new(file, options)
    if count and (count > reader.count or reader:digest(count) ~= digest) then
      errors.raise("expired", "%s no longer holds the records that it had; open it again", input.name_of(path))
    end
    return reader
  end)
  if ok then return reader end
  file:close()
  error(reader, 0)
end

return record_reader
