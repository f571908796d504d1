rockspec_format = "3.0"
package = "holdall"
version = "scm-1"
source = { url = "git+file://." } -- `luarocks make` builds this checkout; for `luarocks build`, put a git URL here

description = {
  summary = "Carries Lua values, closures and tensors to other threads, processes and files",
  detailed = [[
    A serializer for LuaJIT that sends a value with everything that it reaches, shares tensors between threads
    instead of copying them, and says what a value weighs, and why, before it goes.
  ]],
  license = "MIT",
}

supported_platforms = { "linux", "macosx" }

-- LuaRocks knows LuaJIT as Lua 5.1. The other two serve only the command line and JSON reports.
dependencies = { "lua == 5.1", "argparse", "lua-cjson" }

-- A wrapper would start the command line with LuaRocks's own interpreter, which may be PUC Lua.
deploy = { wrap_bin_scripts = false }

build = {
  type = "make",
  build_pass = false,
  install_target = "install-rock",
  variables = {
    BUILD = "build/rock",
    CFLAGS = "$(CFLAGS)",
    LUAJIT_CFLAGS = "-I$(LUA_INCDIR)",
    PREFIX = "$(PREFIX)",
    BINDIR = "$(BINDIR)",
    LIBDIR = "$(LIBDIR)",
    LUADIR = "$(LUADIR)",
  },
  copy_directories = { "docs", "include" },
}
