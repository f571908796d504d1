-- As in many a game, a file that returns nothing and defines a global class.
Unit = Class:extend()

function Unit:width() return TILE * self.tiles end
