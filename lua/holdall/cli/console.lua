-- What the command writes: results on stdout, and progress and complaints on stderr.

local ffi = require "ffi"

local errors = require "holdall.errors"
local terminal = require "holdall.terminal"
local wording = require "holdall.wording"

-- Under names of our own, since a script that is audited may declare these too.
ffi.cdef [[
  int holdall_dup(int descriptor) asm("dup");
  int holdall_dup2(int from, int to) asm("dup2");
  int holdall_close(int descriptor) asm("close");
]]

local console = {}

local STDOUT, STDERR = 1, 2
local EPIPE = 32

---Raised once nobody reads the output, where SIGPIPE is ignored and has not ended the process.
console.BROKEN_PIPE = {}

local shown_progress

function console.end_progress()
  if shown_progress then terminal.progress(io.stderr, nil) end
  shown_progress = nil
end

---A callback that shows how far some work is, on a terminal only.
---@param work string
---@return fun(done: number, total: number?)
function console.progress(work)
  return function(done, total)
    local amount = total and total > 0 and ("%d%% of %s"):format(100 * done / total, wording.size(total))
    local line = work .. (amount and ": " .. amount or done > 0 and ": " .. wording.size(done) or "...")
    if line ~= shown_progress then terminal.progress(io.stderr, line) end
    shown_progress = line
  end
end

---@param text string printable lines
function console.print(text)
  console.end_progress()
  local ok, reason, code = io.stdout:write(text, "\n")
  if ok then ok, reason, code = io.stdout:flush() end
  if code == EPIPE then error(console.BROKEN_PIPE) end
  if not ok then errors.raise("io", "cannot write the output: %s", reason) end
end

---@param text string
function console.warn(text)
  console.end_progress()
  io.stderr:write(text:gsub("\n\t", "\n  "):gsub("[^\n]+", wording.printable), "\n")
end

---Ends the command for a mistake of its user's.
---@param text string
function console.fail(text) error("holdall: " .. text, 0) end

---Like pcall, but what `work` writes to stdout, from Lua or from C, goes to stderr.
---@param work function
---@return boolean ok
---@return any result
function console.with_stdout_diverted(work)
  local saved = ffi.C.holdall_dup(STDOUT)
  if saved < 0 then return pcall(work) end
  ffi.C.holdall_dup2(STDERR, STDOUT)
  local ok, result = pcall(work)
  io.stdout:flush()
  ffi.C.holdall_dup2(saved, STDOUT)
  ffi.C.holdall_close(saved)
  return ok, result
end

return console
