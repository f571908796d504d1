-- Bytes that each version of the formats had when it was released. No change may stop them from loading.

local files = require "holdall.files"
local harness = require "harness"
local holdall = require "holdall"
local values = require "golden.values"

local function add_tests(version, name, kind)
  local stem, trusted = "tests/golden/v" .. version .. "-" .. name, name ~= "data"
  name = name .. "_in_version_" .. version

  local function test(title, body)
    harness.test(title, function()
      if trusted and not require("ffi").abi "gc64" then harness.skip "the golden bytecode is for a LuaJIT with GC64" end
      if kind == values.coroutines then harness.skip_unless_tuned "coroutines need the tuned path" end
      body()
    end)
  end

  test("the_golden_string_of_" .. name .. "_decodes_whole", function()
    kind.check(holdall.decode(harness.read_file(stem .. ".encoded"), { trusted = trusted }))
    harness.equal(files.verify(stem .. ".encoded").format, "string")
  end)

  test("the_golden_file_of_" .. name .. "_loads_whole", function()
    kind.check(holdall.load(stem .. ".holdall", { trusted = trusted }))
    kind.check(holdall.load(stem .. ".holdall", { trusted = trusted, mmap = true }))
    harness.equal(files.verify(stem .. ".holdall").format, "container")
  end)
end

for name, kind in pairs(values) do
  for version = kind.since or 1, 2 do add_tests(version, name, kind) end
end
