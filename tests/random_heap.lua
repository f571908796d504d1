-- Heaps with every kind of object that LuaJIT has, from a seeded generator.

local buffer = require "string.buffer"
local ffi = require "ffi"
local table_new = require "table.new"

local random_heap = {}

ffi.cdef "struct random_heap_row { double x; char name[40]; }; enum random_heap_colour { RANDOM_HEAP_RED };"

local serial = 0

local function text(random)
  serial = serial + 1
  return serial .. ("x"):rep(random(random() < 0.1 and 3000 or 40))
end

local function descend(depth, ...)
  if depth == 0 then return coroutine.yield(...) end
  local kept = { depth }
  descend(depth - 1, ...)
  return kept
end

-- Each takes the generator, and returns one object.
random_heap.MAKERS = {
  string = text,
  record = function(random) return { id = 1, [text(random)] = {}, [0.5] = text(random), [true] = {} } end,
  list = function(random)
    local list = { [0] = {}, 1 }
    for index = 1, random(200) do list[index] = index % 9 == 0 and text(random) or index end
    return list
  end,
  emptied = function(random)
    local spacious = table_new(random(300), random(100))
    spacious.gone = {}
    spacious.gone = nil
    return spacious
  end,
  weak = function(random)
    local key = {}
    local mode = { __mode = random() < 0.5 and "k" or "v" }
    return { key, setmetatable({ [key] = text(random), [{}] = text(random), {} }, mode) }
  end,
  closure = function(random)
    local shared, own = text(random), {}
    return { function() return shared, own end, function() shared = nil end, ("a"):gmatch(text(random)) }
  end,
  prototype = function(random)
    return assert(loadstring(("return function() return { a = 1, %q }, 5LL end"):format(text(random)), "=" .. serial))
  end,
  trace = function(random)
    local sum = assert(loadstring(("local step = ... return function() local n = 0 for i = 1, 400 do "
      .. "n = n + (i %% 3 == 0 and step(i) or #%q) end return n end"):format(text(random))))(math.abs)
    sum()
    return sum
  end,
  coroutine = function(random)
    local thread = coroutine.create(descend)
    if random() < 0.9 then coroutine.resume(thread, random(60), text(random)) end
    return thread
  end,
  failed = function(random)
    local thread = coroutine.create(function(held) error { held } end)
    coroutine.resume(thread, text(random))
    return thread
  end,
  cdata = function(random)
    local finalized = text(random)
    return {
      ffi.new("char[?]", random(900)), ffi.new "struct random_heap_row", ffi.new "enum random_heap_colour",
      7ULL * random(9), ffi.new "struct { int x __attribute__((aligned(64))); }",
      ffi.gc(ffi.new "int[4]", function() return finalized end),
    }
  end,
  buffer = function(random)
    local borrowing = buffer.new { dict = { text(random) } }:set(text(random))
    return { buffer.new(random(5000)), buffer.new():put(text(random)), borrowing }
  end,
  userdata = function(random) return debug.setfenv(newproxy(true), { text(random) }) end,
}

random_heap.KINDS = {}
for kind in pairs(random_heap.MAKERS) do table.insert(random_heap.KINDS, kind) end
table.sort(random_heap.KINDS)

-- Replaces `count` random items of a list by objects of the given kinds.
function random_heap.churn(list, random, count, kinds)
  for _ = 1, count do list[random(count)] = random_heap.MAKERS[kinds[random(#kinds)]](random) end
  return list
end

return random_heap
