-- Channels between two threads, and jobs in worker processes beside Python's.

local holdall = require "holdall"

local VALUES = 20000
local PYTHON = os.getenv "PYTHON" or "/usr/bin/python3"
local PEER = package.searchpath("measure", package.path):gsub("measure%.lua$", "process_pool_peer.py")

-- What the Channel of LÖVE took on the machine of docs/performance.md. It needs its own host, so it is not run here.
local LOVE_NUMBER_MICROSECONDS, LOVE_RECORD_MICROSECONDS = 0.5, 3.1

local function channel_rows(measure)
  local pool, channel = holdall.pool { workers = 1 }, holdall.channel()
  local function streaming(make)
    local function produce()
      for i = 1, VALUES do channel:send(make(i)) end
    end
    return function()
      local future = pool:submit(produce)
      for _ = 1, VALUES do channel:receive() end
      future:wait()
    end
  end
  local seconds = measure.alternate {
    number = streaming(function(i) return i + 0.5 end),
    record = streaming(function(i) return { id = i, x = i / 3, y = -i, name = "sprite", alive = true, hp = 100 } end),
  }
  pool:close()
  local function row(work, name, at_most)
    return { work = work, figure = seconds[name] / VALUES * 1e6, unit = "us", target = { at_most = at_most } }
  end
  return row("a number through a channel", "number", LOVE_NUMBER_MICROSECONDS),
    row("a record of six fields likewise", "record", LOVE_RECORD_MICROSECONDS / 2)
end

local function python_seconds()
  local pipe = assert(io.popen(("%q %q"):format(PYTHON, PEER)))
  local seconds = pipe:read "*n"
  pipe:close()
  return seconds
end

local function process_rows(measure)
  local small_work, tensor_work = "a small job in a worker process", "one with a 200 MB shared tensor"
  local theirs = python_seconds()
  if not theirs then
    return { work = small_work, skipped = "needs python3" }, { work = tensor_work, skipped = "likewise" }
  end
  local pool = holdall.pool { workers = 2, processes = true }
  local large = holdall.tensor("uint8", { 200e6 }, { shared = true }):fill(1)
  local function double(number) return number * 2 end
  local function last(tensor) return tensor[200e6] end
  local seconds = measure.alternate {
    small = function() assert(pool:submit(double, 2):wait() == 4) end,
    tensor = function() assert(pool:submit(last, large):wait() == 1) end,
  }
  pool:close()
  local function row(work, ours)
    local note = ("%s, ProcessPoolExecutor %s"):format(measure.duration(ours), measure.duration(theirs))
    return { work = work, figure = ours / theirs, unit = "x Python's small job", target = { at_most = 1 }, note = note }
  end
  return row(small_work, seconds.small), row(tensor_work, seconds.tensor)
end

return function(measure)
  local rows = { channel_rows(measure) }
  rows[3], rows[4] = process_rows(measure)
  return rows
end
