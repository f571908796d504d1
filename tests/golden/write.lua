-- Writes the golden files of a new version of the formats: luajit tests/golden/write.lua tests/golden/v2
-- Files that are there are never written again, as every later release must read those very bytes.

local harness = require "harness"
local holdall = require "holdall"
local values = require "golden.values"

local function unused(name)
  local path = assert(arg[1], "which version?") .. "-" .. name
  assert(not io.open(path), path .. " is there already")
  return path
end

for name, kind in pairs(values) do
  holdall.save(unused(name .. ".holdall"), kind.make(), kind.options)
  harness.write_file(unused(name .. ".encoded"), holdall.encode(kind.make(), kind.options))
end
