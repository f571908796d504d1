-- An island from noise. The workers paint bands of one ImageData, which they share with the game.

local wrap = require("holdall.ffi").wrap

local terrain = {}

local BAND = 32 -- rows
local GROUND = { -- up to each height
  { 0.30, { 30, 70, 140, 255 } }, { 0.36, { 215, 200, 140, 255 } }, { 0.60, { 70, 140, 70, 255 } },
  { 0.72, { 120, 115, 110, 255 } }, { math.huge, { 245, 245, 250, 255 } },
}

local function colour_at(x, y, seed)
  local height = 0.7 * love.math.noise(4 * x, 4 * y, seed) + 0.3 * love.math.noise(16 * x, 16 * y, seed)
  height = height * (1.2 - 3.5 * ((x - 0.5) ^ 2 + (y - 0.5) ^ 2))
  for _, ground in ipairs(GROUND) do
    if height < ground[1] then return ground[2] end
  end
end

function terrain.paint(image, first_row, seed)
  local width, height = image:getDimensions()
  local pixels = wrap(image:getFFIPointer(), "uint8", { height, width, 4 }, image)
  local bytes = pixels:narrow(1, first_row, BAND):data()
  for i = 0, BAND * width - 1 do
    local colour = colour_at(i % width / width, (first_row - 1 + math.floor(i / width)) / height, seed)
    for channel = 0, 3 do bytes[4 * i + channel] = colour[channel + 1] end
  end
end

-- Returns the ImageData at once, and the futures that paint it.
function terrain.generate(pool, size, seed)
  local image, futures = love.image.newImageData(size, size), {}
  for row = 1, size, BAND do futures[#futures + 1] = pool:submit(terrain.paint, image, row, seed) end
  return image, futures
end

function terrain.land_percent(image)
  local land, count = 0, image:getWidth() * image:getHeight()
  local reds = wrap(image:getFFIPointer(), "uint8", { count, 4 }, image):select(2, 1):totable()
  for _, red in ipairs(reds) do land = land + (red > GROUND[1][2][1] and 1 or 0) end
  return math.floor(100 * land / count)
end

return terrain
