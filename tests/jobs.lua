-- Jobs whose timing a test controls, and ways to watch a pool. Workers load this module too.

local ffi = require "ffi"
local holdall = require "holdall"

ffi.cdef [[
  struct watched { int descriptor; short events, happened; };
  int poll(struct watched *, unsigned long, int);
  int getpid(void);
  int kill(int, int);
  void _exit(int);
]]

local jobs = {}

local PATIENCE_SECONDS = 60
local POLLIN = 1

function jobs.sleep(seconds) ffi.C.poll(nil, 0, seconds * 1000) end

function jobs.process_id() return ffi.C.getpid() end

-- Unlike os.exit, it gives a sanitizer no chance to report what is still in use.
function jobs.exit(status) ffi.C._exit(status) end

function jobs.kill(process, signal) return ffi.C.kill(process, signal) == 0 end

function jobs.is_readable(descriptor, seconds)
  return ffi.C.poll(ffi.new("struct watched", descriptor, POLLIN), 1, seconds * 1000) == 1
end

function jobs.eventually(condition, what)
  local deadline = os.time() + PATIENCE_SECONDS
  while not condition() do
    if os.time() > deadline then error("this never happened: " .. what, 2) end
    jobs.sleep(0.001)
  end
end

function jobs.gate() return holdall.tensor("bool", { 1 }) end

function jobs.open(gate) gate[1] = true end

function jobs.wait_for(gate) jobs.eventually(function() return gate[1] end, "the gate opens") end

-- Returns once that many workers run a job that waits for the gate.
function jobs.occupy(pool, workers, gate)
  local futures = {}
  for i = 1, workers do
    local started = jobs.gate()
    futures[i] = pool:submit(function()
      jobs.open(started)
      jobs.wait_for(gate)
    end)
    jobs.wait_for(started)
  end
  return futures
end

-- A number from what Linux tells of this process.
function jobs.status(field)
  local status = assert(io.open "/proc/self/status")
  local number = status:read "*a":match(field .. ":%s*(%d+)")
  status:close()
  return tonumber(number)
end

function jobs.peak_mebibytes() return jobs.status "VmHWM" / 1024 end

return jobs
