-- What every way of installing must be able to run. Saves a small file to the path in its argument.

local holdall = require "holdall"

local images = holdall.tensor("float64", { 60000, 784 }):fill(0.5)
local function first_pixel(row) return images:get(row, 1) end

print(holdall.audit(first_pixel))
local pool = holdall.pool { workers = 2 }
print("first pixel: " .. pool:submit(first_pixel, 7):wait())
pool:close()

holdall.save(arg[1], { weights = holdall.tensor("float32", { 100, 100 }) })
print("module: " .. package.searchpath("holdall.core", package.cpath))
