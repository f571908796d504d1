-- As in many a game, it relies on a global that main.lua has set.
local Square = Class:extend()
local rectangle = love.graphics.rectangle

function Square:area() return self.side ^ 2 end

function Square:draw() rectangle("fill", 0, 0, self.side, self.side) end

return Square
