-- make install and make uninstall, and programs built with holdall.pc.

local harness = require "harness"
local user = require "packaging.user"
local test, equal, contains = harness.test, harness.equal, harness.contains

local build = user.folder()

local function make(goal, prefix, stage)
  user.run("make -s -C %s BUILD=%s %s PREFIX=%s DESTDIR=%s", user.checkout, build, goal, prefix, stage or "")
end

local prefix = user.folder " with a space"
make("install", prefix)

local function compile(name, options, packages)
  local program = harness.temporary_path()
  user.run("export PKG_CONFIG_PATH=%s; eval cc %s %s -o %s $(pkg-config --cflags --libs " .. packages .. ")",
    prefix .. "/lib/pkgconfig", options, harness.quote(user.checkout .. "/tests/packaging/" .. name), program)
  return program
end

test("the_main_job_runs_from_any_prefix", function() user.check_main_job(prefix) end)

test("the_lua_module_and_the_c_library_are_one_versioned_file", function()
  local library = prefix .. "/lib/libholdall.so." .. require("holdall").version .. "\n"
  for _, name in ipairs { "libholdall.so", "libholdall.so.0", "lua/5.1/holdall/core.so" } do
    equal(user.run("realpath -e %s", prefix .. "/lib/" .. name), library)
  end
end)

test("editors_get_the_definitions", function()
  contains(harness.read_file(prefix .. "/share/holdall/types/holdall.lua"), "---@meta")
end)

test("a_c_program_needs_no_luajit", function()
  local program = compile("without_lua.c", "-Wall", "holdall")
  equal(user.run("%s", program), "6 elements\n")
  equal(user.run("ldd %s", program):find "luajit", nil)
end)

test("a_host_that_embeds_luajit_shares_tensors_with_it", function()
  local script = 'local t = ...; return require("holdall").is_tensor(t) and t:count()'
  equal(user.run(user.search(prefix) .. "%s %s", compile("host.c", "-Wall", "holdall luajit"), script), "6\n")
end)

test("a_library_loaded_through_the_ffi_shares_the_registry_of_storages", function()
  local script = harness.temporary_file [[
    local ffi = require "ffi"
    ffi.cdef "void *make_storage(void)"
    local library = ffi.load(...)
    assert(library.make_storage() ~= nil)
    print(require("holdall").census().count)
  ]]
  equal(user.run(user.search(prefix) .. "luajit %s %s", script, compile("plugin.c", "-shared -fPIC", "holdall")), "1\n")
end)

test("a_staged_install_names_only_its_final_place", function()
  local stage, final = user.folder(), harness.temporary_path()
  make("install", final, stage)
  equal(user.run("cd %s; find . | sort", stage .. final), user.run("cd %s; find . | sort", prefix))
  equal(user.run("test ! -e %s; ! grep -rl %s %s; find %s -lname '/*'", final, stage .. "/", stage, stage), "")
  contains(harness.read_file(stage .. final .. "/lib/pkgconfig/holdall.pc"), "libdir=" .. final .. "/lib\n")
  make("uninstall", final, stage)
  equal(user.run("find %s ! -type d", stage), "")
end)

test("uninstall_removes_all_of_holdall_and_nothing_else", function()
  local other = harness.write_file(prefix .. "/share/lua/5.1/other.lua", "")
  make("uninstall", prefix)
  equal(user.run("find %s ! -type d -o -name '*holdall*'", prefix), other .. "\n")
end)
