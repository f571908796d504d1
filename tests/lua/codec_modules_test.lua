local harness = require "harness"
local transit = require "transit"
local test, equal, check = harness.test, harness.equal, transit.check

local PATH = transit.modules {
  shapes = [[
    local M = { settings = { scale = 1 }, NONE = setmetatable({}, {}), Tag = { __name = "tag" }, kinds = {} }
    local calls = 0
    function M.count() calls = calls + 1 return calls end
    M.floor = math.floor
    M.kinds.Box = {}
    M.kinds.Box.__index = M.kinds.Box
    function M.kinds.Box:area() return self.w * self.h end
    return M]],
  facade = "return { count = require('shapes').count }",
  patcher = "function string.shout(text) return text:upper() end return {}",
  heir = "local M = { methods = { run = function() end } } M.Class = { __index = M.methods } return M",
  steps = "return { function() return 1 end }",
  constants = "return { answer = 42 }",
  callable = "local n = 0 return function() n = n + 1 return n end",
}

test("builtins_arrive_as_the_receivers_own", function()
  check("return { math.floor, table.remove, string.len, pairs, io.stderr, string, require('ffi'), require('ffi').C }",
    [[
    local expected =
      { math.floor, table.remove, string.len, pairs, io.stderr, string, require("ffi"), require("ffi").C }
    for i, value in ipairs(receive()) do assert(rawequal(value, expected[i]), i) end]])
end)

test("builtins_that_no_library_exports_arrive_too", function()
  local list = "{ getmetatable(io.stdout), io.stdout.write, (ipairs {}), holdall.tensor('int8', {}).fill }"
  check("return " .. list, "for i, value in ipairs(receive()) do assert(rawequal(value, (" .. list .. ")[i]), i) end")
end)

test("a_module_that_loads_only_through_its_package_arrives", function()
  local path = transit.modules {
    kit = "KIT_IS_READY = true return { tool = require 'kit.tool' }",
    ["kit.tool"] = "require 'kit.part' return { run = function() return 42 end }",
    ["kit.part"] = "assert(KIT_IS_READY)",
  }
  check(path .. "return require('kit').tool", path .. "equal(receive().run(), 42)")
end)

test("holdall_may_first_be_required_in_a_finalizer", function()
  local output = harness.run_lua [[
    getmetatable(newproxy(true)).__gc = function() print(#require("holdall").encode(print) > 0) end
    collectgarbage()]]
  harness.equal(output, "true\n")
end)

test("an_alias_in_the_standard_library_does_not_name_a_builtin", function()
  check("table.unpack, string.gfind, math.a = unpack, string.gmatch, math.abs "
    .. "return { unpack, string.gmatch, math.abs }",
    "harness.same(receive(), { unpack, string.gmatch, math.abs })")
end)

test("a_module_and_its_functions_classes_and_sentinels_go_by_name", function()
  local size = check(PATH .. [[
    local shapes = require "shapes"
    return { shapes, shapes.count, setmetatable({ w = 6, h = 7 }, shapes.kinds.Box), shapes.kinds.Box.area, shapes.NONE,
      setmetatable({}, shapes.Tag), require "callable" }]], PATH .. [[
    local v = receive()
    local shapes = assert(package.loaded.shapes)
    assert(v[1] == shapes and v[2] == shapes.count and getmetatable(v[3]) == shapes.kinds.Box)
    assert(v[4] == shapes.kinds.Box.area and v[5] == shapes.NONE and getmetatable(v[6]) == shapes.Tag)
    assert(v[7] == require "callable")]])
  harness.at_most(size, 250)
end)

test("a_modules_data_and_a_module_without_functions_go_by_value", function()
  check(PATH .. "local s, c = require 'shapes', require 'constants' s.settings.scale, c.answer = 2, 43 "
    .. "return { s.settings, c }",
    "harness.same(receive(), { { scale = 2 }, { answer = 43 } })")
end)

test("a_class_goes_by_name_after_data_that_has_its_keys", function()
  check(PATH .. "return { { __index = true }, { __index = false }, { __index = true }, require('heir').Class }",
    PATH .. "assert(rawequal(receive()[4], require('heir').Class))")
end)

test("an_unrelated_registration_does_not_change_how_a_list_of_functions_goes", function()
  local steps = PATH .. "local steps = require 'steps' "
  equal(transit.send(steps .. "holdall.register('other', {}) return steps"), transit.send(steps .. "return steps"))
end)

test("a_module_that_goes_by_name_has_the_receivers_state", function()
  check(PATH .. "local shapes = require 'shapes' shapes.count() return shapes", PATH .. "equal(receive().count(), 1)")
end)

test("what_the_script_patched_into_a_module_goes_by_value", function()
  check(PATH .. [[
    local shapes = require "shapes"
    function shapes.extra() return 1 end
    function shapes.count() return 2 end
    function string.trim() return 3 end
    shapes.Mine = { get = function() return 4 end }
    require "patcher"
    require("constants").get = function() return 5 end
    return { shapes.extra, shapes.count, string.trim, shapes.Mine.get, shapes.Mine, string.shout,
      require "constants" }]],
    "local v = receive() harness.same({ v[1](), v[2](), v[3](), v[4](), v[5].get(), v[6] 'a', v[7].get() }, "
      .. "{ 1, 2, 3, 4, 4, 'A', 5 })")
end)

test("a_function_is_named_at_home_and_not_where_it_is_re_exported", function()
  check(PATH .. "return { require('facade').count, require('shapes').floor }",
    PATH .. "local v = receive() equal(v[1], package.loaded.shapes.count) equal(package.loaded.facade, nil)")
end)

test("a_module_loaded_or_changed_after_an_encoding_is_seen", function()
  check(PATH .. [[
    holdall.encode(print)
    local shapes = require "shapes"
    local count = shapes.count
    assert(not holdall.encode(count):find "\27LJ")
    shapes.count = nil
    return count]], "equal(receive()(), 1)")
end)

-- The allocator mostly gives the new module the address of the old one.
test("a_module_that_was_collected_and_loaded_again_goes_by_name", function()
  local holdall = require "holdall"
  package.preload.reloaded = load("return { run = function() end, NONE = {} }", "@reloaded.lua")
  local function check_reloaded(field)
    local module = require "reloaded"
    local sent = module[field] or module
    equal(holdall.decode(holdall.encode { sent }, { trusted = true })[1], sent)
  end
  for i = 1, 30 do
    check_reloaded(({ "run", "NONE", "itself" })[i % 3 + 1])
    package.loaded.reloaded = nil
    collectgarbage()
    collectgarbage()
  end
end)

test("a_preloaded_module_goes_by_name", function()
  local preload = "package.preload.made = function() return { f = function() end } end "
  check(preload .. "return require('made').f", preload .. "equal(receive(), require('made').f)")
end)

test("what_the_receiver_lacks_is_missing_by_name", function()
  local bytes = transit.send(PATH .. "return require('shapes').count")
  transit.receive(bytes, "raises(receive, 'holdall: missing:', \"module 'shapes'\", 'by_value')")
  transit.receive(bytes, "package.loaded.shapes = {} raises(receive, 'holdall: missing:', \"has no 'count'\")")
end)

test("by_value_sends_a_module_with_its_state", function()
  for _, argument in ipairs { "shapes", "'shapes'" } do
    check(PATH .. [[
      local shapes, facade = require "shapes", require "facade"
      shapes.count()
      holdall.encode(shapes)
      holdall.by_value(]] .. argument .. [[)
      return { shapes, facade.count, setmetatable({ w = 6, h = 7 }, shapes.kinds.Box) }]],
      "local v = receive() harness.same({ v[1].count(), v[2](), v[3]:area(), v[1].floor }, { 2, 3, 42, math.floor })")
  end
end)

test("by_value_refuses_what_is_no_module", function()
  local holdall = require "holdall"
  harness.raises(function() holdall.by_value {} end, "bad argument #1 to 'by_value'", "codec_modules_test.lua")
  harness.raises(function() holdall.by_value "absent" end, "bad argument #1 to 'by_value'", "'absent' not found")
  harness.raises(function() holdall.by_value(string) end, "the standard library")
end)

local function need(module)
  if not package.searchpath(module, package.path) and not package.searchpath(module, package.cpath) then
    harness.skip(module .. " is not installed")
  end
end

test("real_libraries_go_by_name", function()
  need "pl.List"
  need "cjson"
  local size = check([[
    local tablex = require "pl.tablex"
    return { require("pl.List") { 3, 1, 2 }, function() return tablex.size { 1, 2 } end,
      require("cjson").decode "[null]" }]], [[
    local v = receive()
    equal(getmetatable(v[1]), require "pl.List")
    harness.same({ v[1]:sort():join "", v[2](), v[3][1] }, { "123", 2, require("cjson").null })]])
  harness.at_most(size, 500)
end)

test("the_whole_of_penlight_works_when_sent_by_value", function()
  need "pl.List"
  check([[
    local pl = {}
    for name in ("List Set OrderedMap class pretty stringx tablex template seq"):gmatch "%S+" do
      pl[name] = require("pl." .. name)
    end
    for name in pairs(package.loaded) do
      if name:find "^pl%." then holdall.by_value(name) end
    end
    local Animal = pl.class()
    function Animal:_init(name) self.name = name end
    local Dog = pl.class(Animal)
    function Dog:speak() return self.name .. " barks" end
    return { pl = pl, dog = Dog "Rex", Animal = Animal }]], [[
    package.path = ""
    local v = receive()
    local pl = v.pl
    equal(pl.List.range(1, 4):map(function(x) return x * x end):join ",", "1,4,9,16")
    equal(pl.pretty.write({ 1, { a = 2 } }, ""), "{1,{a=2}}")
    equal(pl.Set.len(pl.Set { 1, 2 } + pl.Set { 2, 3 }), 3)
    equal(pl.template.substitute("$(x + 1)", { x = 1 }), "2")
    equal(pl.stringx.strip " a ", "a")
    assert(v.dog:speak() == "Rex barks" and v.dog:is_a(v.Animal))]])
end)

test("argparse_works_when_sent_by_value", function()
  need "argparse"
  check([[
    holdall.by_value "argparse"
    local parser = require "argparse" "tool"
    parser:option("-n"):convert(tonumber)
    parser:argument "file"
    return parser]], [[
    package.path = ""
    harness.same(receive():parse { "-n", "3", "x" }, { n = 3, file = "x" })]])
end)

test("a_module_written_with_the_module_function_works_both_ways", function()
  local path = transit.modules { old = "module(..., package.seeall) factor = 2 function scale(x) "
    .. "return math.floor(x * factor) end" }
  check(path .. "return require('old').scale", path .. "equal(receive(), old.scale)")
  check(path .. "holdall.by_value 'old' old.factor = 3 return function() return old.scale(14) end",
    "equal(receive()(), 42)")
end)

local PRIVATE = transit.modules {
  stack = [[
    local Tag, Node, Stack, remembered = {}, { __tostring = function() return "node" end }, { __index = {} }, nil
    local function new_node() return setmetatable({}, Node) end
    function Stack.__index:push() self[#self + 1] = new_node() return self end
    function Stack.__index:has_nodes() return getmetatable(self[1]) == Node end
    return setmetatable({
      tagged = function() return setmetatable({}, Tag) end,
      remember = function(class) remembered = class return remembered end,
      NULL = require("ffi").cast("void *", 0),
    }, { __call = function() return setmetatable({}, Stack) end })]],
}

test("a_class_that_a_module_keeps_in_a_local_is_the_receivers_own", function()
  local size = check(PRIVATE .. "local stack = require 'stack' return { stack():push(), stack.tagged() }", PRIVATE .. [[
    local v, stack = receive(), require "stack"
    equal(getmetatable(v[1]), getmetatable(stack()))
    equal(getmetatable(v[2]), getmetatable(stack.tagged()))
    assert(v[1]:has_nodes())]])
  harness.at_most(size, 250)
  check(PRIVATE .. "holdall.by_value 'stack' return require('stack')():push()", "assert(receive():push():has_nodes())")
end)

test("a_scripts_class_in_a_modules_local_goes_by_value", function()
  check(PRIVATE .. "return setmetatable({}, require('stack').remember { __call = function() return 42 end })",
    "equal(receive()(), 42)")
end)

test("a_modules_null_pointer_is_a_sentinel", function()
  check(PRIVATE .. "return require('stack').NULL", PRIVATE .. "assert(rawequal(receive(), require('stack').NULL))")
end)

test("the_table_of_loaded_modules_and_holdalls_public_modules_are_the_receivers_own", function()
  local list = "{ package.loaded, package.preload, holdall.msgpack, require 'holdall.ffi', require 'holdall.torch' }"
  check("return " .. list, "for i, value in ipairs(receive()) do assert(rawequal(value, (" .. list .. ")[i]), i) end")
end)

test("a_census_still_prints_after_it_was_sent", function()
  check("return holdall.census()", "harness.contains(tostring(receive()), 'storages')")
end)

test("a_prototype_from_jit_util_is_unsendable_beside_its_closure_too", function()
  local holdall = require "holdall"
  local function make() return function() end end
  local prototype = require("jit.util").funck(make, -1)
  for _, value in ipairs { { prototype }, { make(), prototype }, { prototype, make() } } do
    harness.raises(function() holdall.encode(value) end, "holdall: unsendable:", "at value[")
  end
end)
