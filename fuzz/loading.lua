-- The test that the targets for file formats share.

local equality = require "fuzz.equality"
local files = require "holdall.files"
local holdall = require "holdall"
local input = require "holdall.files.input"
local properties = require "fuzz.properties"
local scratch = require "fuzz.scratch"

local loading = {}

-- What holdall.load does, untrusted, on bytes in memory.
function loading.read(bytes) return files.read(input.from_string(bytes), {}) end

-- Returns what pcall would. A file that loads also loads with `mmap`, to the same value.
function loading.test(bytes)
  local ok, value, metadata = properties.parse(loading.read, bytes)
  if not ok then return false, value end
  equality.check({ value, metadata }, { holdall.load(scratch.write(bytes), { mmap = true }) }, "loaded with mmap")
  return true, value, metadata
end

-- What was loaded can be saved in the same format, and loads to the same.
function loading.check_round_trip(extension, value, metadata)
  local saved = scratch.saved(extension, value, { metadata = metadata, max_bytes = 2 ^ 24 })
  equality.check({ value, metadata }, { loading.read(saved) }, "saved and loaded again")
end

return loading
