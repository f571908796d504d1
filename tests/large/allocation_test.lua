-- Fails every allocation, of which tests/c/allocation_test.c by default fails a sample.

local harness = require "harness"

harness.test("every_operation_survives_the_failure_of_each_allocation_and_write", function()
  local output, code = harness.shell(harness.quote(harness.build .. "/tests/allocation_test") .. " '*'")
  harness.equal(code, 0, output)
end)
