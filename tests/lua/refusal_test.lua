-- The errors with which the encoder refuses a value.
local harness = require "harness"
local holdall = require "holdall"
local test, raises = harness.test, harness.raises

local function run(source) return assert(loadstring(source, "@log.lua"))() end

local function refusal(value, options, encode)
  return raises(function() (encode or holdall.encode)(value, options) end, "holdall: ")
end

test("an_unsendable_value_is_named_with_its_shortest_path_and_source_line", function()
  local value = run "local out = io.tmpfile()\nreturn { { { { out } } }, logger = function() return out end }"
  harness.contains(refusal(value), "holdall: unsendable: a file handle at value.logger -> upvalue out (log.lua:2); ")
end)

test("further_unsendable_values_are_counted", function()
  harness.contains(refusal { io.tmpfile(), io.tmpfile(), newproxy() }, "at value[1];", "and 2 more")
end)

local Box = {}
holdall.register("refusal.Box", Box, {
  save = function(box) return { box.item } end,
  restore = function(state) return setmetatable({ item = state[1] }, Box) end,
})

test("a_cycle_through_save_and_restore_points_to_create_and_fill", function()
  local own, outer = setmetatable({}, Box), {}
  own.item, outer.box = own, setmetatable({ item = { outer } }, Box)
  harness.contains(refusal { own = own }, "unsendable: a cycle", "'refusal.Box' at value.own;", "create and fill")
  harness.contains(refusal(outer), "at value.box;")
  harness.equal(holdall.audit(outer).blockers[1].path, "value.box")
end)

test("a_cycle_beside_save_and_restore_is_sent", function()
  local ring = {}
  ring.next = ring
  local copy = holdall.decode(holdall.encode { ring, setmetatable({ item = ring }, Box) })
  harness.equal(copy[2].item.next, copy[1])
end)

test("too_large_names_the_heaviest_paths_and_what_to_do", function()
  local value = run [[
    local images, notes = require("holdall").tensor("int8", { 3, 1024, 1024 }), ("n"):rep(2 ^ 21)
    return { load = function() return images end, notes = notes, small = {} }]]
  harness.equal(refusal(value, { max_bytes = 2 ^ 20 }),
    "holdall: too_large: 5.0 MiB to copy, and max_bytes is 1.0 MiB; "
    .. "3.0 MiB at value.load -> upvalue images (tensor int8[3x1024x1024]), "
    .. '2.0 MiB at value.notes (string "nnnnnnnnnnnnnnnnnnnn..."); '
    .. "share the storage (holdall.share, or a pool), or build images in the worker, or raise max_bytes")

  local shared = refusal(value, { max_bytes = 2 ^ 20 }, holdall.share)
  harness.contains(shared, "2.0 MiB to copy", "at value.notes")
  harness.equal(shared:find "images", nil)
end)

test("a_limit_that_is_barely_passed_is_given_in_bytes", function()
  local value = ("x"):rep(5000)
  harness.contains(refusal(value, { max_bytes = #holdall.encode(value) - 1 }),
    "5,019 bytes to copy, and max_bytes is 5,018")
  harness.contains(refusal(1, { max_bytes = 0 }), "too_large: 17 B to copy")
end)

test("the_items_of_a_root_list_can_have_names", function()
  local function check(value, roots)
    return raises(function()
      require("holdall.codec.refusal").check(require("holdall.core").survey(value), { bytes = 0, roots = roots })
    end)
  end
  harness.contains(check({ 1, { out = io.tmpfile() } }, { "job", "argument 1" }), " at argument 1.out;")
  harness.contains(check({ io.tmpfile() }, "result"), " at result[1];")
end)

harness.test("a_cycle_through_hooks_is_refused_without_the_reporting_code", function()
  local output = harness.run_lua [[
    local holdall, Box = require "holdall", {}
    holdall.register("Box", Box, { save = function(box) return box.inside end, restore = print })
    local function is_loaded(prefix)
      for name in pairs(package.loaded) do if name:find(prefix, 1, true) then return true end end
      return false
    end
    local earlier = {}
    holdall.encode { earlier, setmetatable({ inside = earlier }, Box) }
    print(is_loaded "holdall.graph")
    local box = setmetatable({}, Box)
    box.inside = { box }
    print(select(2, pcall(holdall.encode, { box = box })):match "a cycle .* at value.box;", is_loaded "holdall.audit")
  ]]
  harness.equal(output, "false\na cycle through the save and restore hooks of 'Box' at value.box;\tfalse\n")
end)
