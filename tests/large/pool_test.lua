local t = require "harness"

t.test("five_thousand_storages_of_2_mebibytes_cross_with_256_descriptors", function()
  local output = t.shell(("ulimit -n 256; %s tests/many_storages.lua 5000"):format(t.luajit))
  if output:find "not enough memory" then t.skip "it needs 10 GiB of memory" end
  t.equal(output, "5000\n")
end)
