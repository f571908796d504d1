-- What `make dist` makes, and the rockspec: each installs outside the checkout, and runs the main job.

local harness = require "harness"
local user = require "packaging.user"
local test, equal, contains = harness.test, harness.equal, harness.contains

local LUAJIT_HEADERS = user.run("pkg-config --variable=includedir luajit"):gsub("\n$", "")
local PUC_HEADERS = "/usr/include/lua5.1"
local INSTALL_ROCK = "luarocks install --deps-mode=none --tree %s %s LUA_INCDIR=%s"

local rock = ("%s/%s-1.src.rock"):format(user.dist, user.release)

local function unpack_archive()
  local folder = user.folder()
  user.run("tar -xzf %s -C %s", ("%s/%s.tar.gz"):format(user.dist, user.release), folder)
  return folder .. "/" .. user.release
end

test("the_source_archive_installs", function()
  local source, prefix = unpack_archive(), user.folder()
  user.run("make -C %s install PREFIX=%s && rm -r %s", source, prefix, source)
  user.check_main_job(prefix)
end)

test("the_rock_installs_and_can_be_removed", function()
  local tree = user.folder()
  user.run(INSTALL_ROCK, tree, rock, LUAJIT_HEADERS)
  user.check_main_job(tree)
  user.run("luarocks remove --tree %s holdall", tree)
  equal(user.run("find %s -path '*holdall*' ! -type d", tree), "")
end)

test("the_rockspec_installs_from_a_git_url", function()
  local tree, repository = user.folder(), user.folder() .. "/holdall"
  user.run("git clone -q %s %s", user.checkout, repository)
  local text = harness.read_file "holdall-scm-1.rockspec":gsub('"git%+file://%."', '"git+file://' .. repository .. '"')
  local rockspec = harness.write_file(user.folder() .. "/holdall-scm-1.rockspec", text)
  user.run(INSTALL_ROCK, tree, rockspec, LUAJIT_HEADERS)
  user.check_main_job(tree)
end)

local function check_stopped(advice, output, code)
  assert(code ~= 0, output)
  contains(output, "needs LuaJIT", "PUC Lua", advice)
  equal(output:find ": error:", nil, "a compiler's error")
end

test("with_the_headers_of_puc_lua_the_build_stops_and_says_what_to_pass", function()
  check_stopped("LUAJIT_CFLAGS=-I", user.try("make -j2 -C %s LUAJIT_CFLAGS=-I%s", unpack_archive(), PUC_HEADERS))
  check_stopped("LUA_INCDIR=", user.try(INSTALL_ROCK, user.folder(), rock, PUC_HEADERS))
end)
