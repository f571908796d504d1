-- A dual-number LuaJIT, such as arm64's, has integers beside doubles. It indexes by them twice as fast.

local harness = require "harness"
local holdall = require "holdall"
local msgpack = require "holdall.msgpack"
local equal = harness.equal

-- The one difference that a program can see: no integer is -0.
local function kind_of(zero) return tostring(zero * -1) == "0" and "integer" or "double" end
jit.off(kind_of)

local function test(name, body)
  harness.test(name, function()
    if kind_of(0) ~= "integer" then harness.skip "this LuaJIT has only doubles" end
    body()
  end)
end

local function copy(value) return holdall.decode(holdall.encode(value), { trusted = true }) end

local function check_zeros(value, path)
  if value == 0 then equal(kind_of(value), "integer", path) end
  for key, item in pairs(type(value) == "table" and value or {}) do check_zeros(item, path .. "." .. tostring(key)) end
end

local function check_every_place(round_trip)
  local records, long = {}, {}
  for i = 1, 100 do records[i], long[i] = { x = 0, y = 0.5, list = { 0 } }, 0 end
  local values = { 0, { 0 }, { x = 0 }, { 0, {} }, { 0.5, "text", 0 }, { [2.5] = 0, [-1] = 0 }, records, long }
  for i, value in ipairs(values) do
    local arrived = round_trip(value)
    harness.same(arrived, value)
    check_zeros(arrived, "value " .. i)
  end
end

test("an_integer_is_decoded_as_one", function() check_every_place(copy) end)

test("so_it_is_from_messagepack", function()
  check_every_place(function(value) return msgpack.decode(msgpack.encode(value)) end)
end)

test("so_it_is_from_a_file", function()
  check_every_place(function(value)
    local path = harness.temporary_path()
    holdall.save(path, value)
    return holdall.load(path)
  end)
end)

test("so_it_is_through_a_pool_and_a_channel", function()
  local pool, channel = holdall.pool { workers = 1 }, holdall.channel()
  check_every_place(function(value) return pool:submit(function(same) return same end, value):wait() end)
  check_every_place(function(value)
    channel:send(value)
    return channel:receive()
  end)
  pool:close()
end)

test("so_it_is_in_an_upvalue", function()
  local zero = 0
  equal(kind_of(copy(function() return zero end)()), "integer")
end)

test("so_it_is_in_a_coroutines_variables_and_counters", function()
  harness.skip_unless_tuned "coroutines need the tuned path"
  local step = coroutine.wrap(function(zero)
    for i = -1, 0 do coroutine.yield(zero, i) end
  end)
  step(0)
  local variable, counter = copy(step)()
  harness.same({ kind_of(variable), kind_of(counter) }, { "integer", "integer" })
end)

test("so_it_is_from_a_tensor_of_integers", function()
  for _, dtype in ipairs { "int8", "uint8", "int32", "uint32", "int64", "uint64" } do
    local zeros = holdall.tensor(dtype, { 1 })
    harness.same({ dtype, kind_of(zeros:get(1)), kind_of(zeros:totable()[1]) }, { dtype, "integer", "integer" })
  end
end)
