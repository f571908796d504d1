-- The values in the golden files, and what they must be when they come back.

local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"

local equal, same = harness.equal, harness.same

local DTYPES = {
  "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float8_e4m3", "float8_e5m2", "float16",
  "bfloat16", "float32", "float64",
}

local LONG = ("a string that is written once. "):rep(2)

local function plain_tables()
  return {
    scalars = { true, false, 0, -1, 200, -200, 70000, -2 ^ 31, 2 ^ 32 - 1, 2 ^ 63, 0.1, 1 / 0, 0 / 0, "", "\0\255" },
    long = { LONG, LONG, { [LONG] = 1 } },
    empty = {},
    holes = { 1, nil, 3 },
    map = { [true] = 1, [0.5] = 2, [-1] = 3 },
    mixed = { "a", "b", [10] = "c", name = "d" },
    records = { { x = 1, y = 2 }, { x = 3, y = 4 }, { x = 5, y = 6 } },
  }
end

local Point = { length = function(self) return math.sqrt(self.x ^ 2 + self.y ^ 2) end }
Point.__index = Point
holdall.register("golden.Point", Point)

local Celsius = {}
holdall.register("golden.Celsius", Celsius, {
  save = function(object) return object.degrees end,
  restore = function(degrees) return setmetatable({ degrees = degrees, restored = true }, Celsius) end,
})

local Ring = {}
holdall.register("golden.Ring", Ring, {
  save = function(object) return { object.next } end,
  create = function() return setmetatable({ created = true }, Ring) end,
  fill = function(object, state) object.next = state[1] end,
})

ffi.cdef "struct golden_pair { int32_t id; double weight; };"
local Pair = ffi.typeof "struct golden_pair"
holdall.register("golden.Pair", Pair)

local function make_tensors()
  local matrix = holdall.totensor({ { 1, 2, 3, 4 }, { 5, 6, 7, 8 }, { 9, 10, 11, 12 } }, "float32")
  local block = matrix:narrow(2, 2, 2)
  local tensors = {
    bool = holdall.totensor({ true, false }, "bool"),
    complex64 = holdall.tensor("complex64", { 1 }):fill(ffi.new("complex", 1, -2)),
    complex128 = holdall.tensor("complex128", { 1 }):fill(ffi.new("complex", 1, -2)),
    block = block,
    transposed = block:transpose(1, 2),
    scalar = holdall.tensor("float64", {}):fill(0.25),
    empty = holdall.tensor("int32", { 0, 3 }),
    storage = holdall.totensor({ 7, 8, 9 }, "int16"):storage(),
  }
  for _, dtype in ipairs(DTYPES) do tensors[dtype] = holdall.totensor({ 1, 2, 96 }, dtype) end
  return tensors
end

local function check_tensors(tensors)
  for _, dtype in ipairs(DTYPES) do
    equal(tensors[dtype]:dtype(), dtype)
    same(tensors[dtype]:totable(), { 1, 2, 96 })
  end
  same(tensors.bool:totable(), { true, false })
  for _, dtype in ipairs { "complex64", "complex128" } do
    same({ tensors[dtype]:dtype(), tensors[dtype]:get(1).re, tensors[dtype]:get(1).im }, { dtype, 1, -2 })
  end
  same(tensors.block:totable(), { { 2, 3 }, { 6, 7 }, { 10, 11 } })
  same(tensors.transposed:totable(), { { 2, 6, 10 }, { 3, 7, 11 } })
  equal(tensors.block:data(), tensors.transposed:data())
  equal(tensors.scalar:get(), 0.25)
  same(tensors.empty:shape(), { 0, 3 })
  same({ holdall.is_tensor(tensors.storage), #tensors.storage, tensors.storage[3] }, { false, 3, 9 })
end

-- All that a reader accepts without trust.
local data = {}

function data.make()
  local ring, key = setmetatable({}, Ring), {}
  ring.next = ring
  local value = {
    tables = plain_tables(),
    negative_zero = -1 / math.huge,
    key = key,
    keyed = { [key] = "by a table" },
    defaults = setmetatable({}, { __index = { colour = "gold" } }),
    point = setmetatable({ x = 3, y = 4 }, Point),
    restored = setmetatable({ degrees = 21 }, Celsius),
    ring = ring,
    cdata = { -5LL, 18446744073709551615ULL, ffi.new("complex", 3, 4), Pair(7, 0.5) },
    tensors = make_tensors(),
  }
  value.itself = value
  return value
end

function data.check(value)
  same(value.tables, plain_tables())
  equal(1 / value.negative_zero, -math.huge)
  equal(value.itself, value)
  equal(value.keyed[value.key], "by a table")
  equal(value.defaults.colour, "gold")
  equal(value.point:length(), 5)
  same(value.restored, { degrees = 21, restored = true })
  same({ value.ring.created, value.ring.next == value.ring }, { true, true })
  local cdata = value.cdata
  same({ tostring(cdata[1]), tostring(cdata[2]), tostring(cdata[3]) }, { "-5LL", "18446744073709551615ULL", "3+4i" })
  same({ ffi.istype(Pair, cdata[4]), cdata[4].id, cdata[4].weight }, { true, 7, 0.5 })
  check_tensors(value.tensors)
end

-- What needs trust.
local code = {}

local CLOSURES = [[
  local count, weights = 10, ...
  return {
    increase = function() count = count + 1 end,
    read = function() return count * weights:get(2) end,
    scale = function(n) return math.floor(n * golden_scale) end,
    mark = function() golden_mark = "assigned" end,
    confined = setfenv(function() return answer end, { answer = 42 }),
  }
]]

function code.make()
  rawset(_G, "golden_scale", 2.5)
  local value = assert(loadstring(CLOSURES, "=closures"))(holdall.totensor { 1, 3 })
  value.by_name = { string.format, math, _G }
  value.array = ffi.new("int16_t[2][3]", { { 1, 2, 3 }, { 4, 5, 6 } })
  return value
end

function code.check(value)
  value.increase()
  equal(value.read(), 33)
  equal(value.scale(3), 7)
  value.mark()
  equal(rawget(_G, "golden_mark"), "assigned")
  rawset(_G, "golden_mark", nil)
  equal(value.confined(), 42)
  equal(value.by_name[1], string.format)
  equal(value.by_name[2], math)
  equal(value.by_name[3], _G)
  same({ ffi.sizeof(value.array), value.array[1][2] }, { 12, 6 })
end

-- What version 2 added.
local names = { since = 2 }

package.preload["golden.zoo"] = assert(loadstring([[
  local zoo, fed, kinds = { NONE = {} }, 0, setmetatable({}, { __mode = "k" })
  function zoo.class(name)
    local methods = { kind = function(self) return kinds[self] end }
    methods.__index = methods
    return setmetatable({ name = name, methods = methods }, { __call = function()
      local object = setmetatable({}, methods)
      kinds[object] = name
      return object
    end })
  end
  function zoo.fed() return fed end
  function zoo.feeder() return function() fed = fed + 1 end end
  zoo.Cat = zoo.class "Cat"
  function zoo.Cat.methods.speak() return "meow" end
  return zoo
]], "=zoo"))
local zoo = require "golden.zoo"
local Dog = zoo.class "Dog"
holdall.register("golden.Dog", Dog)
names.options = { code = "receiver" }

function names.make()
  local null = holdall.decode(require("wire_fixture").seal "\xd4\8\0")
  local words = ("one two three"):gmatch "%a+"
  words()
  return { words = words, tree = { { 1, 2, tag = "Add" }, { 3, tag = "Negate" } },
    zoo = zoo, fed = zoo.fed, none = zoo.NONE, feed = zoo.feeder(), cat = zoo.Cat(), dog = Dog(), null = null,
    pairs = ffi.new("struct golden_pair[2][2]", { {}, { { 1, 0.5 }, { 2, 1.5 } } }) }
end

function names.check(value)
  local before = zoo.fed()
  value.feed()
  equal(zoo.fed(), before + 1)
  assert(value.zoo == zoo and value.fed == zoo.fed and value.none == zoo.NONE)
  assert(getmetatable(value.cat) == zoo.Cat.methods and getmetatable(value.dog) == Dog.methods)
  same({ value.cat:kind(), value.dog:kind(), tostring(value.null) }, { "Cat", "Dog", "userdata: NULL" })
  same({ value.words(), value.tree }, { "two", { { 1, 2, tag = "Add" }, { 3, tag = "Negate" } } })
  same({ value.pairs[1][1].id, value.pairs[1][1].weight }, { 2, 1.5 })
end

-- Every form of a coroutine, every wait of a frame, and every role of a slot.
local coroutines = { since = 2 }

local SCRIPT = [[
  local yield, state = coroutine.yield, {}
  local box, meta = {}, {}
  function meta.__index() box.x = 1 return 2 end
  function meta.__newindex() local _ = "a" .. box .. "b" end
  function meta.__concat() return box < box and "c" or "d" end
  function meta.__lt() return box ~= setmetatable({}, meta) end
  function meta.__eq() return not (box <= box) end
  function meta.__le() return yield() end
  setmetatable(box, meta)
  state.draw = coroutine.wrap(function(...)
    local sum = 0
    function state.add(n) sum = sum + n end
    for round = 1, 2 do
      for _, n in pairs { 10, 20 } do
        local results = { pcall(xpcall, function() return box.y * n * round end, tostring) }
        state.add(results[3])
      end
    end
    return sum, ...
  end)
  state.draw "vararg"
  state.new, state.dead = coroutine.create(math.abs), coroutine.create(type)
  coroutine.resume(state.dead, 1)
  return state
]]

function coroutines.make() return assert(loadstring(SCRIPT, "=script"))() end

function coroutines.check(value)
  value.add(1000)
  for _ = 1, 3 do value.draw() end
  same({ value.draw() }, { 1180, "vararg" })
  same({ coroutine.status(value.dead), coroutine.resume(value.new, -1) }, { "dead", true, 1 })
end

return { data = data, code = code, names = names, coroutines = coroutines }
