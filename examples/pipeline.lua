-- Three stages, each on a worker of its own: read, parse and total. A full channel holds up the stage before it, so
-- memory stays bounded however long the input is.

local holdall = require "holdall"

local LINES, REGIONS = 10000, { "east", "north", "west" }

local lines, sales = holdall.channel { capacity = 64 }, holdall.channel { capacity = 64 }

local function read()
  for number = 1, LINES do lines:send(REGIONS[number % #REGIONS + 1] .. "," .. number) end
  lines:close()
  return LINES
end

local function parse()
  for line in lines:values() do
    local region, amount = line:match "^(%a+),(%d+)$"
    sales:send { region = region, amount = tonumber(amount) }
  end
  sales:close()
end

local function total()
  local totals = {}
  for sale in sales:values() do totals[sale.region] = (totals[sale.region] or 0) + sale.amount end
  return totals
end

local pool = holdall.pool { workers = 3 }
local reader, totaller = pool:submit(read), pool:submit(total)

-- The stages are awaited as they end, so that one which fails is not hidden behind another that waits for it.
local running = { reader, pool:submit(parse), totaller }
while running[1] do table.remove(running, holdall.wait_any(running)):wait() end

print(reader:wait() .. " lines read")
for _, region in ipairs(REGIONS) do print(region, totaller:wait()[region]) end
pool:close()
