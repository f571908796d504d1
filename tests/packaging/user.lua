-- A user's shell: outside the checkout, and with none of the settings by which make points at it.

local harness = require "harness"
local quote = harness.quote

local user = {}

user.checkout = harness.shell("pwd"):gsub("\n$", "")
user.release = "holdall-" .. require("holdall").version
user.dist = harness.shell("realpath " .. quote(harness.build .. "/dist")):gsub("\n$", "")

function user.folder(suffix)
  local path = harness.temporary_path(suffix)
  harness.shell("mkdir " .. quote(path))
  return path
end

user.home = user.folder()

-- Runs a command whose every %s is one of the words, quoted. Returns its output and exit code.
function user.try(command, ...)
  local words = { ... }
  for i, word in ipairs(words) do words[i] = quote(word) end
  local script = "cd && " .. command:format(unpack(words))
  return harness.shell(('env -i PATH="$PATH" HOME=%s sh -ec %s'):format(quote(user.home), quote(script)))
end

-- The same, for a command that must succeed.
function user.run(...)
  local output, code = user.try(...)
  if code ~= 0 then error(("exit code %d from %s\n%s"):format(code, ..., output), 2) end
  return output
end

-- The settings, as the start of a command, by which LuaJIT finds what is installed under a prefix.
function user.search(prefix)
  local path, cpath = prefix .. "/share/lua/5.1/?.lua;;", prefix .. "/lib/lua/5.1/?.so;;"
  return ("LUA_PATH=%s LUA_CPATH=%s "):format(quote(path), quote(cpath))
end

-- Runs the main job, and then the command line on a file that the job saved.
function user.check_main_job(prefix)
  local saved = harness.temporary_path ".holdall"
  local job = user.checkout .. "/tests/packaging/main_job.lua"
  local output = user.run(user.search(prefix) .. "luajit %s %s", job, saved)
  harness.contains(output, "358.9 MiB", "upvalue images", "first pixel: 0.5", "module: " .. prefix .. "/lib/")
  harness.contains(user.run("%s audit %s", prefix .. "/bin/holdall", saved), "weights")
end

return user
