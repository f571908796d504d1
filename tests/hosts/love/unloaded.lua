return { noise = love.math.noise(0.5, 0.25), text = love.filesystem.read "conf.lua" }
