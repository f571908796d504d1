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
  check(OLD .. "holdall.encode(shop.EMPTY) shop.EMPTY[1] = 5 return shop.EMPTY", OLD .. "harness.same(receive(), { 5 })")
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
    return ("Hero = {} Hero.__index = Hero function Hero:cry() return %q .. VOLUME end function rest() end "):format(word)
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
