-- holdall's main job: find the dataset that a closure captured, and run the closure on threads without copying it.

local ffi = require "ffi"
local holdall = require "holdall"

local ROWS, PIXELS, BATCH_ROWS, WORKERS = 60000, 784, 1000, 2
local MIB = 2 ^ 20

ffi.cdef [[
  struct demo_time { long seconds, nanoseconds; };
  int clock_gettime(int clock, struct demo_time *time);
]]

local function now()
  local CLOCK_MONOTONIC, time = 1, ffi.new "struct demo_time"
  ffi.C.clock_gettime(CLOCK_MONOTONIC, time)
  return tonumber(time.seconds) + tonumber(time.nanoseconds) / 1e9
end

local function peak_bytes()
  for line in io.lines "/proc/self/status" do
    local kibibytes = line:match "^VmHWM:%s*(%d+)"
    if kibibytes then return kibibytes * 1024 end
  end
end

local function say(format, ...) print(format:format(...)) end

-- Images of seeded noise, which get brighter from the first to the last.
local function make_dataset()
  local images = holdall.tensor("float64", { ROWS, PIXELS })
  local pixels, seed = images:data(), 1
  for i = 0, ROWS * PIXELS - 1 do
    seed = bit.tobit(seed * 69069 + 1)
    pixels[i] = bit.rshift(seed, 24) / 255 * (0.5 + 0.5 * i / (ROWS * PIXELS))
  end
  return images
end

local function make_batch(dataset, first)
  return {
    first = first,
    size = BATCH_ROWS,
    retrieve = function(self) return dataset:narrow(1, self.first, self.size) end,
  }
end

-- The job: the mean and the standard deviation of a batch's pixels, and how many bits each pixel tells.
local function describe(batch)
  local images = batch:retrieve()
  local pixels, count = images:data(), images:count()
  local sum, squares, levels = 0, 0, {}
  for level = 0, 255 do levels[level] = 0 end
  for i = 0, count - 1 do
    local pixel = pixels[i]
    local level = math.floor(pixel * 255)
    sum, squares, levels[level] = sum + pixel, squares + pixel * pixel, levels[level] + 1
  end
  local entropy = 0
  for level = 0, 255 do
    local share = levels[level] / count
    if share > 0 then entropy = entropy - share * math.log(share, 2) end
  end
  return { mean = sum / count, deviation = math.sqrt(squares / count - (sum / count) ^ 2), entropy = entropy }
end

local dataset, batches = make_dataset(), {}
for first = 1, ROWS, BATCH_ROWS do batches[#batches + 1] = make_batch(dataset, first) end

say("1. A batch looks small: two numbers and a one-line function. What would it cost to send?\n")
print(holdall.audit(batches[1]))

say("\n2. With max_bytes, that copy is refused before it is made.\n")
local copied, refusal = pcall(holdall.encode, batches[1], { max_bytes = 64 * MIB })
assert(not copied, "max_bytes let the dataset through")
print(refusal)

say("\n3. A pool shares the storage instead: %d batches on %d threads.\n", #batches, WORKERS)
local pool = holdall.pool { workers = WORKERS }
local start, futures, results = now(), {}, {}
for i, batch in ipairs(batches) do futures[i] = pool:submit(describe, batch) end
for i, future in ipairs(futures) do results[i] = future:wait() end
local threaded_seconds = now() - start
pool:close()

start = now()
for i, batch in ipairs(batches) do
  for name, value in pairs(describe(batch)) do
    assert(results[i][name] == value, ("the %s of batch %d differs from a serial run's"):format(name, i))
  end
end
local serial_seconds = now() - start

say("batch    mean  deviation  entropy")
for _, i in ipairs { 1, 2, #batches / 2, #batches } do
  say("%5d  %.4f     %.4f  %.2f bits", i, results[i].mean, results[i].deviation, results[i].entropy)
end
say("\nAll %d results equal those of a serial run.", #results)
say("Time: %.0f ms on %d threads, %.0f ms serially.", threaded_seconds * 1000, WORKERS, serial_seconds * 1000)
say("Peak memory: %.1f MiB, of which the dataset is %.1f MiB.", peak_bytes() / MIB, dataset:count() * 8 / MIB)
