-- The clock and the memory gauge of the benchmarks.

local ffi = require "ffi"

ffi.cdef [[
  struct bench_time { long seconds, nanoseconds; };
  int bench_clock(int clock, struct bench_time *time) __asm__("clock_gettime");
  int bench_trim(size_t pad) __asm__("malloc_trim");
]]

local measure = {}

local MONOTONIC, ROUNDS, SAMPLE_SECONDS = 1, 21, 0.01
local time = ffi.new "struct bench_time" --[[@as { seconds: integer, nanoseconds: integer }]]

---@return number seconds
function measure.now()
  ffi.C.bench_clock(MONOTONIC, time)
  return tonumber(time.seconds) + tonumber(time.nanoseconds) * 1e-9
end

---Starts from a collected heap, so that nobody pays for another's garbage.
---@param fn function
---@param calls integer
---@return number seconds for each call
local function sample(fn, calls)
  collectgarbage()
  collectgarbage() -- what has a finalizer, as Torch7's garbage does, is freed only by a second cycle
  local start = measure.now()
  for _ = 1, calls do fn() end
  return (measure.now() - start) / calls
end

---@param fn function
---@return number seconds roughly, for one call
local function estimate(fn)
  fn()
  local calls, seconds = 1, sample(fn, 1)
  while seconds * calls < SAMPLE_SECONDS / 4 do
    calls = calls * 4
    seconds = sample(fn, calls)
  end
  return seconds
end

---One number for all, as the calls after the first may find strings interned, or memory mapped, by those before.
---@param contestants table<string, function>
---@return integer
local function calls_for_a_sample(contestants)
  local fastest, slowest = math.huge, 0
  for _, fn in pairs(contestants) do
    local seconds = estimate(fn)
    fastest, slowest = math.min(fastest, seconds), math.max(slowest, seconds)
  end
  return math.ceil(SAMPLE_SECONDS / math.max(fastest, slowest / 20))
end

---Runs the functions in turn, round after round, so that a change in the machine's speed meets them all alike.
---@param contestants table<string, function>
---@param rounds? integer
---@return table<string, number> medians seconds for one call of each
function measure.alternate(contestants, rounds)
  jit.flush() -- or the timing loop would reach these through the side traces of all earlier contestants
  local calls, samples, medians = calls_for_a_sample(contestants), {}, {}
  for name in pairs(contestants) do samples[name] = {} end
  for round = 1, rounds or ROUNDS do
    for name, fn in pairs(contestants) do samples[name][round] = sample(fn, calls) end
  end
  for name, times in pairs(samples) do
    table.sort(times)
    medians[name] = times[math.ceil(#times / 2)]
  end
  return medians
end

---@param field string
---@return number bytes
local function status(field)
  local file = assert(io.open "/proc/self/status")
  local kibibytes = file:read("*a"):match(field .. ":%s*(%d+)")
  file:close()
  return tonumber(kibibytes) * 1024
end

---@return number bytes
function measure.resident()
  collectgarbage()
  collectgarbage()
  pcall(function() ffi.C.bench_trim(0) end) -- only glibc has it
  return status "VmRSS"
end

---By how many bytes resident memory rose, at its highest, while `fn` ran.
---@param fn function
---@return number
function measure.peak(fn)
  local before = measure.resident()
  local reset = assert(io.open("/proc/self/clear_refs", "w"))
  reset:write "5"
  reset:close()
  fn()
  return math.max(0, status "VmHWM" - before)
end

---@param seconds number
---@return string
function measure.duration(seconds)
  if seconds < 1e-6 then return ("%.0f ns"):format(seconds * 1e9) end
  return seconds < 1e-3 and ("%.1f us"):format(seconds * 1e6) or ("%.1f ms"):format(seconds * 1e3)
end

return measure
