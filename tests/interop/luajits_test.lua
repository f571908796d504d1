-- The system's LuaJIT and conda-forge's two: each takes the tuned path, and reads what any of them wrote.

local exchange = require "interop.exchange"
local harness = require "harness"
local test, equal, quote = harness.test, harness.equal, harness.quote

local luajits = { { name = "system", program = harness.luajit } }
for _, name in ipairs { "luajit", "luajit-openresty" } do
  local output, code = harness.shell("mk/conda-program " .. name)
  assert(code == 0, output)
  luajits[#luajits + 1] = { name = name, program = quote(output:match "([^\n]*)\n$" .. "/bin/luajit") }
end

test("they_are_three_different_builds", function()
  local seen = {}
  for _, luajit in ipairs(luajits) do
    local version = harness.contains(harness.shell(luajit.program .. " -v"), "LuaJIT 2.1")
    equal(seen[version], nil, version)
    seen[version] = luajit.name
  end
end)

for _, sender in ipairs(luajits) do
  exchange.test_tuned_path(sender)
  for _, receiver in ipairs(luajits) do exchange.test_crossing(sender, receiver) end
end
