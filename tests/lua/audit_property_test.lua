-- Audits of random graphs against an oracle that walks the live objects.
local harness = require "harness"
local holdall = require "holdall"

local ROUNDS = 300
local GLOBALS = { "AUDITED_A", "AUDITED_B" }

-- Each makes two closures that share a cell, and a function that fills the cells. Only these closures read globals.
local CLOSURE_MAKERS = {
  function()
    local a, b
    return function() return a end, function() return a, b end, function(x, y) a, b = x, y end
  end,
  function()
    local a, b
    -- luacheck: read globals AUDITED_A AUDITED_B
    return function() return b, AUDITED_A end, function() return a, b, AUDITED_A, AUDITED_B end,
      function(x, y) a, b = x, y end
  end,
}

-- Returns the root, and what the oracle cannot see: each view's storage, and the globals of each closure.
local function random_graph(random)
  local objects, tables, fillers, hidden = { {} }, {}, {}, { storages = {}, globals = {} }
  tables[1] = objects[1]
  for i = 1, random(25) do
    local choice = random(10)
    if choice <= 5 then
      tables[#tables + 1] = {}
      objects[#objects + 1] = tables[#tables]
    elseif choice <= 7 then
      local maker = random(2)
      local first, second, fill = CLOSURE_MAKERS[maker]()
      objects[#objects + 1], objects[#objects + 2], fillers[#fillers + 1] = first, second, fill
      if maker == 2 then hidden.globals[first], hidden.globals[second] = { GLOBALS[1] }, GLOBALS end
    elseif choice == 8 then
      objects[#objects + 1] = ("s"):rep(32 + i)
    else
      local whole, storage = holdall.tensor("float32", { 8, random(9) }), {}
      for _, view in ipairs { whole, whole:select(1, random(8)), whole:narrow(1, 3, 2):transpose(1, 2) } do
        objects[#objects + 1], hidden.storages[view] = view, storage
      end
    end
  end
  local function any() return random(5) == 1 and random(1000) or objects[random(#objects)] end
  for _, each in ipairs(tables) do
    for i = 1, random(4) - 1 do each[i] = any() end
    for _ = 1, random(3) do each[("k"):rep(random(3))] = any() end
    if random(6) == 1 then each[tables[random(#tables)]] = any() end
    if random(6) == 1 then setmetatable(each, tables[random(#tables)]) end
  end
  for _, fill in ipairs(fillers) do fill(any(), any()) end
  for _, name in ipairs(GLOBALS) do _G[name] = any() end
  for _, each in ipairs(objects) do
    if type(each) == "function" and random(6) == 1 then
      setfenv(each, tables[random(#tables)])
      hidden.globals[each] = nil
    end
  end
  return objects[1], hidden
end

-- The objects that one leads to, by the wording of the step.
local function links_of(object, hidden)
  local links = {}
  local function add(step, target) links[step] = type(target) ~= "number" and target or nil end
  if type(object) == "function" then
    for i = 1, debug.getinfo(object, "u").nups do
      local name, value = debug.getupvalue(object, i)
      add(" -> upvalue " .. name, value)
    end
    for _, name in ipairs(hidden.globals[object] or {}) do add(" -> global " .. name, _G[name]) end
    if getfenv(object) ~= _G then add(" -> environment", getfenv(object)) end
  elseif type(object) == "table" then
    for key, value in pairs(object) do
      if type(key) == "table" then add(" -> key", key) end
      add(type(key) == "table" and "[<table>]" or type(key) == "number" and "[" .. key .. "]" or "." .. key, value)
    end
    add(" -> metatable", getmetatable(object))
  else
    add(" -> storage", hidden.storages[object])
  end
  return links
end

-- The depth of each object that the root reaches without `removed`.
local function explore(root, hidden, removed)
  if root == removed then return {} end
  local depths, queue = { [root] = 0 }, { root }
  for _, object in ipairs(queue) do
    for _, target in pairs(links_of(object, hidden)) do
      if not rawequal(target, removed) and not depths[target] then
        depths[target], queue[#queue + 1] = depths[object] + 1, target
      end
    end
  end
  return depths
end

-- The object that a path leads to, and its number of steps.
local function follow(root, hidden, path)
  local object, depth, rest = root, 0, assert(path:match "^value(.*)")
  while rest ~= "" do
    local step = rest:match "^%.k+" or rest:match "^%b[]" or rest:match "^ %-> upvalue %a"
      or rest:match "^ %-> global [%u_]+" or rest:match "^ %-> %a+"
    object, depth, rest = assert(links_of(object, hidden)[step], path), depth + 1, rest:sub(#step + 1)
  end
  return object, depth
end

local function check(root, hidden, options)
  local report = holdall.audit(root, options)
  harness.equal(report.bytes, #holdall.encode(root, options), "bytes")
  local depths, entries, total, storage_bytes = explore(root, hidden), {}, report.overhead, 0
  for i, entry in ipairs(report.objects) do
    local object, depth = follow(root, hidden, entry.path)
    harness.equal(depth, depths[object], "the steps in " .. entry.path)
    harness.equal(entries[object], nil, "an earlier entry for " .. entry.path)
    harness.at_most(entry.retained, report.objects[math.max(i - 1, 1)].retained, "retained")
    entries[object], total = entry, total + entry.self
    if entry.kind == "storage" then storage_bytes = storage_bytes + entry.self end
  end
  harness.equal(total, report.bytes, "the selves and the overhead")
  harness.equal(storage_bytes, report.storage_bytes, "storage_bytes")
  harness.equal(report.count, #report.objects, "count")
  for object in pairs(depths) do
    local kept, lost = explore(root, hidden, object), 0
    for other in pairs(depths) do lost = lost + (kept[other] and 0 or entries[other].self) end
    harness.equal(entries[object].retained, lost, "retained by " .. entries[object].path)
  end
  harness.at_most(select(2, tostring(report):gsub("\n", "")) + 1, 24, "lines")
  return #report.objects
end

harness.test("sizes_paths_and_retained_bytes_agree_with_brute_force", function()
  local objects = 0
  for seed = 1, ROUNDS do
    local root, hidden = random_graph(harness.generator(seed))
    local ok, result = pcall(check, root, hidden, { compact = seed % 3 > 0, strip = seed % 5 == 0 })
    assert(ok, ("seed %d: %s"):format(seed, result))
    objects = objects + result
  end
  assert(objects > 5 * ROUNDS, "the graphs are too small to show anything")
end)
