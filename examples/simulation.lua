-- A market of 1,000 agents, each scripted as a coroutine. It saves itself every 50 ticks, so it can be killed at any
-- time: run it again, and it goes on from the last checkpoint to the same result.
--   luajit examples/simulation.lua CHECKPOINT [TICKS]

local holdall = require "holdall"

local path = assert(arg[1], "usage: luajit examples/simulation.lua CHECKPOINT [TICKS]")
local AGENTS, TICKS, INTERVAL = 1000, tonumber(arg[2]) or 2000, 50

local function wait(ticks)
  for _ = 1, ticks do coroutine.yield() end
end

local function new_world()
  local world, seed = { tick = 0, agents = {}, prices = { 10, 20, 30 } }, 1

  -- The state of math.random is not a Lua value, and would not be saved.
  local function random(n)
    seed = seed * 16807 % 2147483647
    return 1 + seed % n
  end

  local function script(agent, coins)
    function agent.pay(amount) coins = coins + amount end
    function agent.coins() return coins end
    local function buy(good)
      wait(random(4))
      if coins < world.prices[good] then error("too poor", 0) end
      coins = coins - world.prices[good]
      world.agents[random(AGENTS)].pay(world.prices[good])
      world.prices[good] = world.prices[good] % 40 + random(3)
    end
    coroutine.yield()
    while true do
      for good in ipairs(world.prices) do
        if not pcall(buy, good) then
          wait(10)
          coins = coins + 5
        end
      end
    end
  end

  for i = 1, AGENTS do
    local agent = { act = coroutine.wrap(script) }
    world.agents[i] = agent
    agent.act(agent, random(100))
  end
  return world
end

local function exists(name)
  local file = io.open(name)
  return file and file:close()
end

local world = exists(path) and holdall.load(path, { trusted = true }) or new_world()
print(("starting at tick %d"):format(world.tick))

while world.tick < TICKS do
  world.tick = world.tick + 1
  for _, agent in ipairs(world.agents) do agent.act() end
  if world.tick % INTERVAL == 0 then
    holdall.save(path, world)
    print(("saved tick %d"):format(world.tick))
    io.stdout:flush()
  end
end

local total, checksum = 0, 0
for _, agent in ipairs(world.agents) do
  total, checksum = total + agent.coins(), (checksum * 31 + agent.coins()) % 1000000007
end
print(("result: %d coins, checksum %d"):format(total, checksum))
