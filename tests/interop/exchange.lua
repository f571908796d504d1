-- Tests between LuaJITs. Each is { name = "for a test's name", program = "the command that starts it" }.

local harness = require "harness"
local test, equal, quote = harness.test, harness.equal, harness.quote

local exchange = {}

function exchange.run(luajit, arguments) return (harness.shell(luajit.program .. " " .. arguments)) end

function exchange.test_tuned_path(luajit)
  test("the_tuned_path_is_active on " .. luajit.name, function()
    equal(exchange.run(luajit, "-e " .. quote 'print(require("holdall.core").tuned)'), "true\n")
  end)
end

function exchange.test_crossing(sender, receiver)
  for what, script in pairs { closures_tensors_and_structs = "message", coroutines = "coroutines" } do
    test(("%s_cross from %s to %s"):format(what, sender.name, receiver.name), function()
      local path = quote(harness.temporary_path())
      equal(exchange.run(sender, ("tests/interop/%s.lua send %s"):format(script, path)), "done")
      equal(exchange.run(receiver, ("tests/interop/%s.lua receive %s"):format(script, path)), "done")
    end)
  end
end

return exchange
