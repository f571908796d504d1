-- Prints the seconds that LÖVE's Channel takes for a number, and for a record, from one thread to another: the median
-- of many rounds.

local VALUES, ROUNDS = 20000, 21

local PRODUCER = [[
  local orders, channel, count = ...
  for kind in function() return orders:demand() or nil end do
    for i = 1, count do
      channel:push(kind == "number" and i + 0.5
        or { id = i, x = i / 3, y = -i, name = "sprite", alive = true, hp = 100 })
    end
  end
]]

function love.run()
  local orders, channel, thread = love.thread.newChannel(), love.thread.newChannel(), love.thread.newThread(PRODUCER)
  thread:start(orders, channel, VALUES)
  for _, kind in ipairs { "number", "record" } do
    local samples = {}
    for round = 1, ROUNDS do
      local start = love.timer.getTime()
      orders:push(kind)
      for _ = 1, VALUES do channel:demand() end
      samples[round] = (love.timer.getTime() - start) / VALUES
    end
    table.sort(samples)
    print(samples[math.ceil(ROUNDS / 2)])
  end
  orders:push(false)
  thread:wait()
  return function() return 0 end
end
