local in_host = require "in_host"
local t = require "harness"

local function love(game, environment)
  return t.shell(("SDL_VIDEODRIVER=dummy XDG_DATA_HOME=%s timeout 200 love %s --headless"):format(environment, game))
end

local function archive(folder)
  local path = t.temporary_path ".love"
  t.equal(select(2, t.shell(("cd %s && zip -qr %s ."):format(folder, path))), 0)
  return path
end

if not in_host.has("love", "love") then return end

for form, game in pairs { folder = "examples/love", archive = archive "examples/love" } do
  t.test("the_example_goes_on_from_its_save_in_a_new_run_from_a_" .. form, function()
    local home = t.temporary_path()
    t.contains(love(game, home), "tick 0: a new game\ntick 0: the terrain is ready, with 56% land\n"
      .. "tick 41: the scout reaches camp 1\ntick 100: saved\n")
    local output, code = love(game, home)
    t.contains(output, "tick 100: restored\ntick 100: the terrain is ready, with 56% land\n"
      .. "tick 131: the fire of camp 1 goes out\ntick 161: the scout reaches camp 2\n", "351: the fire of camp 3")
    t.equal(code, 0)
  end)
end

in_host.relay("in_a_folder", love("tests/hosts/love", t.temporary_path()))

local whole = t.temporary_path()
t.shell(("cp -r tests/hosts/love %s && cp -r lua/* %s"):format(whole, whole))
in_host.relay("in_an_archive_that_holds_holdall", love(archive(whole), t.temporary_path() .. " LUA_PATH='tests/?.lua'"))
