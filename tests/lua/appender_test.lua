local files = require "holdall.files"
local harness = require "harness"
local holdall = require "holdall"

local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local function ints(nested) return holdall.totensor(nested, "int16") end

test("rows_batches_and_strided_views_make_one_tensor", function()
  local path = harness.temporary_path()
  local rows = holdall.appender(path, "int16", { 2 })
  rows:add(ints { 1, 2 })
  rows:add(ints { { 3, 5 }, { 4, 6 } }:transpose(1, 2))
  rows:add(holdall.tensor("int16", { 0, 2 }))
  rows:add(ints { { 7, 0 }, { 8, 0 } }:select(2, 1))
  rows:close()
  local expected = { { 1, 2 }, { 3, 4 }, { 5, 6 }, { 7, 8 } }
  same(holdall.load(path, { mmap = true }):totable(), expected)
  local twin = harness.temporary_path()
  holdall.save(twin, ints(expected))
  equal(harness.read_file(path), harness.read_file(twin))
end)

test("rows_that_straddle_the_buffer_are_whole", function()
  local path, row = harness.temporary_path(), holdall.tensor("int32", { 1001, 3 })
  local rows = holdall.appender(path, "int32", { 1001, 2 })
  for i = 1, 100 do rows:add(row:fill(i):narrow(2, 2, 2)) end
  rows:close()
  local all = holdall.load(path)
  for i = 1, 100 do same(all[i]:totable(), row:fill(i):narrow(2, 1, 2):totable()) end
end)

test("there_may_be_no_rows_and_rows_may_be_scalars_or_empty", function()
  local function shape_after(row_shape, count)
    local path = harness.temporary_path()
    local rows = holdall.appender(path, "float64", row_shape)
    for _ = 1, count do rows:add(holdall.tensor("float64", row_shape)) end
    rows:close()
    return holdall.load(path):shape()
  end
  same(shape_after({ 4, 5 }, 0), { 0, 4, 5 })
  same(shape_after({}, 3), { 3 })
  same(shape_after({ 0, 2 }, 3), { 3, 0, 2 })
end)

test("a_wrong_row_is_named_and_adds_nothing", function()
  local path = harness.temporary_path()
  local rows = holdall.appender(path, "int16", { 2 })
  raises(function() rows:add(ints { 1, 2, 3 }) end, "bad argument #1 to 'add'", "a row int16[2]", "got int16[3]")
  raises(function() rows:add(holdall.totensor { 1, 2 }) end, "got float64[2]")
  raises(function() rows:add(ints { { { 1, 2 } } }) end, "got int16[1x1x2]")
  raises(function() rows:add { 1, 2 } end, "bad argument #1 to 'add'", "tensor expected")
  rows:add(ints { 1, 2 })
  rows:close()
  same(holdall.load(path):totable(), { { 1, 2 } })
end)

test("wrong_arguments_leave_the_old_file", function()
  local path = harness.temporary_file "old"
  raises(function() holdall.appender(path, "float", { 2 }) end, "appender_test.lua", "bad argument #2 to 'appender'")
  raises(function() holdall.appender(path, "int16", { -1 }) end, "bad argument #3 to 'appender'")
  raises(function() holdall.appender(path, "int16") end, "bad argument #3 to 'appender'")
  raises(function() holdall.appender(path .. ".npy", "int16", {}) end, "bad argument #1 to 'appender'", "NumPy")
  equal(harness.read_file(path), "old")
end)

test("close_may_be_called_twice_and_ends_the_rows", function()
  local rows = holdall.appender(harness.temporary_path(), "int16", { 1 })
  rows:close()
  rows:close()
  raises(function() rows:add(ints { 1 }) end, "holdall: closed: ")
end)

test("a_file_that_was_never_closed_is_recognised", function()
  local open, collected, killed = harness.temporary_path(), harness.temporary_path(), harness.temporary_path()
  local rows = holdall.appender(open, "int16", { 1 })
  holdall.appender(collected, "int16", { 1 }):add(ints { 1 })
  collectgarbage()
  harness.run_lua([[
    local ffi, holdall = require "ffi", require "holdall"
    ffi.cdef "int raise(int);"
    holdall.appender(..., "uint8", {}):add(holdall.tensor("uint8", { 1e6 }))
    ffi.C.raise(9)
  ]], killed)
  for _, path in ipairs { open, collected, killed } do
    raises(function() holdall.load(path, { mmap = true }) end, "holdall: corrupt: " .. path .. " was never closed")
    raises(function() files.verify(path) end, "never closed")
  end
  rows:close()
end)

test("after_a_failed_write_close_does_not_pretend", function()
  local path = harness.temporary_path()
  local script = harness.temporary_file [[
    local holdall = require "holdall"
    local rows = holdall.appender(..., "uint8", {})
    print(pcall(rows.add, rows, holdall.tensor("uint8", { 1e6 })))
    print(pcall(rows.close, rows))
  ]]
  local command = ("ulimit -f 100; %s %s %s"):format(harness.luajit, harness.quote(script), harness.quote(path))
  local output = harness.shell(command)
  harness.contains(output, "holdall: io: ", "holdall: closed: the appender stopped at an error")
  raises(function() holdall.load(path) end, "never closed")
end)

test("rows_may_come_from_a_mapping_of_the_file_that_is_replaced", function()
  local path = harness.temporary_path()
  holdall.save(path, ints { 1, 2 })
  local old = holdall.load(path, { mmap = true })
  local rows = holdall.appender(path, "int16", {})
  rows:add(old)
  rows:add(old)
  rows:close()
  same(holdall.load(path):totable(), { 1, 2, 1, 2 })
end)
