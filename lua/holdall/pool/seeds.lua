-- Seeds a worker's generators of random numbers: Lua's, and Torch7's once that is loaded.

local random_seed = require("holdall.core").pool.random_seed

local seeds = {}

local loaded, randomseed = package.loaded, math.randomseed
local latest = 0

local function seed_torch()
  local torch = loaded.torch
  local manual_seed = type(torch) == "table" and rawget(torch, "manualSeed")
  if manual_seed then manual_seed(latest % 2 ^ 32) end
end

---Starts the stream of a job or an item; without a seed, an unpredictable one.
---@param seed number?
---@param series number
---@param item? integer
function seeds.start(seed, series, item)
  latest = random_seed(seed, series, item)
  randomseed(latest)
  seed_torch()
end

---Seeds Torch7 also when a job is the first to require it.
function seeds.follow_torch()
  local is_loading = false
  table.insert(package.loaders, 2, function(name)
    if name ~= "torch" or is_loading then return nil end
    local loader
    is_loading = true
    for _, search in ipairs(package.loaders) do
      if type(loader) ~= "function" then loader = select(2, pcall(search, name)) end
    end
    is_loading = false
    return type(loader) == "function" and function(...)
      loaded.torch = loader(...) or loaded.torch
      seed_torch()
    end or nil
  end)
end

return seeds
