-- Files in a temporary folder of the harness's own, for what works only on a path.

local harness = require "harness"
local holdall = require "holdall"

local scratch = {}

local stem = harness.temporary_path()

-- Returns the path. The old file is removed first, as tensors may still be mapped from it.
function scratch.write(bytes)
  os.remove(stem)
  return harness.write_file(stem, bytes)
end

-- The bytes of the file that holdall.save writes.
function scratch.saved(extension, value, options)
  holdall.save(stem .. extension, value, options)
  return harness.read_file(stem .. extension)
end

return scratch
