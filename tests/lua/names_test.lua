-- What goes by name and what by value, in programs whose modules have state, and in saves that meet updated code.

local harness = require "harness"
local holdall = require "holdall"
local transit = require "transit"
local test, equal, check = harness.test, harness.equal, transit.check

local SHOP = [[
  local M, sold = { EMPTY = {}, basket = {}, day = 1 }, 0
  local Item = {} Item.__index = Item
  function Item:label() return "VERSION " .. self.name end
  function M.item(name) return setmetatable({ name = name }, Item) end
  function M.net(x) return x end
  function M.gross(x) return 2 * x end
  local function free() return 0 end
  function M.give_away() M.price = free end
  function M.discount(k) return function(x) return x - k end end
  function M.sold() return sold end
  function M.till() return function() sold = sold + 1 end end
  M.price, M.offer = M.net, M.discount(1)
  M.clerk = { wage = 1, greet = function(self) return self.wage end }
  M.special, M.shelf = M.item "bread", setmetatable({}, Item)
  M.log = { file = io.tmpfile(), is_open = function(self) return io.type(self.file) == "file" end }
  return M]]

local function shop(version, above)
  return transit.modules { shop = (above or "") .. SHOP:gsub("VERSION", version) } .. "local shop = require 'shop' "
end

local OLD, NEW = shop "old", shop("new", "local unused = 1\n\n")
local SAME_PROGRAM = ", { code = 'receiver' }"

test("a_modules_objects_travel_with_their_data", function()
  check(OLD .. [[
    shop.clerk.wage, shop.special.on_sale, shop.special.name = 9, function() end, "cake"
    return { shop.clerk, shop.special, shop.shelf, shop.basket }]], NEW .. [[
    local v = receive()
    harness.same({ v[1]:greet(), v[2]:label() }, { 9, "new cake" })
    assert(v[1] ~= shop.clerk and v[3] ~= shop.shelf and v[4] ~= shop.basket)]])
end)

test("a_marker_is_the_receivers_own_until_it_holds_something", function()
  local bytes = transit.send(OLD .. "return { shop.EMPTY }")
  transit.receive(bytes, OLD .. "equal(holdall.decode(bytes)[1], shop.EMPTY)")
  transit.receive(bytes, "harness.same(holdall.decode(bytes), { {} })")
  check(OLD .. "holdall.encode(shop.EMPTY) shop.EMPTY[1] = 5 return shop.EMPTY",
    OLD .. "harness.same(receive(), { 5 })")
end)

test("a_reassigned_field_never_brings_another_function", function()
  for change, wanted in pairs {
    ["shop.price = shop.gross return shop.gross"] = 20, ["shop.price = shop.gross return shop.net"] = 10,
    ["shop.give_away() return shop.price"] = 0, ["shop.offer = shop.discount(7) return shop.offer"] = 3,
    ["shop.net, shop.gross = shop.gross, shop.net return shop.net"] = 20,
    ["shop.price, shop.gross = shop.gross, nil return shop.price"] = 20,
  } do
    check(OLD .. change, OLD .. "equal(receive()(10), " .. wanted .. ")")
  end
end)

test("an_alias_does_not_hide_updated_code", function()
  local updated = transit.modules { shop = SHOP:gsub("2 %* x", "3 * x") }
  check(OLD .. "shop.price = shop.gross return shop.gross", updated .. "equal(receive()(10), 30)")
end)

test("functions_that_differ_only_in_constants_are_told_apart_when_lines_move", function()
  local source = [[local M = {}
    function M.double(x) return 2 * x end
    function M.triple(x) return 3 * x end
    function M.small() return { size = 1 } end
    function M.large() return { size = 9 } end
    function M.enter() end
    function M.leave() end
    M.scale, M.make = M.double, M.small
    return M]]
  check(transit.modules { m = source } .. [[
    local M = require "m"
    M.scale, M.make, M.triple = M.triple, M.large, nil
    return { M.scale, M.make }]], transit.modules { m = source } .. [[
    local v = receive()
    harness.same({ v[1](1), v[2]().size }, { 3, 9 })]])
  check(transit.modules { m = source } .. "local M = require 'm' return { M.triple, M.large, M.leave }",
    transit.modules { m = "\n" .. source } .. [[
    local M, v = require "m", receive()
    assert(v[1] == M.triple and v[2] == M.large and v[3] == M.leave)]])
end)

test("an_alias_of_a_marker_does_not_bring_another", function()
  local light = transit.modules { light = [[
    local M = { State = { OFF = {}, ON = {} } } M.now, M.DEFAULT = M.State.OFF, M.State.OFF
    function M.is_on(state) return state == M.State.ON end
    return M]] } .. "local M = require 'light' "
  check(light .. "M.now, M.DEFAULT = M.State.ON, M.State.ON return { M.now }", light .. "assert(M.is_on(receive()[1]))")
end)

test("an_empty_instance_is_no_marker_even_if_its_class_has_no_index", function()
  transit.send(transit.modules { sets = [[
    local M, Set = {}, { __tostring = function() return "set" end }
    function M.new() return setmetatable({}, Set) end
    M.seen, M.null = M.new(), setmetatable({}, { __tostring = function() return "null" end })
    return M]] } .. [[
    local M = require "sets"
    local copy = holdall.decode(holdall.encode { M.seen, M.null }, { trusted = true })
    assert(copy[1] ~= M.seen and getmetatable(copy[1]) == getmetatable(M.seen) and copy[2] == M.null)
    return nil]])
end)

test("closures_that_a_loop_made_are_told_apart", function()
  local levels = transit.modules { levels = [[
    local M = { all = {} }
    for i, name in ipairs { "low", "high" } do M[name] = function() return i end M.all[i] = function() return -i end end
    M.now = M.all[1]
    return M]] } .. "local M = require 'levels' "
  check(levels .. "M.now, M.top = M.all[2], M.high return { M.now, M.top }",
    levels .. "local v = receive() harness.same({ v[1](), v[2]() }, { -2, 2 })")
  check(levels .. "return M.high", levels .. "equal(receive(), M.high)")
end)

test("a_class_may_get_its_index_from_its_constructor", function()
  local account = transit.modules { account = [[
    local Account = { balance = 5 }
    function Account:new() self.__index = self return setmetatable({}, self) end
    function Account:get() return self.balance end
    return Account]] }
  check(account .. "local Account = require 'account' holdall.encode(Account) return Account:new()",
    account .. "equal(receive():get(), 5)")
end)

test("a_modules_closure_in_a_global_is_saved_with_its_upvalues", function()
  check(OLD .. "OFFER = shop.discount(7) return { OFFER }" .. SAME_PROGRAM,
    OLD .. "OFFER = shop.discount(2) equal(receive()[1](10), 3)")
end)

test("a_weak_table_of_a_class_neither_blocks_data_nor_outlives_its_module", function()
  transit.send(transit.modules { notes = [[
    local Notes, notes = {}, setmetatable({}, { __mode = "k" }) Notes.__index = Notes
    function Notes.add(object, note) notes[object] = note return notes end
    return Notes]] } .. [[
    local data, instance, weak = { {} }, setmetatable({}, require "notes"), setmetatable({}, { __mode = "v" })
    weak[1] = instance.add(data, 1)
    instance.add(instance, io.tmpfile())
    harness.same(holdall.decode(holdall.encode(data)), data)
    holdall.encode(instance)
    instance, package.loaded.notes = nil, nil
    holdall.encode(print)
    for _ = 1, 3 do collectgarbage() end
    equal(weak[1], nil)
    return nil]])
end)

test("the_audit_sees_static_fields_patched_methods_and_copied_states", function()
  local modules = transit.modules {
    unit = "local U = { speed = 1 } U.__index = U function U:run() return self.speed end function U:f() end return U",
    mood = "local M = { calm = { enter = function() end } } function M.is_calm(s) return s == M.calm end return M",
    legacy = "module(..., package.seeall) rate = 2 function scale(x) return rate * x end",
  } .. "local U, M = require 'unit', require 'mood' function U:f() end "
  for value, wanted in pairs {
    ["setmetatable({}, U)"] = "'its field speed', \"script's method f\"", ["{ M.is_calm, M.calm }"] = "'M.calm'",
    ["require 'legacy'.scale"] = "'legacy.rate'",
  } do
    transit.send(modules .. "harness.contains(holdall.audit(" .. value .. ").warnings[1].message, "
      .. wanted .. ") return nil")
  end
end)

test("a_table_of_methods_behind_each_instances_own_metatable_is_a_class", function()
  local function module(body)
    return transit.modules { pets = "local M, Pet = {}, {} " .. body .. [[
      function M.new() return setmetatable({}, { __index = Pet }) end
      return M]] }
  end
  check(module "function Pet:cry() return 'old' end " .. "return require 'pets'.new()",
    module "function Pet:cry() return self:word() end function Pet:word() return 'new' end "
      .. "equal(receive():cry(), 'new')")
end)

test("an_object_that_is_its_own_metatable_is_data", function()
  local bank = transit.modules { bank = [[
    local M = { purse = { gold = 0, __tostring = function() return "purse" end } }
    setmetatable(M.purse, M.purse)
    return M]] }
  check(bank .. "local M = require 'bank' M.purse.gold = 5 return M.purse", bank .. "equal(receive().gold, 5)")
end)

test("a_service_that_cannot_be_copied_goes_by_name_with_a_warning", function()
  check(OLD .. [[
    local warnings = holdall.audit({ shop.log }).warnings
    harness.contains(warnings[1].message, "shop.log cannot be copied")
    return { shop.log }]], OLD .. "equal(receive()[1], shop.log)")
end)

test("what_is_written_does_not_depend_on_what_came_before", function()
  local late = transit.modules { late = "local M = {} function M.setup() function M.get() return 1 end end return M" }
  local sizes = {}
  for i, before in ipairs { "", "holdall.encode(M)" } do
    sizes[i] = #transit.send(late .. "local M = require 'late' " .. before .. " M.setup() return M.get")
  end
  equal(sizes[1], sizes[2])
end)

test("a_save_for_the_same_program_meets_its_globals", function()
  local function program(word)
    return ("Hero = {} Hero.__index = Hero function Hero:cry() return %q .. VOLUME end function rest() end ")
      :format(word)
  end
  local bytes = transit.send(program "old" .. "VOLUME = 1 return { setmetatable({}, Hero), rest, "
    .. "function() return VOLUME end }" .. SAME_PROGRAM)
  transit.receive(bytes, program "new" .. [[
    VOLUME = 2
    local v = receive()
    harness.same({ v[1]:cry(), getmetatable(v[1]) == Hero, v[2] == rest, v[3]() }, { "new2", true, true, 2 })]])
  transit.receive(bytes, "function rest() end raises(receive, 'holdall: missing:', \"'Hero'\")")
end)

test("a_save_for_the_same_program_shares_a_modules_local", function()
  check(OLD .. "shop.till()() return shop.till()" .. SAME_PROGRAM, NEW .. "receive()() equal(shop.sold(), 1)")
end)

test("a_module_saved_for_the_same_program_is_a_table_of_its_fields", function()
  check(OLD .. "shop.day, shop.clerk.wage = 5, 6 return shop" .. SAME_PROGRAM, NEW .. [[
    local v = receive()
    harness.same({ v.day, v.clerk.wage, shop.day, v.net == shop.net, v.log == shop.log }, { 5, 6, 1, true, true })]])
end)

test("the_audit_says_what_stays_behind", function()
  for value, wanted in pairs {
    shop = "'whole_module', 'module shop', ' stay behind'", ["shop.till()"] = "'module_local', 'changes sold'",
    ["shop.sold"] = "'module_state', 'shop.sold goes by name and reads sold'",
    ["function() return shop.clerk.wage end"] = "'module_state', 'reads shop.clerk'",
  } do
    transit.send(OLD .. "local warning = holdall.audit(" .. value .. ").warnings[1] "
      .. "harness.contains(warning.kind .. warning.message, " .. wanted .. ") return nil")
  end
  transit.send(OLD .. [[
    harness.same(holdall.audit({ shop.gross, shop.item "x", function() return shop.gross(1) end }).warnings, {})
    harness.same(holdall.audit(shop.till(), { code = "receiver" }).warnings, {})
    return nil]])
end)

test("omit_leaves_fields_out_of_every_table_in_every_way_of_sending", function()
  local options = { omit = { "cache", "file" } }
  local value = { file = io.stdout, { cache = 1, kept = 2 }, { cache = coroutine.running() or io.tmpfile(), kept = 3 } }
  local wanted, path = { { kept = 2 }, { kept = 3 } }, harness.temporary_path()
  harness.same(holdall.decode(holdall.encode(value, options)), wanted)
  harness.same(holdall.decode(holdall.share({ cache = 1 }, options)), {})
  holdall.save(path, value, options)
  harness.same(holdall.load(path), wanted)
  equal(holdall.audit(value, options).bytes, #holdall.encode(wanted))
  local pool = holdall.pool { workers = 1, omit = options.omit }
  harness.same({ pool:submit(function(v) return v[1].cache, { cache = 1 } end, value):wait() }, { nil, {} })
  pool:close()
  for _, wrong in ipairs { "cache", { 1 }, { cache = true } } do
    harness.raises(function() holdall.encode(1, { omit = wrong }) end, "'omit' must be a list of names")
    harness.raises(function() holdall.save(path, 1, { omit = wrong }) end, "'omit' must be a list of names")
  end
end)

test("one_registration_covers_a_class_and_the_metatable_of_its_instances", function()
  local function class(word)
    return ([[
      local methods = { say = function() return %q end } methods.__index = methods
      local Class = setmetatable({ methods = methods }, { __call = function() return setmetatable({}, methods) end })
      holdall.register("Class", Class) ]]):format(word)
  end
  local bytes = transit.send(class "old" .. "return Class()")
  transit.receive(bytes, class "new" .. "equal(holdall.decode(bytes):say(), 'new')")
  transit.receive(bytes, "holdall.register('Class', {}) raises(receive, 'holdall: missing:', 'methods')")
end)

test("a_value_keeps_its_other_name_when_one_is_freed", function()
  local value = {}
  for _, name in ipairs { "first", "second", "third" } do holdall.register(name, value) end
  holdall.register("second", false)
  holdall.register("third", false)
  harness.contains(holdall.encode(value), "first")
  holdall.register("first", false)
  equal(holdall.encode(value), holdall.encode {})
end)

test("an_array_of_a_registered_struct_travels_with_trust", function()
  local ffi = require "ffi"
  ffi.cdef "typedef struct { float height; int owner; } names_tile;"
  local tiles = ffi.new("names_tile[2][3]")
  tiles[1][2].owner = 7
  harness.raises(function() holdall.encode(tiles) end, "holdall: unsendable:", "register the struct's type")
  holdall.register("tile", ffi.typeof "names_tile")
  local copy = holdall.decode(holdall.encode(tiles), { trusted = true })
  harness.same({ ffi.sizeof(copy), copy[1][2].owner }, { 48, 7 })
  harness.raises(function() holdall.decode(holdall.encode(tiles)) end, "holdall: untrusted:")
end)

test("null_from_json_is_data", function()
  if not pcall(require, "cjson") then harness.skip "cjson is not installed" end
  equal(holdall.decode(holdall.encode(require("cjson").decode "[1, null]"))[2], require("cjson").null)
end)
