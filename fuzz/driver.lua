-- Loads the target that `--target=NAME` names, and returns the function that libFuzzer calls for each input.
-- With `--prepare=FOLDER` it writes the target's seeds and dictionary there instead.

package.path = "./?.lua;lua/?.lua;tests/?.lua;" .. package.path
require("jit").off() -- compiled code calls no line hook

local harness = require "harness"
local host = require "fuzz.host"

local options = {}
for _, word in ipairs(...) do
  local name, value = word:match "^%-%-(%l+)=(.*)"
  if name then options[name] = value end
end

local target = require("fuzz.targets." .. assert(options.target, "name a target, as in --target=decoder"))

local function prepare(folder)
  for i, seed in ipairs(target.seeds()) do harness.write_file(("%s/seeds/seed-%d"):format(folder, i), seed) end
  local lines = {}
  for i, word in ipairs(target.words) do
    lines[i] = '"' .. word:gsub("%W", function(byte) return ("\\x%02x"):format(byte:byte()) end) .. '"\n'
  end
  harness.write_file(folder .. "/dictionary", table.concat(lines))
end

if options.prepare then return prepare(options.prepare) end

collectgarbage()
local own_storages = host.storages()

-- What weak tables and finalized objects hold takes more than one collection.
local function check_that_no_storage_is_left()
  for _ = 1, 4 do
    if host.storages() == own_storages then return end
    collectgarbage()
  end
  harness.equal(host.storages(), own_storages, "storages left")
end

return function(bytes)
  target.test(bytes)
  check_that_no_storage_is_left()
end
