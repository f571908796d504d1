-- The pool beside luv's work queue, and beside a serial run.

local ffi = require "ffi"
local holdall = require "holdall"

local WORKERS, JOBS = 2, 1000
local BATCH, ITEMS = 2048, 102400 -- the largest that map makes, and 50 of those

local function closures()
  local list = {}
  for i = 1, JOBS do list[i] = function() return i * 2 end end
  return list
end

-- Runs in a thread of luv's, which passes only strings and numbers.
local function double_batch(bytes)
  local buffer = require "string.buffer"
  local items = buffer.decode(bytes)
  for i, item in ipairs(items) do items[i] = item * 2 end
  return buffer.encode(items)
end

-- Returns functions that pass numbers through luv and back: JOBS singly, and ITEMS in batches as map makes them.
local function luv_rounds(numbers)
  ffi.cdef "int setenv(const char *name, const char *value, int overwrite);"
  ffi.C.setenv("UV_THREADPOOL_SIZE", tostring(WORKERS), 1)
  local found, uv = pcall(require, "luv")
  if not (found and pcall(require, "string.buffer")) then return nil end
  local buffer, sum, results = require "string.buffer", nil, nil
  local single = uv.new_work(function(i) return i * 2 end, function(result) sum = sum + result end)
  local batched = uv.new_work(double_batch, function(bytes)
    for _, result in ipairs(buffer.decode(bytes)) do results[result / 2] = result end
  end)
  return function()
    sum = 0
    for i = 1, JOBS do single:queue(i) end
    uv.run()
    assert(sum == JOBS * (JOBS + 1))
  end, function()
    results = require "table.new"(ITEMS, 0)
    for first = 1, ITEMS, BATCH do batched:queue(buffer.encode { unpack(numbers, first, first + BATCH - 1) }) end
    uv.run()
    assert(results[ITEMS] == ITEMS * 2)
  end
end

local function small_job_rows(measure, pool)
  local submit_work, map_work = "1,000 small closures through submit and wait", "102,400 numbers through map"
  local list, numbers = closures(), {}
  for i = 1, ITEMS do numbers[i] = i end
  local luv_singly, luv_in_batches = luv_rounds(numbers)
  if not luv_singly then
    return { work = submit_work, skipped = "needs luv" }, { work = map_work, skipped = "likewise" }
  end
  local function row(work, count, floor, contestants)
    local seconds = measure.alternate(contestants)
    local note = measure.duration(seconds.own / count) .. " each, luv " .. measure.duration(seconds.luv / count)
    return { work = work, figure = seconds.luv / seconds.own, unit = "x luv's speed", target = floor, note = note }
  end
  return row(submit_work, JOBS, { at_least = 0.5 }, {
    luv = luv_singly,
    own = function()
      local futures = {}
      for i = 1, JOBS do futures[i] = pool:submit(list[i]) end
      for i = 1, JOBS do assert(futures[i]:wait() == i * 2) end
    end,
  }), row(map_work, ITEMS, nil, {
    luv = luv_in_batches,
    own = function() assert(pool:map(function(item) return item * 2 end, numbers)[ITEMS] == ITEMS * 2) end,
  })
end

local function integrate(frequency)
  local sum = 0
  for step = 1, 1e5 do sum = sum + math.sin(frequency + step * 1e-5) end
  return sum * 1e-5
end

local function speed_up_row(measure, pool)
  local list = {}
  for i = 1, 200 do list[i] = i end
  local seconds = measure.alternate({
    serial = function()
      local results = {}
      for i, item in ipairs(list) do results[i] = integrate(item) end
      return results
    end,
    map = function() return pool:map(integrate, list) end,
  })
  return {
    work = "a CPU-bound map on 2 workers",
    figure = seconds.serial / seconds.map,
    unit = "x serial",
    target = { at_least = 1.8 },
  }
end

return function(measure)
  local pool = holdall.pool { workers = WORKERS }
  local rows = { small_job_rows(measure, pool) }
  rows[#rows + 1] = speed_up_row(measure, pool)
  pool:close()
  return rows
end
