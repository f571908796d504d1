-- One end of an exchange between two LuaJITs: `message.lua send PATH` or `message.lua receive PATH`.

local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"

-- A plain `char` is signed on x86-64, and unsigned on arm64's Linux.
local Item = ffi.typeof "struct { char grade, name[7]; int8_t low; uint8_t high; long count; double weight; }"
holdall.register("item", Item)

local function counter(count)
  return function() count = count + 1 end, function() return count end
end

local function send(path)
  local grid = holdall.totensor({ { 1, 2, 3 }, { 4, 5, 6 } }, "float32")
  local floor, remove = math.floor, table.remove -- one is a fast function, whose number varies, and one is bytecode
  local value = { grid = grid, column = grid:select(2, 3), large = 9007199254740993LL }
  value.itself = value
  value.item = Item(65, "café", -3, 250, -2 ^ 40, 0.5)
  value.items = ffi.typeof("$[2]", Item)(Item(), value.item)
  value.halves = holdall.totensor({ 0.5, -65504 }, "float16")
  value.numbers = { 0, -1, 2 ^ 31 - 1, 2 ^ 31, -2 ^ 31 - 1, 0.5, [2 ^ 40] = true }
  value.negative_zero, value.nan = -1 / math.huge, 0 / 0
  value.step, value.steps = counter(10)
  function value.scaled(factor)
    return function(row) return floor(grid:get(row, 2) * factor) + bit.band(remove { 0, 7 }, 3) end
  end
  harness.write_file(path, holdall.encode(value))
  holdall.save(path .. ".holdall", value)
end

local function check(value)
  harness.equal(value.itself, value)
  harness.equal(value.large, 9007199254740993LL)
  harness.same(value.grid:totable(), { { 1, 2, 3 }, { 4, 5, 6 } })
  for _, item in ipairs { value.item, value.items[1] } do
    harness.same({ item.grade, ffi.string(item.name), item.low, item.high, tonumber(item.count), item.weight },
      { 65, "café", -3, 250, -2 ^ 40, 0.5 })
  end
  harness.same(value.halves:totable(), { 0.5, -65504 })
  harness.same(value.numbers, { 0, -1, 2 ^ 31 - 1, 2 ^ 31, -2 ^ 31 - 1, 0.5, [2 ^ 40] = true })
  harness.same({ 1 / value.negative_zero, value.nan }, { -math.huge, 0 / 0 })
  value.column:set(2, 60)
  harness.equal(value.grid:get(2, 3), 60)
  for _ = 1, 1000 do -- enough for the JIT to compile them
    value.step()
    harness.equal(value.scaled(1.5)(2), 10)
  end
  harness.equal(value.steps(), 1010)
end

local function receive(path)
  check(holdall.decode(harness.read_file(path), { trusted = true }))
  check(holdall.load(path .. ".holdall", { trusted = true }))
end

local role, path = ...
assert(({ send = send, receive = receive })[role])(path)
io.write "done"
