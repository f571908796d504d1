-- Handles between processes as they work without /proc, which is macOS's way, in a build for this machine.

local harness = require "harness"
local test, equal, quote = harness.test, harness.equal, harness.quote

local function run(script)
  local folder = quote(harness.temporary_path())
  local output, code = harness.shell(("mkdir %s; XDG_RUNTIME_DIR=%s LUA_CPATH=%s\";$LUA_CPATH\" %s %s"):format(folder,
    folder, quote(harness.build .. "/no-proc/?.so"), harness.luajit, quote(script)))
  equal(code, 0, output)
  return output, (harness.shell("ls " .. folder))
end

test("a_process_listens_from_its_first_handle_for_others_until_it_ends", function()
  local output, left = run(harness.temporary_file [[
    local holdall = require "holdall"
    holdall.share({}):handle()
    os.execute 'echo before; ls "$XDG_RUNTIME_DIR"'
    holdall.share({}, { processes = true }):handle()
    os.execute 'echo after; ls "$XDG_RUNTIME_DIR"']])
  assert(output:find "^before\nafter\nholdall%-%d+\n$", output)
  equal(left, "")
end)

io.write((run "tests/lua/handle_processes_test.lua"))
