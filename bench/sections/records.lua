-- Records: appending beside plain writes, and `get` in a small file and a large one.

local ffi = require "ffi"
local holdall = require "holdall"

ffi.cdef 'int bench_fileno(void *file) __asm__("fileno"); int bench_fsync(int descriptor) __asm__("fsync");'

local IMAGES, IMAGE_BYTES, GETS = 1000, 3 * 192 * 192, 10000

---Both sync at the end, as `close` does.
---@param measure table
---@return bench.Row
local function appending(measure)
  local path, image, bytes = os.tmpname(), holdall.tensor("uint8", { IMAGE_BYTES }):fill(7), ("\7"):rep(IMAGE_BYTES)
  local seconds = measure.alternate({
    records = function()
      os.remove(path)
      local file = holdall.records(path, "w")
      for i = 1, IMAGES do file:add { label = i, image = image } end
      file:close()
    end,
    plain = function()
      os.remove(path)
      local file = assert(io.open(path, "wb"))
      for _ = 1, IMAGES do assert(file:write(bytes)) end
      assert(file:flush() and ffi.C.bench_fsync(ffi.C.bench_fileno(file)) == 0 and file:close())
    end,
  }, 7)
  os.remove(path)
  return {
    work = "append 1,000 records of 108 KiB", figure = seconds.plain / seconds.records, unit = "x plain writes' speed",
    target = { at_least = 0.7 }, note = ("%.0f MB/s, synced"):format(IMAGES * IMAGE_BYTES / seconds.records / 1e6),
  }
end

---@param count integer
---@return function
local function getter(count)
  local path = os.tmpname()
  local writer = holdall.records(path, "w")
  for i = 1, count do writer:add { label = i, text = "a short caption" } end
  writer:close()
  local file = holdall.records(path)
  os.remove(path)
  return function() for _ = 1, GETS do file:get(math.random(count)) end end
end

---@param measure table
---@return bench.Row[]
return function(measure)
  local seconds = measure.alternate { small = getter(1000), large = getter(1000000) }
  return {
    appending(measure),
    {
      work = "get among 1,000,000 against 1,000", figure = seconds.large / seconds.small, unit = "x the time",
      target = { at_most = 1.5 },
      note = ("%s against %s, at random"):format(measure.duration(seconds.large / GETS),
        measure.duration(seconds.small / GETS)),
    },
  }
end
