-- Seeded bodies for coroutines, which yield from every kind of frame. All that a body does shows in what it yields, and
-- none of that depends on the order of a table, so a copy must yield the same as the original.

local harness = require "harness"

local random_coroutine = {}

local PRELUDE = [[
local yield, pcall, xpcall, pairs, ipairs, next, select, type, error, setmetatable, create, resume, wrap = ...
local function pause(x) return (x + yield(x)) % 997 end
local function number(x) return type(x) == "table" and x.n or x end
local function sum(...) local n = select("#", ...) for i = 1, n do n = n + (select(i, ...) or 0) end return n % 997 end
local function tail(x) return yield(x) end
local function several(x, ...) local got = yield(x) return got, ... end
local function down(n, x) if n == 0 then return pause(x) end return n + down(n - 1, x) end
local function range(n) return function(limit, i) if i < limit then return i + 1, pause(i) end end, n, 0 end
local function entries(t) return pairs(t) end
local function binary(x, y) return pause(number(x) + 2 * number(y)) end
local function below(x, y) return pause(x.n) < y.n end
local meta = {
  __add = binary, __sub = binary, __mul = binary, __div = binary, __mod = binary, __pow = binary, __lt = below,
  __unm = function(x) return pause(x.n) end, __call = function(x, ...) return pause(sum(x.n, ...)) end,
  __index = function(x, key) return pause(x.n + (type(key) == "number" and key or #key)) end,
  __newindex = function(x, _, value) x.n = pause(value) end, __eq = function(x, y) return pause(x.n + y.n) % 2 == 0 end,
  __concat = function(x, y) return pause(#(number(x) .. number(y))) end,
}
local function box(n) return setmetatable({ n = n }, meta) end
local function set(n)
  local t = { 1, 2 }
  for i = 3, n do t[i % 3 == 0 and {} or i % 3 == 1 and "k" .. i or i + 0.5] = i end
  return t
end
]]

-- E is an expression, V a variable, B a block, K a small number, and N a new name.
local EXPRESSIONS = {
  "pause(E)", "yield(E)", "(tail(E))", "(E + E) % 997", "sum(E, E, several(E, nil, E))", "down(K, E)", "down(60, V)",
  "(box(E) + V)", "(3 - box(E))", "(box(E) * box(E))", "(box(V) / 2)", "(box(V) % V)", "(box(V) ^ 2)", "(-box(E))",
  "box(E).key", "box(E)[7]", "box(E)[V]", "box(E)(E, E)", "(box(E) .. 'a')",
  "(V .. 1 .. box(E) .. box(V) .. 2 .. 3):len()",
  "(box(E) < box(E) and E or E)", "(box(E) <= box(V) and E or 1)", "(box(V) > box(E) and 2 or E)",
  "(not (box(V) >= box(E)) and 3 or 4)", "(box(E) == box(V) and E or 5)", "(box(E) ~= box(V) and 6 or E)",
  "(E % 2 == 0 and V or E)", "(V > 500 and nil or E)", "({ E, E, several(E, E) })[4]", "({ a = E, b = E }).a",
  "(select(2, pcall(pause, E)))", "(select(2, pcall(yield, E)))", "(select(2, pcall(pcall, pause, V)) and E)",
  "(select(2, pcall(function() error({ n = E }) end)).n)", "(function(x, ...) return sum(x, E, ...) end)(E, E, nil)",
  "(select(2, xpcall(function(x) error({ n = x + E }) end, function(fault) return fault.n + V end, E)))",
  "(function(x, y, ...) return E + (y or x) + sum(...) end)(V)",
}

local STATEMENTS = {
  "V = E", "V = E", "V, V = E, E", "local N = E", "local N = E", "if E % 2 == 0 then B else B end", "do B end",
  "for N = 1, K do B end", "for N = K, 1, -1 do B if E % 5 == 0 then break end end", "for N = 0.5, E % 2 + 1 do B end",
  "for _, N in ipairs { E, E } do B end", "for _, N in range(K) do B end",
  "do local left = K while left > 0 do left = left - 1 B end end", "do local n = 0 repeat n = n + 1 B until n == 2 end",
  "do local n = 0 ::again:: n = n + 1 do B end if n < 2 then goto again end end",
  "do local n = 0 for _, v in pairs(set(K + 5)) do n = n + 2 ^ v yield(0) end V = n % 997 end",
  "do local n = 0 for _, v in entries(set(K + 5)) do yield(0) n = n + 2 ^ v end V = n % 997 end",
  "do local t, n = set(6), 0 for k, v in next, t do t[k] = nil yield(0) n = n + 2 ^ v end V = next(t) or n end",
  "do local n = 0 for _, v in pairs(set(4)) do for _, w in pairs(set(3)) do yield(0) n = n + v * w end end V = n end",
  "do local it = box(V) it.key = E it[3] = E it[V] = V V = it.n end",
  "do local n = E local function add(x) n = n + x end add(E) n = n + 1 B add(1) V = (function() return n end)() end",
  "do local all = {} for i = 1, 3 do all[i] = function() i = i + 1 return i end all[1]() V = E end V = all[1]() end",
  "do local draw = wrap(function() while true do V = V + 1 yield(V) end end) V = draw() B V = draw() end",
  "do local co = create(function(x) for i = 1, 9 do x = yield(x + i) end end) "
    .. "resume(co, E) B V = select(2, resume(co, E)) end",
  "for i = 1, 40 do V = (V + yield(i)) % 997 end", "for i = 1, 200 do V = (V * 3 + i) % 997 end",
  "pcall(function() B error 'stop' end)",
}

---@param seed integer
---@return string source
function random_coroutine.source(seed)
  local random, names = harness.generator(seed), 0
  local function pick(list) return list[random(#list)] end
  local function expand(template, depth, scope)
    local declared
    local text = template:gsub("%f[%w][EVBNK]%f[^%w]", function(hole)
      if hole == "K" then return random(3) end
      if hole == "N" then
        names = names + 1
        declared = "v" .. names
        return declared
      end
      if hole == "V" or (hole == "E" and depth <= random(2)) then return pick(scope) end
      if hole == "E" then return (expand(pick(EXPRESSIONS), depth - 1, scope)) end
      local inner, lines = { declared or "a", unpack(scope) }, {}
      for i = 1, depth > 0 and random(depth + 1) or 0 do
        local statement = pick(STATEMENTS)
        local line, name = expand(statement, depth - 1, inner)
        lines[i], inner[#inner + 1] = line .. ";\n", statement:find "^local" and name or nil
      end
      return table.concat(lines) .. ("yield(%s + %s);"):format(pick(inner), pick(inner))
    end)
    return text, declared
  end
  local body = "return function(a, ...) local b, c = 2, 3 B B return a, b, c, ... end"
  return PRELUDE .. expand(body, 3, { "a", "b", "c" })
end

---@param seed integer
---@return thread
function random_coroutine.make(seed)
  local chunk = assert(loadstring(random_coroutine.source(seed), "=seed " .. seed))
  return coroutine.create(chunk(coroutine.yield, pcall, xpcall, pairs, ipairs, next, select, type, error, setmetatable,
    coroutine.create, coroutine.resume, coroutine.wrap))
end

---Resumes a coroutine for the nth time, and returns all that it gave as text.
---@param co thread
---@param n integer
---@return string
function random_coroutine.step(co, n)
  local results = { assert(coroutine.resume(co, n % 7, 5)) }
  for i = 1, table.maxn(results) do results[i] = tostring(results[i]) end
  return table.concat(results, " ")
end

return random_coroutine
