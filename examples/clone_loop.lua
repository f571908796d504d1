-- Replaces a 100 MB clone 60 times, and never calls collectgarbage().
-- The collector cannot see a storage's bytes, so holdall tells it of them: the old clones do not pile up.

local holdall = require "holdall"

local weights = holdall.tensor("float32", { 25000000 }):fill(1)

local snapshot
for step = 1, 60 do
  weights[1] = step
  snapshot = weights:clone()
end

print(("the last snapshot is of step %d"):format(snapshot[1]))
print(holdall.census())

local status = assert(io.open "/proc/self/status"):read "*a"
print(("\n6,000 MB were cloned; the peak was %d MiB"):format(status:match "VmHWM:%s*(%d+) kB" / 1024))
