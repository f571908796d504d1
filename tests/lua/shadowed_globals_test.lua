-- A script may use the standard globals' names for its own ends.

local harness = require "harness"

local USE_EVERYTHING = [[
  local function job(x) return #label + x end
  label = "abc"
  equal(holdall.decode(holdall.encode(job), { trusted = true })(1), 4)
  equal(holdall.decode(holdall.encode { 5LL })[1], 5LL)
  equal(holdall.tensor("int8", { 1 }):fill(7):data()[0], 7)
  equal(holdall.msgpack.decode(holdall.msgpack.encode { 1 })[1], 1)
  local _, fault = try(holdall.encode, { file })
  equal(fault:match "holdall: %a+", "holdall: unsendable")
  equal(#show(holdall.audit(job)) > 0 and #show(holdall.census()) > 0, true)
  holdall.save(path, { 1 })
  equal(holdall.load(path)[1], 1)
  local pool = holdall.pool { workers = 1, init = function() shadow_all() end }
  equal(pool:map(job, { 1 })[1], 4)
  _, fault = try(function() return pool:submit(function() return holdall.pool { workers = 1 } end):wait() end)
  equal(fault:match "holdall: %a+", "holdall: unsendable")
  pool:close()]]

local PRELUDE = [[
  local equal, try, show, file, path, globals = assert, pcall, tostring, io.tmpfile(), arg[1], _G
  local check, next = assert, next
  function equal(actual, expected) check(actual == expected, show(actual)) end
  local function shadow_all()
    for name in next, globals do globals[name] = "mine" end
  end
]]

local function check(start)
  local output, code = harness.run_lua(PRELUDE .. start .. "\n" .. USE_EVERYTHING, harness.temporary_path())
  assert(code == 0, output)
end

harness.test("every_global_may_be_replaced_once_holdall_is_loaded", function()
  check "local holdall = require 'holdall' shadow_all()"
end)

harness.test("the_libraries_and_load_may_be_replaced_before_that", function()
  check [[
    coroutine, debug, io, jit, math, os, package, string, table = 1, true, 3, 4, 5, 6, 7, 8, 9
    function load() end
    local holdall = require "holdall"]]
end)
