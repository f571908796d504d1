-- Sharing a large tensor, and copying, converting and picking elements.

local ffi = require "ffi"
local holdall = require "holdall"
local wording = require "holdall.wording"

ffi.cdef [[
  void *bench_malloc(size_t size) __asm__("malloc");
  void bench_free(void *block) __asm__("free");
]]

local LARGE, SIDE = 200e6, 2000
local PYTHON = os.getenv "PYTHON" or "/usr/bin/python3"
local NUMPY_PEER = package.searchpath("measure", package.path):gsub("measure%.lua$", "numpy_peer.py")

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
local function sharing(measure)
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

---@param dtype holdall.Dtype
---@param ... integer
---@return holdall.Tensor
local function ones(dtype, ...) return holdall.tensor(dtype, { ... }):fill(1) end

---@param ... string|integer
---@return number? seconds nil without NumPy
local function numpy_seconds(...)
  local peer = assert(io.popen(("%s %q %s 2>&1"):format(PYTHON, NUMPY_PEER, table.concat({ ... }, " "))))
  local output = peer:read "*a"
  peer:close()
  assert(tonumber(output) or output:find "No module named" or output:find "not found", output)
  return tonumber(output)
end

---@param measure table
---@param work string
---@param at_most number
---@param run function
---@param ... string|integer the same work, for numpy_peer.py
---@return bench.Row
local function against_numpy(measure, work, at_most, run, ...)
  local theirs = numpy_seconds(...)
  if not theirs then return { work = work, skipped = "needs python3-numpy" } end
  local ours = measure.alternate({ holdall = run }).holdall
  local note = ("%s, NumPy %s"):format(measure.duration(ours), measure.duration(theirs))
  return { work = work, figure = ours / theirs, unit = "x NumPy's time", target = { at_most = at_most }, note = note }
end

---@param measure table
---@param rows bench.Row[] to add to
local function copying(measure, rows)
  local source, target = ones("float32", SIDE, SIDE), ones("float32", SIDE, SIDE)
  local function against_plain(work, at_most, to, from)
    local seconds = measure.alternate {
      plain = function() target:copy(source) end,
      holdall = function() to:copy(from) end,
    }
    rows[#rows + 1] = {
      work = work,
      figure = seconds.holdall / seconds.plain,
      unit = "x a plain float32 copy",
      target = { at_most = at_most },
      note = ("%.2f ns an element"):format(seconds.holdall / SIDE ^ 2 * 1e9),
    }
  end
  for _, dtype in ipairs { "uint8", "float16", "bfloat16", "float64" } do
    local other = ones(dtype, SIDE, SIDE)
    against_plain("copy float32 to " .. dtype, 2, other, source)
    against_plain(("copy %s to float32"):format(dtype), 2, target, other)
    other:release()
  end

  local transposed = source:transpose(1, 2)
  against_plain("copy float32, transposed", 5, target, transposed)
  rows[#rows + 1] =
    against_numpy(measure, "copy float32, transposed", 1, function() target:copy(transposed) end, "transpose", SIDE)

  local pixels, planes = ones("uint8", 480, 640, 3):transpose(1, 3):transpose(2, 3), ones("float32", 3, 480, 640)
  rows[#rows + 1] =
    against_numpy(measure, "copy uint8 HWC to float32 CHW", 2, function() planes:copy(pixels) end, "image", 480, 640)
end

---@param size integer
---@param count integer
---@return holdall.Tensor
local function shuffled_indices(size, count)
  local list = {}
  for i = 1, size do
    local other = math.random(i)
    list[i] = list[other]
    list[other] = i
  end
  return holdall.totensor(list, "int64"):narrow(1, 1, count)
end

---@param measure table
---@param rows bench.Row[] to add to
local function taking(measure, rows)
  local size = 60000
  for _, columns in ipairs { 16, 784 } do
    local source = ones("float32", size, columns)
    for _, count in ipairs { 256, size } do
      local indices, out = shuffled_indices(size, count), ones("float32", count, columns)
      local work = ("take %s rows of %d floats"):format(wording.count(count), columns)
      local function fresh() source:take(1, indices):release() end
      local function into_out() source:take(1, indices, out) end
      rows[#rows + 1] = against_numpy(measure, work, 1, fresh, "take", size, columns, count, 0)
      rows[#rows + 1] = against_numpy(measure, work .. ", `out`", 1, into_out, "take", size, columns, count, 1)
    end
  end
end

---@param measure table
---@return bench.Row[]
return function(measure)
  local rows = sharing(measure)
  copying(measure, rows)
  taking(measure, rows)
  return rows
end
