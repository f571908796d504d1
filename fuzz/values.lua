-- The values that seeds are made of, and the words of holdall's own format.

local ffi = require "ffi"
local holdall = require "holdall"
local random_graph = require "random_graph"
local receiver = require "fuzz.receiver"

local values = {}

local LONG = ("long "):rep(7)

values.DTYPES = {
  "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float8_e4m3", "float8_e5m2",
  "float16", "bfloat16", "float32", "float64", "complex64", "complex128",
}

local SCALARS = {
  "bool", "int8_t", "uint16_t", "int64_t", "uint64_t", "float", "double", "complex float", "complex double",
}

function values.matrix(dtype) return holdall.totensor({ { 1, 2, 3 }, { 4, 5, 6 } }, dtype) end

-- Trees of numbers, strings and booleans, which every format can hold.
function values.plain()
  local sparse = {}
  for i = 1, 300 do sparse[i * 3 - 200] = true end
  return {
    true, 0.1, "", LONG, {}, sparse, { 1, "two", 0.5 }, { id = 1, name = "flat" },
    { 0, -1, 200, -200, 70000, -70000, 2 ^ 32 - 1, 2 ^ 53, 0.5, 1 / 0, 0 / 0, -1 / math.huge },
    { "a", "b", [10] = "c", name = "d", [true] = false, [0.5] = "\0\255" },
    { { 1, tag = "a" }, { { 2 }, 3, tag = "b" } },
    { { x = 1, y = 2 }, { x = 3, y = 4 }, { [LONG] = LONG }, { [LONG] = { { { ("wide"):rep(70) } } } } },
  }
end

local function add_all(list, more)
  for _, value in ipairs(more) do list[#list + 1] = value end
  return list
end

-- A module with a marker, a local, and a class that keeps something for each instance.
local MODULE = [[
  local M, count, kept = { NONE = {} }, 0, setmetatable({}, { __mode = "k" })
  M.__index = M
  function M.new() local self = setmetatable({}, M); count, kept[self] = count + 1, { count }; return self end
  function M.counter() return function() return count end end
  return M
]]

for _, name in ipairs { "fuzz_named", "fuzz_copied" } do
  package.loaded[name] = assert(loadstring(MODULE, "=" .. name))()
end
holdall.by_value "fuzz_copied"
values.named = package.loaded.fuzz_named

local NULL = require("string.buffer").decode "\3"

-- All that a reader accepts without trust.
function values.data()
  local matrix, ring, cycle = values.matrix "float32", setmetatable({}, receiver.Ring), {}
  ring.state, cycle[cycle] = { ring }, cycle
  local list = add_all(values.plain(), {
    cycle, ring, { 1, nil, 3 }, receiver.Pair(7, 0.25, 0.5),
    { NULL, values.named.NONE, setmetatable({}, receiver.Part) },
    { receiver.callback, setmetatable({ x = 1 }, receiver.Class) },
    setmetatable({ {} }, { __mode = "v", __index = { colour = "gold" } }),
    setmetatable({ state = { 1, 2 } }, receiver.Box),
    { { a = 1 }, [false] = { [1] = LONG, key = setmetatable({ state = "s" }, receiver.Sweep), [0] = { a = 2 } } },
    { matrix, matrix:transpose(1, 2), matrix:narrow(2, 2, 2), matrix:storage() },
    { holdall.tensor("float64", {}), holdall.tensor("int16", { 0, 3 }), holdall.tensor("complex64", { 1 }) },
  })
  for _, name in ipairs(SCALARS) do list[#list + 1] = ffi.new(name, 1) end
  for seed = 1, 6 do list[#list + 1] = random_graph.make(seed, 6, { data_only = true }) end
  return list
end

local FUNCTIONS = [[
  local count, settings = 0, { rate = 0.5, names = { "a", "b" } }
  return function() end,
    function(step) count = count + step; settings.last = step; return settings.rate end,
    function(...) total = math.floor(fuzz_scale * select("#", ...)); return _G[...] end,
    function() return function() return function() return count, settings.names end end end,
    function() for i = 1, 9 do print { i, 2.5, "x", k = true, [-1] = 1e300 } end return 5LL, 6ULL, 7i, 0.1 end,
    setfenv(function() return answer end, { answer = 42 })
]]

function values.functions() return { assert(loadstring(FUNCTIONS, "@seed.lua"))() } end

local COROUTINES = [[
  local function suspend(body, ...) local co = coroutine.create(body) coroutine.resume(co, ...) return co end
  local function pause() return coroutine.yield() end
  local box = setmetatable({}, { __index = pause, __newindex = pause, __concat = pause, __lt = pause })
  local get
  local sharing = suspend(function(n) get = function() return n end pause() n = 2 end, { 1 })
  local draw = coroutine.wrap(function(...) for i = 1, 3 do pcall(xpcall, pause, get, i) end return ... end)
  draw(1, nil, "three")
  return draw, { get, sharing }, { sharing, get }, { coroutine.create(pause), suspend(type, 1) },
    suspend(function(t) for key in pairs(t) do t[key] = { pause() } end end, { 1, 2, a = 3 }),
    suspend(function(text) for _ in text:gmatch "%a+" do pause() end end, "two words"),
    suspend(function() return box.x + 1 end), suspend(function() box.x = 1 end),
    suspend(function(text) return text .. box .. 1 end, "a"), suspend(function() return box <= box end)
]]

function values.coroutines() return { assert(loadstring(COROUTINES, "@seed.lua"))() } end

-- The data, and what needs trust.
function values.all()
  rawset(_G, "fuzz_scale", 2.5)
  local list = add_all(values.data(), values.functions())
  add_all(list, values.coroutines())
  return add_all(list, {
    values.functions(), { string.format, math, _G }, ffi.new "int16_t[2][3]", ffi.new "struct pair[2]",
    { values.named.new, values.named.new() }, package.loaded.fuzz_copied.new(),
  })
end

function values.map(list, convert)
  local converted = {}
  for i, value in ipairs(list) do converted[i] = convert(value) end
  return converted
end

values.MESSAGEPACK_WORDS = {
  "\xc4\1", "\xc5\0\1", "\xc6\0\0\0\1", "\xd9\1", "\xda\0\1", "\xdb\0\0\0\1", "\xdc\0\1", "\xdd\0\0\0\1", "\xde\0\1",
  "\xdf\0\0\0\1", "\xca\x7f\xc0\0\0", "\xcb\xff\xfd\xff\xff\xff\xff\xff\xff", "\xce\xff\xff\xff\xff",
  "\xd2\x80\0\0\0", "\xcf\0\0\0\1\0\0\0\0", "\xcf\x7f\xff\xff\xff\xff\xff\xff\xff", "\xd3\x80\0\0\0\0\0\0\0",
  "\xd3\xff\xff\xff\xff\xff\xff\xff\xff",
}

values.WORDS = add_all({ "\xd5\0\0\1", "\xd6\0\0\0\0\1" }, values.MESSAGEPACK_WORDS)
for tag = 0, 8 do table.insert(values.WORDS, string.char(0xd4, tag, 0)) end
local FORMS = {
  16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 48, 49, 50, 51, 52,
}
for _, tag in ipairs(FORMS) do
  table.insert(values.WORDS, string.char(0x92, 0xd4, tag, 0))
  table.insert(values.WORDS, string.char(0x93, 0xd4, tag, 0))
end
local NAMES = { "callback", "Class", "Box", "Ring", "Sweep", "Pair", "Maker", "part", "(private)", "__mode" }
for _, name in ipairs(add_all(NAMES, SCALARS)) do
  table.insert(values.WORDS, string.char(0xc4, #name) .. name)
  table.insert(values.WORDS, string.char(0xa0 + #name) .. name)
end

return values
