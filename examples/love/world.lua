-- The state of the game: instances of classes, timers with callbacks, and a script that runs as a coroutine.

local Scout = {}
Scout.__index = Scout

function Scout:walk_to(x, y)
  while self.x ~= x or self.y ~= y do
    self.x, self.y = self.x + math.max(-1, math.min(x - self.x, 1)), self.y + math.max(-1, math.min(y - self.y, 1))
    coroutine.yield()
  end
end

local World = {}
World.__index = World

function World:after(ticks, callback) table.insert(self.timers, { due = self.tick + ticks, callback = callback }) end

function World:say(text)
  self.news = ("tick %d: %s"):format(self.tick, text)
  print(self.news)
end

local function patrol(world)
  for camp, place in ipairs { { 200, 160 }, { 320, 240 }, { 240, 340 } } do
    world.scout:walk_to(place[1], place[2])
    world:say("the scout reaches camp " .. camp)
    world:after(90, function() world:say("the fire of camp " .. camp .. " goes out") end)
  end
end

function World.new(seed)
  local world = { seed = seed, tick = 0, timers = {}, scout = setmetatable({ x = 160, y = 160 }, Scout) }
  world.script = coroutine.create(patrol)
  return setmetatable(world, World)
end

function World:step()
  self.tick = self.tick + 1
  if coroutine.status(self.script) == "suspended" then assert(coroutine.resume(self.script, self)) end
  for i = #self.timers, 1, -1 do
    if self.timers[i].due == self.tick then table.remove(self.timers, i).callback() end
  end
end

function World:is_over() return coroutine.status(self.script) == "dead" and #self.timers == 0 end

return World
