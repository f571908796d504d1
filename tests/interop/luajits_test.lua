-- The system's LuaJIT and conda-forge's two: each takes the tuned path, and reads what any of them wrote.

local harness = require "harness"
local test, equal, quote = harness.test, harness.equal, harness.quote

local luajits = { { name = "system", program = harness.luajit } }
for _, name in ipairs { "luajit", "luajit-openresty" } do
  local output, code = harness.shell("mk/conda-program " .. name)
  assert(code == 0, output)
  luajits[#luajits + 1] = { name = name, program = quote(output:match "([^\n]*)\n$" .. "/bin/luajit") }
end

local function run(luajit, arguments) return (harness.shell(luajit.program .. " " .. arguments)) end

test("they_are_three_different_builds", function()
  local seen = {}
  for _, luajit in ipairs(luajits) do
    local version = harness.contains(run(luajit, "-v"), "LuaJIT 2.1")
    equal(seen[version], nil, version)
    seen[version] = luajit.name
  end
end)

for _, sender in ipairs(luajits) do
  test("the_tuned_path_is_active on " .. sender.name, function()
    equal(run(sender, "-e " .. quote 'print(require("holdall.core").tuned)'), "true\n")
  end)
  for _, receiver in ipairs(luajits) do
    for what, script in pairs { closures_and_tensors = "message", coroutines = "coroutines" } do
      test(("%s_cross from %s to %s"):format(what, sender.name, receiver.name), function()
        local path = quote(harness.temporary_path())
        equal(run(sender, ("tests/interop/%s.lua send %s"):format(script, path)), "done")
        equal(run(receiver, ("tests/interop/%s.lua receive %s"):format(script, path)), "done")
      end)
    end
  end
end
