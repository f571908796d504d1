-- The shared object, as the dynamic linker sees it.

local harness = require "harness"
local test, equal = harness.test, harness.equal

local library = harness.quote(harness.build .. "/libholdall.so")

local function output_of(command)
  local output, code = harness.shell("export LC_ALL=C; " .. command)
  assert(code == 0, output)
  return output
end

test("it_exports_the_names_of_the_public_headers_and_no_others", function()
  local public, exported = {}, {}
  for name in output_of("cat include/*.h"):gmatch "\nHOLDALL_API [^(]-([%w_]+)%(" do public[name] = true end
  for name in output_of("nm -D --defined-only " .. library):gmatch " %a (%S+)\n" do exported[name] = true end
  harness.same(exported, public)
end)

test("it_is_versioned_stays_loaded_and_brings_no_second_vm", function()
  local dynamic = harness.contains(output_of("readelf -d " .. library), "soname: [libholdall.so.0]", "NODELETE")
  equal(dynamic:match "%[liblua.-%]", nil)
end)

-- A function whose address is taken is looked up at once, and then a program without a VM cannot start.
test("it_looks_up_the_lua_api_only_when_it_calls_it", function()
  local relocations = output_of("readelf -rW " .. library)
  local found = 0
  for kind, name in relocations:gmatch "(R_%S+) +%x+ (lua%S+)" do
    assert(kind:find "_JU?MP_SLOT$", "the address of " .. name .. " is taken")
    found = found + 1
  end
  assert(found > 0, relocations)
end)
