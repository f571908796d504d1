-- A LÖVE game: the pool generates its terrain, and a save holds its classes, timers and script.
--   love examples/love               F5 saves, and F9 loads
--   love examples/love --headless    saves at tick 100 and quits; the next run goes on from there

local World = require "world"
local holdall = require "holdall"
local terrain = require "terrain"

local SIZE, SLOT = 512, "slot1"

local pool, world, island, painters, picture

local function save()
  assert(love.filesystem.write(SLOT, holdall.encode(world, { code = "receiver" })))
  world:say "saved"
end

local function start(is_restored)
  world = is_restored and holdall.decode(love.filesystem.read(SLOT), { trusted = true }) or World.new(7.5)
  island, painters = terrain.generate(pool, SIZE, world.seed)
  picture = nil
  world:say(is_restored and "restored" or "a new game")
end

function love.load()
  pool = holdall.pool { backlog = math.huge }
  start(love.filesystem.getInfo(SLOT) ~= nil)
end

local function finish_terrain()
  picture = love.graphics and love.graphics.newImage(island)
  world:say(("the terrain is ready, with %d%% land"):format(terrain.land_percent(island)))
end

function love.update()
  while painters[1] and painters[1]:ready() do -- never waits, so frames go on
    table.remove(painters, 1):wait()
    if not painters[1] then finish_terrain() end
  end
  if painters[1] then return end
  world:step()
  if love.window then return end
  if world.tick == 100 then save() end
  if world.tick == 100 or world:is_over() then love.event.quit() end
end

function love.keypressed(key)
  if key == "f5" then save() end
  if key == "f9" and love.filesystem.getInfo(SLOT) then start(true) end
end

function love.draw()
  if not picture then return love.graphics.print("Generating the terrain", 8, 8) end
  love.graphics.draw(picture)
  love.graphics.circle("fill", world.scout.x, world.scout.y, 5)
  love.graphics.print(world.news, 8, 8)
end

function love.quit() pool:close { stop = true } end
