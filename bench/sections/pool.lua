-- The pool beside luv's work queue, and beside a serial run.

local ffi = require "ffi"
local holdall = require "holdall"

local WORKERS, JOBS = 2, 1000

local function closures()
  local list = {}
  for i = 1, JOBS do list[i] = function() return i * 2 end end
  return list
end

-- Returns a function that passes JOBS bare numbers through luv and back, or nil.
local function luv_round()
  ffi.cdef "int setenv(const char *name, const char *value, int overwrite);"
  ffi.C.setenv("UV_THREADPOOL_SIZE", tostring(WORKERS), 1)
  local found, uv = pcall(require, "luv")
  if not found then return nil end
  local sum
  local work = uv.new_work(function(i) return i * 2 end, function(result) sum = sum + result end)
  return function()
    sum = 0
    for i = 1, JOBS do work:queue(i) end
    uv.run()
    assert(sum == JOBS * (JOBS + 1))
  end
end

local function small_job_rows(measure, pool)
  local submit_work, map_work = "1,000 small closures through submit and wait", "the same through map"
  local luv, list = luv_round(), closures()
  if not luv then
    return { work = submit_work, skipped = "luv is not installed" }, { work = map_work, skipped = "likewise" }
  end
  local seconds = measure.alternate {
    luv = luv,
    submit = function()
      local futures = {}
      for i = 1, JOBS do futures[i] = pool:submit(list[i]) end
      for i = 1, JOBS do assert(futures[i]:wait() == i * 2) end
    end,
    map = function() assert(pool:map(function(closure) return closure() end, list)[JOBS] == JOBS * 2) end,
  }
  local function row(work, name, floor)
    local note = ("%.1f us a job, luv %.1f us"):format(seconds[name] / JOBS * 1e6, seconds.luv / JOBS * 1e6)
    local ratio = seconds.luv / seconds[name]
    return { work = work, figure = ratio, unit = "x luv", target = { at_least = floor }, note = note }
  end
  return row(submit_work, "submit", 0.5), row(map_work, "map", 3)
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
