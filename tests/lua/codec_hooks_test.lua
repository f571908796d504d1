local harness = require "harness"
local holdall = require "holdall"
local transit = require "transit"
local test, equal, same, raises = harness.test, harness.equal, harness.same, harness.raises

local function round_trip(value, options) return holdall.decode(holdall.encode(value, options), { trusted = true }) end

local classes_made = 0

-- Returns a function that makes instances, with `held` as their state; and the counts of the hooks' calls.
local function class_with(form, overrides)
  local class, calls = {}, { save = 0, restore = 0, create = 0, fill = 0 }
  local function new(held) return setmetatable({ held = held }, class) end
  local all = {
    save = function(object) return { object.held } end,
    restore = function(state) return new(state[1]) end,
    create = new,
    fill = function(object, state) object.held = state[1] end,
  }
  local hooks = {}
  for name in form:gmatch "%a+" do
    local hook = overrides and overrides[name] or all[name]
    hooks[name] = function(...)
      calls[name] = calls[name] + 1
      return hook(...)
    end
  end
  classes_made = classes_made + 1
  holdall.register("class " .. classes_made, class, hooks)
  return new, calls
end

test("a_registered_value_arrives_as_the_receivers_own", function()
  local register = [[
    local values = { { 1 }, function() end, io.tmpfile(), newproxy(), holdall.tensor("int8", { 1e6 }), {} }
    for i, value in ipairs(values) do holdall.register("value " .. i, value) end ]]
  local size = transit.check(register .. "return { values, setmetatable({ x = 1 }, values[6]) }", register .. [[
    local v = holdall.decode(bytes)
    for i, value in ipairs(values) do assert(rawequal(v[1][i], value), i) end
    assert(getmetatable(v[2]) == values[6] and v[2].x == 1)]])
  harness.at_most(size, 200)
end)

test("registered_tables_are_found_among_tables_like_them", function()
  local rows = {}
  for i = 1, 5000 do rows[i] = { id = i } end
  for i = 100, 5000, 100 do holdall.register("row " .. i, rows[i]) end
  for i, row in ipairs(round_trip(rows)) do equal(row == rows[i], i % 100 == 0, i) end
  equal(round_trip(rows[100]), rows[100])
  for i = 100, 5000, 100 do holdall.register("row " .. i, false) end
  assert(round_trip(rows)[100] ~= rows[100])
end)

test("a_registered_name_goes_before_a_modules", function()
  transit.check("holdall.register('out', io.stdout) return io.stdout",
    "holdall.register('out', io.stderr) equal(receive(), io.stderr)")
end)

test("a_name_that_the_receiver_lacks_or_hooks_otherwise_is_an_error", function()
  local bytes = transit.send [[
    local class = {}
    holdall.register("Node", class, { save = function() end, create = print, fill = print })
    return setmetatable({}, class)]]
  transit.receive(bytes, "raises(receive, 'holdall: missing:', \"'Node'\", 'holdall.register')")
  transit.receive(bytes, "holdall.register('Node', {}) raises(receive, 'holdall: incompatible:', \"'Node'\")")
  transit.receive(bytes, "holdall.register('Node', {}, { save = print, restore = print }) "
    .. "raises(receive, 'incompatible', '`fill`')")
end)

test("each_hook_runs_once_for_each_object", function()
  for _, form in ipairs { "save restore", "save create fill" } do
    local new, calls = class_with(form)
    local shared = new "x"
    local copy = round_trip { shared, shared, [shared] = new(shared) }
    assert(copy[1] == copy[2] and copy[copy[1]].held == copy[1] and copy[1].held == "x")
    for name in form:gmatch "%a+" do equal(calls[name], 2, name) end
  end
end)

test("restore_gets_a_state_that_is_complete", function()
  local new = class_with("save restore", { restore = function(state) return state[1].run() + #state[1].list end })
  local base = 40
  equal(round_trip(new { run = function() return base end, list = { {}, {} } }), 42)
end)

test("userdata_travels_through_hooks", function()
  transit.receive("", [[
    holdall.register("file", getmetatable(io.stdout), {
      save = function(file) file:seek "set" return file:read "*a" end,
      restore = function(text) local file = io.tmpfile() file:write(text) file:seek "set" return file end,
    })
    local file = io.tmpfile()
    file:write "text"
    equal(holdall.decode(holdall.encode { file })[1]:read "*a", "text")]])
end)

test("create_and_fill_allow_cycles", function()
  local new = class_with "save create fill"
  local ring = new()
  ring.held = new { ring }
  local copy = round_trip(ring)
  equal(copy.held.held[1], copy)
end)

test("every_cycle_through_save_and_restore_is_refused", function()
  local new = class_with "save restore"
  local direct, parent, top, captured = new(), {}, {}, nil
  direct.held = direct
  parent.child = new(parent)
  top[1] = { top }
  top[2] = new(top[1])
  captured = new(function() return captured end)
  for _, value in ipairs { { direct }, parent, top, function() return captured end } do
    raises(function() holdall.encode(value) end, "holdall: unsendable:", "cycle", "fill")
  end
end)

test("a_cycle_beside_a_restored_object_is_no_cycle_through_it", function()
  local new = class_with "save restore"
  local ring = {}
  ring.ring = ring
  local copy = round_trip { ring, new(ring) }
  equal(copy[2].held, copy[1].ring)
end)

test("hooks_that_lose_the_object_are_errors", function()
  local new = class_with("save create fill", { save = function(object) return object end })
  raises(function() holdall.encode { new() } end, "holdall: unsendable:", "returns the object itself", "value[1]")
  new = class_with("save restore", { restore = function() end })
  raises(function() round_trip { new() } end, "`restore`", "returned nil")
end)

test("a_hooks_error_passes_through_and_leaves_the_library_usable", function()
  local fault = {}
  for _, hook in ipairs { "save", "create", "fill" } do
    local new = class_with("save create fill", { [hook] = function() error(fault) end })
    equal(select(2, pcall(round_trip, { holdall.tensor("int8", { 1 }), new() })), fault)
    same(round_trip { { 1 } }, { { 1 } })
  end
end)

test("a_hook_may_use_holdall", function()
  local new = class_with("save restore", {
    save = function(object) return holdall.encode(object.held) end,
    restore = holdall.decode,
  })
  local shared = { "s" }
  local copy = round_trip { shared, new { a = new { 1 } }, shared }
  same(copy, { { "s" }, { a = { 1 } }, { "s" } })
  equal(copy[1], copy[3])
end)

test("a_hook_may_empty_the_table_that_is_being_walked", function()
  local list = {}
  local new = class_with("save restore", {
    save = function()
      for key in pairs(list) do list[key] = nil end
      collectgarbage()
      for i = 1, 1000 do list["new" .. i] = { "new" .. i } end
      return { { "state" } }
    end,
  })
  for i = 1, 100 do list[i], list["key" .. i] = i % 10 == 0 and new() or { "item" .. i }, { "field" .. i } end
  local copy = round_trip(list)
  for i = 1, 100 do
    same({ copy[i], copy["key" .. i] }, { i % 10 == 0 and { held = { "state" } } or { "item" .. i }, { "field" .. i } })
  end
end)

test("states_that_only_the_walk_holds_are_not_mistaken_for_each_other", function()
  local new = class_with("save restore", {
    save = function(object)
      if object.held % 50 == 0 then collectgarbage() end
      return { object.held }
    end,
  })
  local list = {}
  for i = 1, 1000 do list[i] = new(i) end
  for i, object in ipairs(round_trip(list)) do equal(object.held, i) end
end)

test("a_registered_metatable_without_hooks_costs_its_name_once", function()
  local Point = { __call = function() return "called" end }
  holdall.register("a point", Point)
  local bytes = holdall.encode { setmetatable({}, Point), setmetatable({}, Point) }
  equal(select(2, bytes:gsub("a point", "")), 1)
  equal(holdall.decode(bytes)[2](), "called")
end)

test("a_name_stands_for_one_value_until_it_is_freed", function()
  local first, second = {}, {}
  holdall.register("taken", first)
  holdall.register("taken", first)
  raises(function() holdall.register("taken", second) end, "bad argument #1 to 'register'", "'taken'")
  local bytes = holdall.encode(first)
  holdall.register("taken", false)
  assert(round_trip(first) ~= first)
  holdall.register("taken", second)
  equal(holdall.decode(bytes), second)
end)

test("register_checks_its_arguments", function()
  raises(function() holdall.register(1, {}) end, "bad argument #1 to 'register'", "codec_hooks_test.lua")
  raises(function() holdall.register("n") end, "bad argument #2", "got nil")
  raises(function() holdall.register("n", print, { save = print, restore = print }) end, "a metatable or an FFI type")
  raises(function() holdall.register("n", {}, { save = print }) end, "bad argument #3", "save and restore")
  raises(function() holdall.register("n", {}, { save = print, restore = print, fill = print }) end, "bad argument #3")
  raises(function() holdall.register("n", {}, { save = print, load = print }) end, "unknown option 'load'")
end)

test("replace_is_asked_once_for_each_object_and_nil_keeps_it", function()
  local file, secret, asked = io.tmpfile(), {}, {}
  local function replace(object)
    assert(not asked[object], "asked twice")
    asked[object] = true
    if object == secret then return { "stand-in", original = secret } end
    return io.type(object) and "a file" or nil
  end
  local copy = round_trip({ file, secret, secret, get = function() return file end }, { replace = replace })
  same({ copy[1], copy[2][1], copy.get() }, { "a file", "stand-in", "a file" })
  assert(copy[2] == copy[3] and copy[2].original == copy[2])
  equal(round_trip({}, { replace = function() return false end }), false)
end)

test("replace_cannot_give_what_no_metatable_or_key_can_be", function()
  local class = {}
  local options = { replace = function(object) return object == class and 1 or nil end }
  raises(function() holdall.encode(setmetatable({}, class), options) end, "holdall: unsendable:", "a metatable")
  for _, nan in ipairs { 0 / 0, -(0 / 0) } do -- which of these is the VM's own differs by processor
    options.replace = function(object) return object == class and nan or nil end
    raises(function() holdall.encode({ [class] = 1 }, options) end, "holdall: unsendable:", "NaN")
  end
end)
