local in_host = require "in_host"
local t = require "harness"

-- A headless editor that reads and writes none of the user's files.
local function run_in(nvim)
  local home = t.quote(t.temporary_path())
  local options = "--headless -u NONE -i NONE -n -c 'luafile tests/hosts/neovim/inside.lua' -c qall!"
  return t.shell(("LUA_PATH='tests/?.lua;;' XDG_CACHE_HOME=%s XDG_DATA_HOME=%s XDG_STATE_HOME=%s timeout 120 %s %s")
    :format(home, home, home, nvim, options))
end

if in_host.has("nvim", "the_systems_neovim") then in_host.relay("in_the_systems_neovim", run_in "nvim") end
if in_host.has("micromamba", "conda_forges_neovim") then
  in_host.relay("in_conda_forges_neovim", run_in(t.quote(in_host.fetch "mk/conda-program nvim" .. "/bin/nvim")))
end
