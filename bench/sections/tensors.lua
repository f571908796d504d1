-- Sharing and copying a large tensor.

local ffi = require "ffi"
local holdall = require "holdall"
local wording = require "holdall.wording"

ffi.cdef [[
  void *bench_malloc(size_t size) __asm__("malloc");
  void bench_free(void *block) __asm__("free");
]]

local LARGE = 200e6

---@param tensor holdall.Tensor
---@return function
local function handoff(tensor)
  return function()
    local message = holdall.share(tensor)
    holdall.decode(message):release()
    message:release()
  end
end

---@param measure table
---@return bench.Row[]
return function(measure)
  local large, small = holdall.tensor("uint8", { LARGE }):fill(1), holdall.tensor("uint8", { 1000 }):fill(1)
  local shared = measure.alternate { large = handoff(large), small = handoff(small) }

  local function round_trip() holdall.decode(holdall.encode(large)):release() end
  local function copy()
    local block = ffi.C.bench_malloc(LARGE)
    ffi.copy(block, large:data(), LARGE)
    ffi.C.bench_free(block)
  end
  local copied = measure.alternate({ holdall = round_trip, copy = copy }, 9)
  return {
    {
      work = "share and decode 200 MB",
      figure = shared.large / shared.small,
      unit = "x the time for 1 KB",
      target = { at_most = 1.5 },
      note = measure.duration(shared.large),
    },
    {
      work = "encode and decode 200 MB",
      figure = copied.holdall / copied.copy,
      unit = "x one fresh memcpy",
      target = { at_most = 3 },
      note = measure.duration(copied.holdall) .. ", peak " .. wording.size(measure.peak(round_trip)),
    },
  }
end
