local t = require "harness"

t.test("a_closure_crosses_new_work_as_a_handle_and_the_pool_drives_a_loop", function()
  if not package.searchpath("luv", package.cpath) then t.skip "luv is not installed" end
  local output, code = t.shell("timeout 120 " .. t.luajit .. " examples/luv.lua")
  t.contains(output, "filled row 1, up to 1000000\n", "filled row 2, up to 4000000\n", "summed row 1: 333833500\n",
    "summed row 2: 1335334000\n")
  t.equal(code, 0)
end)
