-- A file of records: listed, mapped and verified.

local ffi = require "ffi"
local files = require "holdall.files"
local holdall = require "holdall"
local harness = require "harness"
local loading = require "fuzz.loading"
local properties = require "fuzz.properties"
local receiver = require "fuzz.receiver"
local scratch = require "fuzz.scratch"
local values = require "fuzz.values"

ffi.cdef 'uint64_t records_checksum(const char *bytes, size_t size) __asm__("XXH3_64bits");'
local xxhash = ffi.load "libxxhash.so.0"

local target = { words = values.WORDS }

local HEADER_SIZE, FIRST_RECORD = 512, 512 + 64 * 16

function target.seeds()
  local path = harness.temporary_path()
  local function written(...)
    local file = holdall.records(path, "w")
    for _, value in ipairs { ... } do file:add(value) end
    file:close()
    return harness.read_file(path)
  end
  return { written(), written "text", written({ label = 1, image = values.matrix "uint8" }, { 1, 2 }) }
end

-- Sets the checksum at `at` to that of the bytes behind it, up to `last`.
local function seal(bytes, at, last)
  local sum = ffi.new("uint64_t[1]", xxhash.records_checksum(bytes:sub(at + 9, last), last - at - 8))
  return bytes:sub(1, at) .. ffi.string(sum, 8):reverse() .. bytes:sub(at + 9)
end

-- Lets damage to the header, and to the first record's directory and graph, get past their checksums.
local function repair(bytes)
  if #bytes >= HEADER_SIZE then bytes = seal(bytes, 8, HEADER_SIZE) end
  if #bytes < FIRST_RECORD + 16 then return bytes end
  local last = FIRST_RECORD + 16
  for i = 1, 8 do last = last + bytes:byte(FIRST_RECORD + 8 + i) * 256 ^ (-i % 4) end
  return last <= #bytes and seal(bytes, FIRST_RECORD, last) or bytes
end

local function read_alone(path)
  local file = holdall.records(path)
  local ok, result = pcall(function() return file:count() > 0 and file:get(1) end)
  file:close()
  if not ok then error(result, 0) end
end

function target.test(mutated)
  if not mutated:find "^\x89records" then return end
  local bytes = repair(mutated)
  local ok = loading.test(bytes)
  local path = scratch.write(bytes)
  if ok then files.verify(path) end
  properties.parse(function() read_alone(path) end, bytes)
  receiver.check_untouched()
end

return target
