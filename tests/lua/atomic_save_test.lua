-- What a save does to the file system. tests/c/file_output_test.c has the failures of system calls.

local harness = require "harness"
local holdall = require "holdall"

local test, equal, raises, quote = harness.test, harness.equal, harness.raises, harness.quote

local function shell(format, ...)
  local output, code = harness.shell(format:format(...))
  equal(code, 0, output)
  return (output:gsub("\n$", ""))
end

local function folder_with_old_file()
  local folder = harness.temporary_path()
  shell("mkdir %s", quote(folder))
  holdall.save(folder .. "/file", "old")
  return folder, folder .. "/file"
end

local function check_untouched(folder)
  equal(holdall.load(folder .. "/file"), "old")
  equal(shell("ls -A %s", quote(folder)), "file")
end

test("an_unsendable_value_leaves_the_old_file", function()
  local folder, path = folder_with_old_file()
  raises(function() holdall.save(path, { job = newproxy() }) end, "holdall: unsendable: ", "value.job")
  check_untouched(folder)
end)

test("a_killed_save_leaves_the_old_file_and_no_litter", function()
  local folder, path = folder_with_old_file()
  local _, code = harness.run_lua([[
    local ffi, holdall = require "ffi", require "holdall"
    ffi.cdef "int raise(int);"
    holdall.save(..., holdall.tensor("uint8", { 9e6 }), { progress = function() ffi.C.raise(9) end })
  ]], path)
  equal(code, 128 + 9)
  check_untouched(folder)
end)

test("a_limit_on_file_size_is_an_error_and_no_signal", function()
  local folder, path = folder_with_old_file()
  local script = harness.temporary_file [[
    local holdall = require "holdall"
    print(select(2, pcall(holdall.save, ..., holdall.tensor("uint8", { 1e6 }))))
  ]]
  equal(shell("ulimit -f 100; %s %s %s", harness.luajit, quote(script), quote(path)),
    "holdall: io: cannot write " .. path .. ": File too large")
  check_untouched(folder)
end)

test("a_replaced_file_keeps_its_permissions_and_a_new_one_follows_the_umask", function()
  local folder, path = folder_with_old_file()
  shell("chmod 0606 %s", quote(path))
  holdall.save(path, "new")
  equal(shell("stat -c %%a %s", quote(path)), "606")
  local script = harness.temporary_file 'require("holdall").save(..., 1)'
  shell("umask 027; %s %s %s/fresh", harness.luajit, quote(script), quote(folder))
  equal(shell("stat -c %%a %s/fresh", quote(folder)), "640")
end)

test("a_read_only_file_is_not_replaced", function()
  if shell "id -u" == "0" then harness.skip "root may write any file" end
  local folder, path = folder_with_old_file()
  shell("chmod 0444 %s", quote(path))
  raises(function() holdall.save(path, "new") end, "holdall: io: ", "Permission denied")
  check_untouched(folder)
end)

test("links_are_followed_and_stay_links", function()
  local folder, path = folder_with_old_file()
  shell("cd %s; mkdir in; ln -s ../file in/link; ln -s in/link first; ln -s %s dangling; ln -s loop loop",
    quote(folder), quote(folder .. "/in/made"))
  holdall.save(folder .. "/first", "new")
  holdall.save(folder .. "/dangling", "made")
  equal(holdall.load(path), "new")
  equal(holdall.load(folder .. "/in/made"), "made")
  equal(shell("find %s -type l | wc -l", quote(folder)), "4")
  raises(function() holdall.save(folder .. "/loop", 1) end, "holdall: io: ", "symbolic links")
end)

test("the_longest_name_can_be_saved", function()
  local path = folder_with_old_file() .. "/" .. ("n"):rep(255)
  holdall.save(path, "long")
  equal(holdall.load(path), "long")
end)

test("a_save_keeps_the_acl_and_never_widens_access", function()
  local folder, path = folder_with_old_file()
  shell("chmod 640 %s", quote(path))
  if select(2, harness.shell("setfacl -d -m u:12345:rw " .. quote(folder))) ~= 0 then
    harness.skip "setfacl is not installed, or this file system has no ACLs"
  end
  for _, change in ipairs { "true", "setfacl -m g::-,u:54321:rw" } do
    local before = shell("%s %s && getfacl -pn %s", change, quote(path), quote(path))
    holdall.save(path, "new")
    equal(shell("getfacl -pn %s", quote(path)), before)
  end
end)

test("a_load_waits_for_a_lease", function()
  local _, path = folder_with_old_file()
  local output = require("python").run("fcntl", [[
import os, signal, subprocess
file = os.open(sys.argv[1], os.O_RDWR)
signal.signal(signal.SIGIO, lambda *_: fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK))
try: fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
except OSError: sys.exit(print("no leases"))
subprocess.run(sys.argv[2], shell=True, timeout=60)
]], path, ("LD_PRELOAD=%s %s -e %s"):format(quote(os.getenv "LD_PRELOAD" or ""), harness.luajit,
    quote(("print((require('holdall').load(%q)))"):format(path))))
  if output == "no leases\n" then harness.skip "this file system has no leases" end
  equal(output, "old\n")
end)
