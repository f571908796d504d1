-- Seeded random graphs of tables, closures and tensor views, and a check that two graphs are the same in every respect.

local holdall = require "holdall"
local harness = require "harness"

local random_graph = {}

local NUMBERS = {
  0, -1 / math.huge, 1, -1, 127, 128, -32, -33, 255, 256, 65536, 2 ^ 31, 2 ^ 32, -2 ^ 31 - 1, 0.1, 1e300, 0 / 0,
}
local WORDS = { "", "a", "id", "name", "left", "right", "\0\255", ("long "):rep(7), ("longer "):rep(50) }
local DTYPES = { "uint8", "int16", "float32", "float64" }

-- Each returns closures, and a function that sets their upvalues.
local CLOSURE_MAKERS = {
  function() return { function() return 1 end }, function() end end,
  function()
    local a
    return { function() return a end, function(x) a = x end }, function(pick) a = pick() end
  end,
  function()
    local a, b, c
    local closures = {
      function() return a, b end, function() return c, b end, function() return function() return a end end,
    }
    return closures, function(pick) a, b, c = pick(), pick(), pick() end
  end,
}

local function is_scalar(value)
  local kind = type(value)
  return kind == "nil" or kind == "boolean" or kind == "number" or kind == "string"
end

local function add_views(random, objects)
  local rows, columns = random(5), random(5)
  local whole = holdall.tensor(DTYPES[random(#DTYPES)], { rows, columns })
  for i = 1, rows do
    for j = 1, columns do whole:set(i, j, random(100)) end
  end
  for _ = 1, random(3) do
    local first = random(rows)
    local column, some_rows = whole:select(2, random(columns)), whole:narrow(1, first, random(rows - first + 1))
    local choices = { whole, column, some_rows, whole:transpose(1, 2) }
    objects[#objects + 1] = choices[random(#choices)]
  end
end

local function fill_table(random, target, pick, tables)
  for i = 1, random(3) == 1 and random(20) or 0 do target[i] = pick() end
  for _ = 1, random(5) - 1 do
    local key = random(4) > 1 and WORDS[random(#WORDS)] or pick()
    if key ~= nil and key == key then target[key] = pick() end
  end
  if random(6) == 1 then setmetatable(target, tables[random(#tables)]) end
end

-- `options.data_only` leaves closures out.
function random_graph.make(seed, size, options)
  local random = harness.generator(seed)
  local objects, tables, setters = { {} }, {}, {}
  while #objects < (size or random(40)) do
    local choice = random(10)
    if choice <= 2 and not (options and options.data_only) then
      local closures, set = CLOSURE_MAKERS[random(#CLOSURE_MAKERS)]()
      for _, closure in ipairs(closures) do objects[#objects + 1] = closure end
      setters[#setters + 1] = set
    elseif choice == 3 then
      add_views(random, objects)
    else
      objects[#objects + 1] = {}
    end
  end
  for _, object in ipairs(objects) do tables[#tables + 1] = type(object) == "table" and object or nil end
  local function pick()
    local choice = random(10)
    if choice <= 5 then return objects[random(#objects)] end
    if choice <= 7 then return NUMBERS[random(#NUMBERS)] end
    if choice <= 9 then return WORDS[random(#WORDS)] end
    return ({ true, false })[random(3)]
  end
  for number, target in ipairs(tables) do
    fill_table(random, target, pick, tables)
    if random(2) == 1 then rawset(target, "number", number) end
  end
  for _, set in ipairs(setters) do set(pick) end
  for _, object in ipairs(objects) do
    if type(object) == "function" and random(8) == 1 then setfenv(object, tables[random(#tables)]) end
  end
  -- Keys that are objects can only be matched once something else has paired them, so the root lists them all.
  local root, keys = objects[1], {}
  for _, holder in ipairs(tables) do
    for key in next, holder do keys[#keys + 1] = not is_scalar(key) and key or nil end
  end
  return { keys, root }
end

local function addresses_of(tensor, found)
  if #tensor:shape() == 0 then
    found[#found + 1] = tostring(tensor:data()):match "0x%x+"
  else
    for i = 1, tensor:shape()[1] do addresses_of(tensor:select(1, i), found) end
  end
  return found
end

-- Raises unless `copy` has the values, references, metatables, upvalue cells and overlapping elements of `original`.
function random_graph.assert_same(original, copy)
  local forward, backward, queue, tables = {}, {}, {}, {}
  local function pair(a, b)
    local is_new = forward[a] == nil and backward[b] == nil
    assert(is_new or (rawequal(forward[a], b) and rawequal(backward[b], a)), "sharing differs")
    forward[a], backward[b] = b, a
    return is_new
  end
  local function match(a, b)
    harness.equal(type(b), type(a))
    if is_scalar(a) then
      assert((a == b and (a ~= 0 or 1 / a == 1 / b)) or (a ~= a and b ~= b), "a scalar differs")
    elseif pair(a, b) and not rawequal(a, _G) then
      queue[#queue + 1] = a
    end
  end
  local function compare(a, b)
    if type(a) == "table" then
      tables[#tables + 1] = a
      match(debug.getmetatable(a), debug.getmetatable(b))
      for key, value in next, a do
        if is_scalar(key) then match(value, rawget(b, key)) end
      end
    elseif type(a) == "function" then
      harness.equal(debug.getinfo(b, "S").linedefined, debug.getinfo(a, "S").linedefined, "line")
      match(getfenv(a), getfenv(b))
      for slot = 1, debug.getinfo(a, "u").nups do
        pair(debug.upvalueid(a, slot), debug.upvalueid(b, slot))
        match(select(2, debug.getupvalue(a, slot)), (select(2, debug.getupvalue(b, slot))))
      end
    else
      harness.same({ b:dtype(), b:shape(), b:totable() }, { a:dtype(), a:shape(), a:totable() })
      local own = addresses_of(b, {})
      for i, address in ipairs(addresses_of(a, {})) do pair(address, own[i]) end
    end
  end
  match(original, copy)
  while #queue > 0 or #tables > 0 do
    if #queue > 0 then
      local a = table.remove(queue)
      compare(a, forward[a])
    else
      local a, surplus = table.remove(tables), 0
      for key, value in next, a do
        surplus = surplus + 1
        if not is_scalar(key) then match(value, rawget(forward[a], assert(forward[key], "a key is not listed"))) end
      end
      for _ in next, forward[a] do surplus = surplus - 1 end
      harness.equal(surplus, 0, "keys lost")
    end
  end
end

return random_graph
