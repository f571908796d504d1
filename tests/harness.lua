-- What a Lua test file uses. Each test runs as it is defined, and prints one line of TAP for tests/run.lua to count.
-- busted is not used because it swaps _G, environments and package.loaded, which are the very things under test.

local harness = {}

local SKIPPED = {}

-- Adds the frames between the test's body and the error, less the harness's own.
local function with_traceback(raised)
  if getmetatable(raised) == SKIPPED then return raised end
  local frames = debug.traceback("", 2):gsub("\n\t%[C%]: in function 'xpcall'\n[^\n]*harness%.lua.*", "")
  return tostring(raised) .. frames:gsub("\n\t%[C%]: in function 'error'", ""):gsub("\n\t[^\n]*harness%.lua[^\n]*", "")
end

function harness.test(name, body)
  local ok, fault = xpcall(body, with_traceback)
  if ok then
    print("ok - " .. name)
  elseif getmetatable(fault) == SKIPPED then
    print("ok - " .. name .. " # SKIP " .. fault.reason)
  else
    print("not ok - " .. name .. "\n# " .. tostring(fault):gsub("\n", "\n# "))
  end
  io.stdout:flush()
end

function harness.skip(reason) error(setmetatable({ reason = reason }, SKIPPED)) end

-- True under ASan or TSan, which change how much memory a process takes, and work with neither ulimit nor valgrind.
harness.sanitized = os.getenv "HOLDALL_SANITIZED" ~= nil

-- The command that runs a program of the machine under test, if that is not this one: `qemu-aarch64 -L ...`.
harness.emulator = os.getenv "HOLDALL_EMULATOR"

-- An emulator is in the way of the same tests, as it too lives in the process.
function harness.skip_if_sanitized(reason)
  local tool = harness.sanitized and "a sanitizer" or harness.emulator and "an emulator"
  if tool then harness.skip(("not under %s, as it %s"):format(tool, reason)) end
end

function harness.skip_unless_tuned(reason)
  if not require("holdall.core").tuned then harness.skip(reason) end
end

local function show(value) return type(value) == "string" and ("%q"):format(value:sub(1, 400)) or tostring(value) end

function harness.equal(actual, expected, what)
  if actual ~= expected then
    error(("%s%s, expected %s"):format(what and what .. ": " or "got ", show(actual), show(expected)), 2)
  end
end

function harness.at_most(actual, limit, what)
  if actual > limit or actual ~= actual then
    error(("%s is %s, more than %s"):format(what or "it", actual, limit), 2)
  end
end

local function difference(actual, expected, path)
  if type(actual) ~= "table" or type(expected) ~= "table" then
    local same = type(actual) == type(expected) and (actual == expected or (actual ~= actual and expected ~= expected))
    return not same and ("%s is %s, expected %s"):format(path, show(actual), show(expected)) or nil
  end
  for key, item in next, expected do
    local found = difference(rawget(actual, key), item, path .. "[" .. show(key) .. "]")
    if found then return found end
  end
  for key in next, actual do
    if rawget(expected, key) == nil then return ("%s has the extra key %s"):format(path, show(key)) end
  end
end

-- Compares trees of plain data.
function harness.same(actual, expected)
  local found = difference(actual, expected, "value")
  if found then error(found, 2) end
end

local function check_contains(text, ...)
  for _, part in ipairs { ... } do
    if not text:find(part, 1, true) then error(("no %s in:\n%s"):format(show(part), text), 3) end
  end
end

function harness.contains(text, ...)
  check_contains(text, ...)
  return text
end

-- Checks that `body` raises an error with each of the texts in it, and returns the error.
function harness.raises(body, ...)
  local ok, raised = pcall(body)
  if ok then error("no error was raised", 2) end
  check_contains(tostring(raised), ...)
  return raised
end

function harness.quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

-- Runs a shell command. Returns what it wrote to both streams, and its exit code.
function harness.shell(command)
  local pipe = assert(io.popen("(" .. command .. "\n) 2>&1; echo \" $?\""))
  local output, code = pipe:read("*a"):match "^(.*) (%d+)\n$"
  pipe:close()
  return output, tonumber(code)
end

-- The command that starts the interpreter which runs these tests.
harness.luajit = os.getenv "LUAJIT" or "luajit"

-- The command that starts a program which was compiled for these tests.
function harness.program(path) return (harness.emulator and harness.emulator .. " " or "") .. harness.quote(path) end

-- The folder that `make` builds into.
harness.build = os.getenv "HOLDALL_BUILD" or "build"

-- Runs Lua source in a new process, with arguments. Returns what it printed, and its exit code.
function harness.run_lua(source, ...)
  local words = { "timeout 120", harness.luajit, harness.quote(harness.temporary_file(source)) }
  for _, argument in ipairs { ... } do words[#words + 1] = harness.quote(tostring(argument)) end
  return harness.shell(table.concat(words, " "))
end

local folder, paths_made

-- A path that nothing has yet, in a folder that is removed when the test file ends.
function harness.temporary_path(suffix)
  if not folder then
    folder, paths_made = harness.shell("mktemp -d"):gsub("\n$", ""), 0
    harness.cleaner = newproxy(true)
    getmetatable(harness.cleaner).__gc = function() os.execute("rm -rf " .. harness.quote(folder)) end
  end
  paths_made = paths_made + 1
  return folder .. "/" .. paths_made .. (suffix or "")
end

function harness.write_file(path, bytes)
  local file = assert(io.open(path, "wb"))
  assert(file:write(bytes))
  assert(file:close())
  return path
end

function harness.read_file(path)
  local file = assert(io.open(path, "rb"))
  local bytes = file:read "*a"
  file:close()
  return bytes
end

function harness.temporary_file(bytes, suffix) return harness.write_file(harness.temporary_path(suffix), bytes) end

-- A seeded generator that is the same on every LuaJIT: random() is in [0, 1), random(n) in 1..n.
function harness.generator(seed)
  local function random(n)
    seed = seed * 16807 % 2147483647
    return n and 1 + math.floor(seed / 2147483647 * n) or seed / 2147483647
  end
  for _ = 1, 4 do random() end
  return random
end

return harness
