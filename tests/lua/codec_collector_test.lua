-- Random graphs through the codec while hooks and finalizers drive the collector. The tuned decoder stores into its
-- objects itself unless the collector has marked them, and a store that should not have been made frees a live value.

local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"

local SEED, ROUNDS = tonumber(os.getenv "HOLDALL_SEED") or 1, tonumber(os.getenv "HOLDALL_ROUNDS") or 1500
local TRUSTED = { trusted = true }

local chance = harness.generator(SEED)

-- The ballast makes marking take many steps. What is `kept` gets marked at once, and so before its decoding has ended.
local ballast, garbage, kept = {}, {}, nil -- luacheck: ignore 231 241
for i = 1, 3000 do ballast[i] = {} end

local function step(count)
  for _ = 1, count do collectgarbage "step" end
end

local function churn()
  local choice = chance(20)
  if choice == 1 then collectgarbage() end
  if choice < 14 then return step(chance(12)) end
  for i = 1, chance(40) do garbage[chance(50)] = { i, tostring(chance()) } end
end

local Restored, Filled = {}, {}

holdall.register("restored", Restored, {
  save = function(object) return churn() or { object.value } end,
  restore = function(state) return churn() or setmetatable({ value = state[1] }, Restored) end,
})

-- Its hook sees the half-built `owner`, and drops the `extra`.
holdall.register("filled", Filled, {
  save = function(object) return churn() or { value = object.value, owner = object.owner, extra = object.extra } end,
  create = function() return churn() or setmetatable({}, Filled) end,
  fill = function(object, state)
    object.value, kept = state.value, state.owner
    churn()
  end,
})

local KEYS = { "a", "b", "name", "x", "y", "__len", ("a long key "):rep(4), "k1", "k2" }

-- The same seed builds an equal graph, so the original can be dropped, and its strings then live in the copy alone.
local function build(seed, budget)
  local random, objects, makers, value = harness.generator(seed), {}, {}, nil
  local function text() return ("%d/%d "):format(seed, random(9999)):rep(random(4) == 1 and 6 or 1) end
  local function key() return ({ KEYS[random(#KEYS)], random(30) - 3, random(99) / 7, text(), text() })[random(5)] end
  local function share(object)
    objects[#objects + 1] = object
    return object
  end
  local function fill(count, key_at, ...)
    local object = share {}
    for i = 1, count do object[key_at(i)] = value(...) end
    return object
  end

  function makers.list(...) return fill(random(18), tonumber, ...) end
  function makers.record(...) return fill(3 * random(3), function(i) return KEYS[i] end, ...) end
  function makers.map(...) return fill(random(random(4) == 1 and 50 or 8), key, ...) end
  function makers.instance(...) return setmetatable(makers.record(...), { __index = { default = text() } }) end
  function makers.restored(depth) return setmetatable({ value = value(depth, true) }, Restored) end
  function makers.filled(...) return setmetatable({ value = value(...) }, Filled) end
  function makers.foreign() return random(2) == 1 and ffi.new("int64_t", 7) or holdall.totensor({ 7 }, "int32") end
  function makers.closures(...)
    local first, second, third = value(...), text(), value(...)
    return { share(function() return first, second, third end), share(function() return third, second end) }
  end
  function makers.heir() -- of a cell whose first function the hook drops
    local visitor, cell = setmetatable({}, Filled), text()
    function visitor.owner() return visitor, cell end
    function visitor.extra() return cell end
    return visitor.owner
  end

  local kinds = { "list", "record", "record", "map", "instance", "restored", "filled", "filled", "foreign", "closures",
    "heir" }
  function value(depth, is_acyclic)
    budget = budget - 1
    local choice = random((budget <= 0 or depth > 6) and 6 or 6 + #kinds)
    if choice > 6 then return makers[kinds[choice - 6]](depth + 1, is_acyclic) end
    if choice == 1 and not is_acyclic and #objects > 0 then return objects[random(#objects)] end
    return choice == 2 and random(1000) / 4 or text()
  end

  local root = {}
  while budget > 0 do root[#root + 1] = value(1) end
  return root
end

local function compare(expected, copy, seen)
  local kind = type(expected)
  harness.equal(type(copy), kind)
  if kind == "userdata" then return harness.equal(copy:get(1), expected:get(1)) end
  if kind ~= "table" and kind ~= "function" then return assert(copy == expected, "another value") end
  if seen[expected] then return assert(rawequal(seen[expected], copy), "another object") end
  seen[expected] = copy
  if kind == "function" then
    for slot = 1, debug.getinfo(expected, "u").nups do
      local cell = debug.upvalueid(expected, slot)
      seen[cell] = seen[cell] or debug.upvalueid(copy, slot)
      harness.equal(debug.upvalueid(copy, slot), seen[cell], "a cell")
      compare(select(2, debug.getupvalue(expected, slot)), select(2, debug.getupvalue(copy, slot)), seen)
    end
  elseif getmetatable(expected) == Filled or getmetatable(expected) == Restored then
    harness.equal(getmetatable(copy), getmetatable(expected))
    compare(expected.value, copy.value, seen)
  else
    for key, item in next, expected do compare(item, rawget(copy, key), seen) end
    for key in next, copy do assert(rawget(expected, key), "an extra key") end
    compare(getmetatable(expected), getmetatable(copy), seen)
  end
end
jit.off(compare)

local finalized = 0

local function add_finalizer()
  getmetatable(newproxy(true)).__gc = function()
    local name = "finalizer " .. finalized
    if holdall.decode(holdall.encode(function() return name end), TRUSTED)() == name then finalized = finalized + 1 end
  end
end

harness.test("graphs_arrive_whole_whatever_the_collector_does_meanwhile", function()
  for round = 1, ROUNDS do
    local seed, size = SEED * 100003 + round, ({ 2, 8, 30, 200 })[chance(4)]
    local encoded = (chance(3) == 1 and holdall.share or holdall.encode)(build(seed, size))
    collectgarbage()
    collectgarbage("setstepmul", ({ 100, 200, 400 })[chance(3)])
    add_finalizer()
    step(chance(40))
    if chance(6) == 1 then debug.sethook(function() step(1) end, "", 5 + chance(60)) end
    local copy = holdall.decode(encoded, TRUSTED)
    debug.sethook()
    repeat until collectgarbage "step"
    for i = 1, 50 do garbage[i] = { ("%d is garbage"):format(chance(1e6)), function() return i end } end
    compare(build(seed, size), copy, {})
  end
  collectgarbage()
  harness.equal(finalized, ROUNDS, "finalizers that used the codec")
end)
