-- Sums rows of a tensor on any machines that run `holdall worker URL`: luajit redis.lua redis://host:port/queue

local holdall = require "holdall"

local url = assert(arg[1], "usage: luajit redis.lua redis://host:port/queue")

local ROWS, COLUMNS = 6, 1000
local samples, rows = holdall.tensor("float64", { ROWS, COLUMNS }), {}
for row = 1, ROWS do
  samples[row]:fill(row)
  rows[row] = row
end

-- It goes to each worker once, and `samples` with it.
local function sum(row)
  local total = 0
  for column = 1, COLUMNS do total = total + samples:get(row, column) end
  return total
end

local pool = holdall.pool { redis = url } -- without this option, the workers are threads
for row, total in pool:imap(sum, rows) do print(("row %d: %d"):format(row, total)) end
pool:close()
