-- Channels between two threads beside LÖVE's, and jobs in worker processes beside Python's.

local holdall = require "holdall"

local VALUES = 20000
local PYTHON = os.getenv "PYTHON" or "/usr/bin/python3"
local FOLDER = package.searchpath("measure", package.path):gsub("measure%.lua$", "")

---@param program string
---@param peer string
---@return number? seconds
---@return number? more
local function seconds_of(program, peer)
  local pipe = assert(io.popen(("%q %q"):format(program, FOLDER .. peer)))
  local first, second = pipe:read("*n", "*n")
  pipe:close()
  return first, second
end

local function channel_rows(measure)
  local number_work, record_work = "a number through a channel", "a record of six fields likewise"
  local their_number, their_record = seconds_of("love", "love")
  if not their_record then
    return { work = number_work, skipped = "needs love" }, { work = record_work, skipped = "likewise" }
  end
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
  local function row(work, ours, theirs, floor)
    local note = ("%s, LOVE %s"):format(measure.duration(ours), measure.duration(theirs))
    return { work = work, figure = theirs / ours, unit = "x LOVE's speed", target = { at_least = floor }, note = note }
  end
  return row(number_work, seconds.number / VALUES, their_number, 1),
    row(record_work, seconds.record / VALUES, their_record, 2)
end

local function process_rows(measure)
  local small_work, tensor_work = "a small job in a worker process", "one with a 200 MB shared tensor"
  local theirs = seconds_of(PYTHON, "process_pool_peer.py")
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
