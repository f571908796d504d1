-- The builds that cannot be run here. They are linked with names left open, so a function that the system lacks would
-- show only on loading.

local harness = require "harness"
local test, quote = harness.test, harness.quote

-- LuaJIT, xxHash, minizip and zlib.
local OF_OTHER_LIBRARIES = { "^lua", "^XXH", "^unz", "^zip", "^inflate", "^crc32" }

local function set_of(pattern, command)
  local output, code = harness.shell(command)
  assert(code == 0, output)
  local found = {}
  for name in output:gmatch(pattern) do found[name] = true end
  return found
end

local function check_provided(needed)
  assert(needed.lua_gettop and needed.XXH3_createState)
  for name in pairs(needed) do
    local is_provided = false
    for _, pattern in ipairs(OF_OTHER_LIBRARIES) do is_provided = is_provided or name:find(pattern) end
    assert(is_provided, "nothing provides " .. name)
  end
end

local musl, macos = quote(harness.build .. "/musl/libholdall.so"), quote(harness.build .. "/macos/libholdall.dylib")

local function skip_without_zig()
  if select(2, harness.shell "command -v micromamba") ~= 0 then
    harness.skip "the build for macOS needs conda-forge's zig, and micromamba is not on the PATH"
  end
end

local function check_exports(exported)
  assert(exported.luaopen_holdall_core)
  harness.same(exported, set_of(" T (%S+)", "nm -D " .. quote(harness.build .. "/libholdall.so")))
end

test("musl_has_all_that_the_library_needs_of_the_system", function()
  local link = ("LC_ALL=C musl-gcc -shared -Wl,-z,defs,--warn-unresolved-symbols -o %s $(find %s -name '*.o')")
    :format(quote(harness.temporary_path()), quote(harness.build .. "/musl/src"))
  check_provided(set_of("undefined reference to `(%S+)'", link))
end)

test("macos_has_all_that_the_library_needs_of_the_system", function()
  skip_without_zig()
  check_provided(set_of("external _(%S+)", "llvm-nm -mu " .. macos .. " | grep -v 'from libSystem'"))
  local linked = set_of(" _(%S+) %(from libSystem%)", "llvm-nm -m " .. macos)
  assert(linked.shm_open and linked.proc_pidfdinfo and linked.accept, "it lacks the code for shared memory")
end)

test("the_build_for_musl_exports_the_same_names", function() check_exports(set_of(" T (%a%S+)", "nm -D " .. musl)) end)

test("the_build_for_macos_exports_the_same_names", function()
  skip_without_zig()
  check_exports(set_of(" T _(%a%S+)", "llvm-nm -g " .. macos))
end)

-- A name in any other kind of relocation is looked up at once, and then a program without a VM cannot start.
test("with_no_plt_in_cflags_the_lua_api_is_still_bound_lazily", function()
  harness.contains(harness.read_file(harness.build .. "/musl/flags"), "-Werror -fno-plt")
  harness.same(set_of("(R_%S+) +%x+ lua", "readelf -rW " .. musl), { R_X86_64_JUMP_SLOT = true })
end)
