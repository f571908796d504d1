-- Sends that many shared storages of 2 MiB to a worker process in one job, and prints how many it could write to.

local holdall = require "holdall"

local pool, list, written = holdall.pool { workers = 1, processes = true }, {}, 0
for i = 1, assert(tonumber(arg[1])) do list[i] = holdall.tensor("uint8", { 2 ^ 21 }, { shared = true }) end
pool:submit(function()
  for _, data in ipairs(list) do data[2 ^ 21] = 1 end
end):wait()
for _, data in ipairs(list) do written = written + data[2 ^ 21] end
pool:close()
print(written)
