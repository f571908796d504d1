-- Against Torch7's own serializers, on what its `threads` package sends.

local holdall = require "holdall"

local TRUSTED = { trusted = true }

local function small_job()
  for _, workload in ipairs(dofile "bench/workloads.lua") do
    if workload.name == "job" then return workload.build() end
  end
  error "bench/workloads.lua has no job"
end

---@param measure table
---@param torch table
local function round_trip(measure, torch)
  local job = small_job()
  local seconds = measure.alternate {
    theirs = function() return torch.deserialize(torch.serialize(job)) end,
    ours = function() return holdall.decode(holdall.encode(job), TRUSTED) end,
  }
  return seconds.theirs / seconds.ours
end

---@param measure table
---@param torch table
local function handoff(measure, torch)
  local serializer, images = require "threads.sharedserialize", torch.DoubleTensor(60000, 784)
  local function job(row) return images[row][1] end
  local seconds = measure.alternate {
    theirs = function() return serializer.load(serializer.save(job)) end,
    ours = function() return holdall.decode(holdall.share(job)) end,
  }
  return seconds.theirs / seconds.ours
end

local ROWS = {
  { work = "a small job, there and back", run = round_trip, rival = "torch.serialize", at_least = 20 },
  { work = "a job with a large tensor, shared", run = handoff, rival = "threads.sharedserialize", at_least = 10 },
}

return function(measure)
  local found, rows = pcall(require, "torch") and pcall(require, "threads"), {}
  for i, row in ipairs(ROWS) do
    rows[i] = not found and { work = row.work, skipped = "Torch7 and its threads package are not installed" } or {
      work = row.work,
      figure = row.run(measure, require "torch"),
      unit = "x as fast as " .. row.rival,
      target = { at_least = row.at_least },
    }
  end
  return rows
end
