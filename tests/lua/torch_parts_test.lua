-- The parts of the Torch7 bridge that work without Torch7.

local harness = require "harness"
local packages = require "holdall.torch.packages"
local table_copies = require "holdall.torch.table_copies"

local test, equal, same = harness.test, harness.equal, harness.same

local function always() return true end

local function substitutes_after(root, change, keeps_metatable)
  local taken = table_copies.new()
  table_copies.take(taken, root, function(candidate) return not rawget(candidate, "closed") end)
  change()
  return table_copies.substitutes(taken, keeps_metatable or always)
end

test("tables_that_did_not_change_need_no_substitute", function()
  local root = { nan = 0 / 0, inner = { false }, closed_part = { closed = true } }
  root.inner.root = root
  same(substitutes_after(root, function() root.closed_part.x = 1 end), {})
end)

test("a_changed_table_and_its_holders_are_sent_as_they_were", function()
  local metatable, untouched = {}, {}
  local changed = setmetatable({ kept = 1 }, metatable)
  local root = setmetatable({ changed, [changed] = untouched }, metatable)
  changed.root = root
  local sent = substitutes_after(root, function() changed.added = 2 end)[root]
  same({ sent[1].kept, sent[1].added }, { 1 })
  equal(sent[1].root, sent)
  equal(sent[sent[1]], untouched)
  equal(getmetatable(sent[1]), metatable)

  sent = substitutes_after(root, function() changed.kept = nil end, function() return false end)[root]
  same({ sent[1].kept, getmetatable(sent) == metatable, getmetatable(sent[1]) }, { 1, true })
end)

local function method(file) return assert(load("", "@" .. file)) end

package.path = "/rocks/?.lua;/rocks/?/init.lua;" .. package.path
package.loaded.layers, package.loaded["layers.Dense"], package.loaded.extras = {}, true, {}

test("a_class_belongs_to_the_modules_whose_files_define_it", function()
  same(packages.defining("l.Dense", { __init = method "/rocks/layers/Dense.lua" }), { "layers", "layers.Dense" })
  same(packages.defining("layers.Extra", { forward = method "/rocks/extras/included.lua" }), { "extras" })
  local own, patch = method "/rocks/extras/init.lua", method "train.lua"
  same(packages.defining("layers.Mine", { __init = patch, forward = own, backward = own }), {})
  same(packages.defining("Patched", { a = own, b = own, c = patch }), { "extras" })
end)

test("a_method_is_found_behind_argcheck", function()
  local checked = assert(load("local call1 = ...; return function() return call1() end", "argcheck"))
  same(packages.defining("x.Y", { __init = checked(method "/rocks/extras/y.lua") }), { "extras" })
end)

test("a_class_without_lua_methods_goes_by_its_name", function()
  same(packages.defining("layers.InC", { write = print }), { "layers" })
  same(packages.defining("layers.Dense", {}), { "layers", "layers.Dense" })
  same(packages.defining("layers.Empty", {}), {})
end)
