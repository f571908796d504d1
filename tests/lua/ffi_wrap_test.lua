local ffi = require "ffi"
local holdall = require "holdall"
local jobs = require "jobs"
local t = require "harness"
local wrap = require("holdall.ffi").wrap

local function collect() for _ = 1, 2 do collectgarbage() end end

-- A tensor of four int32s, and a table whose `is_freed` says whether its owner was collected.
local function watched_tensor()
  local memory, fate, owner = ffi.new "int32_t[4]", { is_freed = false }, newproxy(true)
  getmetatable(owner).__gc = function() fate.is_freed = memory ~= nil end
  return wrap(ffi.cast("void *", memory), "int32", { 4 }, owner), fate
end

t.test("a_tensor_and_the_memory_see_each_others_writes", function()
  local memory = ffi.new("float[6]", 1, 2, 3, 4, 5, 6)
  local matrix = wrap(memory, "float32", { 2, 3 }, memory)
  matrix:set(2, 1, 40)
  memory[0] = 10
  t.same({ matrix:totable(), memory[3], matrix:storage():kind() }, { { { 10, 2, 3 }, { 40, 5, 6 } }, 40, "foreign" })
end)

t.test("a_pointer_to_const_gives_a_read_only_tensor", function()
  local text = wrap(ffi.cast("const char *", "abc"), "uint8", { 3 }, "abc")
  t.same(text:totable(), { 97, 98, 99 })
  t.raises(function() text:fill(0) end, "read-only")
end)

t.test("the_owner_lives_as_long_as_any_view_or_message_and_no_longer", function()
  local tensor, fate = watched_tensor()
  local view = tensor:narrow(1, 2, 2)
  tensor:release()
  collect()
  t.equal(fate.is_freed, false)
  local message = holdall.share(view)
  view:release()
  collect()
  t.equal(fate.is_freed, false)
  message:release()
  collect()
  t.equal(fate.is_freed, true)
end)

t.test("the_owner_of_a_dropped_tensor_is_collected", function()
  local fate = select(2, watched_tensor())
  collect()
  t.equal(fate.is_freed, true)
end)

t.test("the_owner_outlives_a_job_that_alone_has_the_tensor", function()
  local pool, gate = holdall.pool { workers = 1 }, jobs.gate()
  local tensor, fate = watched_tensor()
  local future = pool:submit(function(own)
    jobs.wait_for(gate)
    return own:fill(3):get(4)
  end, tensor)
  tensor:release()
  collect()
  t.equal(fate.is_freed, false)
  jobs.open(gate)
  t.equal(future:wait(), 3)
  pool:close()
  collect()
  t.equal(fate.is_freed, true)
end)

t.test("a_workers_memory_outlasts_its_pool_and_its_state_closes_with_the_last_tensor", function()
  local pool, path = holdall.pool { workers = 1 }, t.temporary_path()
  local result = pool:submit(function()
    local memory, witness = ffi.new("double[?]", 1e6, 7), newproxy(true)
    getmetatable(witness).__gc = function() io.open(path, "w"):close() end
    _G.KEPT = { witness, wrap(memory, "float64", { 1e6 }, memory) }
    return _G.KEPT[2]
  end):wait()
  pool:close()
  collect()
  t.same({ result[1e6], (io.open(path)) }, { 7 })
  result:release()
  assert(io.open(path)):close()
end)

t.test("wrong_arguments_are_refused_at_the_callers_line", function()
  local memory = ffi.new "int32_t[4]"
  for expected, arguments in pairs {
    ["#1 to 'wrap' (a pointer expected, got string"] = { "text", "uint8", { 4 } },
    ["#1 to 'wrap' (a pointer expected, got userdata"] = { io.stdout, "uint8", { 4 } },
    ["#1 to 'wrap' (a pointer expected, got 5LL"] = { 5LL, "uint8", { 4 } },
    ["#1 to 'wrap' (the pointer is null"] = { ffi.cast("void *", 0), "uint8", { 4 } },
    ["#1 to 'wrap' (a view of int32 at byte 0 is misaligned"] = { ffi.cast("char *", memory) + 1, "int32", { 1 } },
    ["#2 to 'wrap'"] = { memory, "int33", { 4 } },
    ["#3 to 'wrap' (the shape takes 20 bytes, and the memory has 16"] = { memory, "int32", { 5 } },
    ["#3 to 'wrap' (the shape takes 16 bytes, and the memory has 12"] = { memory + 1, "int32", { 4 }, memory },
    ["#3 to 'wrap' (the shape takes 3 bytes, and the memory has 2"] =
      { ffi.cast("char *", "ab"), "uint8", { 3 }, "ab" },
  } do
    t.raises(function() wrap(unpack(arguments)) end, "ffi_wrap_test.lua:", expected)
  end
end)
