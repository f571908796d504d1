-- Which goals install system packages, and how. Stand-ins for apt, dpkg and sudo only record what they are asked.

local harness = require "harness"
local test, equal, contains, quote = harness.test, harness.equal, harness.contains, harness.quote

local STAND_INS = {
  ["dpkg-query"] = 'case " $ABSENT " in *" $4 "*) exit 1 ;; *) echo installed ;; esac',
  ["apt-cache"] = 'case " $UNKNOWN " in *" $2 "*) ;; *) echo "  Candidate: 1.0" ;; esac',
  ["apt-get"] = 'echo "apt-get $*" >>"$LOG"; exit "${APT_STATUS:-0}"',
  sudo = 'echo sudo >>"$LOG"; exec "$@"',
  id = 'echo "${USER_ID:-0}"',
}

local programs = harness.temporary_path()
harness.shell("mkdir " .. programs)
for name, body in pairs(STAND_INS) do harness.write_file(programs .. "/" .. name, "#!/bin/sh\n" .. body) end
harness.shell("chmod +x " .. programs .. "/*")

-- Returns what the stand-ins were asked, the command's output, and its exit code.
local function run(settings, command)
  local log = harness.temporary_file ""
  local output, code = harness.shell(('env -i PATH=%s:"$PATH" LOG=%s %s %s'):format(programs, log, settings, command))
  return harness.read_file(log), output, code
end

local function make(goal) return ("make -j2 BUILD=%s CC=false %s"):format(quote(harness.temporary_path()), goal) end

test("demo_and_test_install_what_is_missing_and_say_so", function()
  local asked, output = run("ABSENT='luajit valgrind'", make "demo")
  contains(asked, " update\n", "recommends luajit\n")
  contains(output, "Installing the packages that are missing: luajit\n")
  contains(run("ABSENT='luajit valgrind'", make "all test"), "recommends luajit valgrind\n")
end)

test("make_and_make_install_only_say_what_is_missing", function()
  for _, goal in ipairs { "", "install PREFIX=" .. harness.temporary_path() } do
    local asked, output, code = run("ABSENT=gcc", make(goal))
    equal(asked, "")
    contains(output, "cannot be built without", "a C compiler", "make demo")
    equal(code, 2)
  end
end)

test("apt_is_left_alone_when_nothing_is_missing", function()
  local asked, output, code = run("ABSENT=libmsgpack-c-dev", "mk/packages install build test")
  harness.same({ asked, output, code }, { "", "", 0 })
end)

test("msgpack_is_installed_under_the_name_that_the_release_has", function()
  local absent = "ABSENT='libmsgpack-c-dev libmsgpack-dev' "
  contains(run(absent, "mk/packages install build"), " libmsgpack-c-dev\n")
  contains(run(absent .. "UNKNOWN=libmsgpack-c-dev", "mk/packages install build"), " libmsgpack-dev\n")
end)

test("sudo_is_used_only_by_those_who_are_not_root", function()
  contains(run("ABSENT=luajit USER_ID=1000", "mk/packages install build"), "sudo\napt-get")
  equal(run("ABSENT=luajit", "mk/packages install build"):find "sudo", nil)
end)

test("a_failed_install_stops_the_build", function()
  local _, output, code = run("ABSENT=luajit APT_STATUS=100", "mk/packages install build")
  contains(output, "Could not install: luajit")
  equal(code, 1)
end)

test("without_apt_the_packages_are_named", function()
  local bare = harness.temporary_path()
  harness.shell(("mkdir %s && ln -s $(command -v tr) $(command -v sort) %s"):format(bare, bare))
  local _, output, code = run("PATH=" .. bare, "mk/packages install build")
  contains(output, "not Debian or Ubuntu", "libxxhash-dev")
  equal(code, 0)
end)
