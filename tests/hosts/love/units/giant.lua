local Giant = Unit:extend()
Giant.super, Giant.tiles = Unit, half_of(TILE)

function Giant:reach() return self:width() + LATE.reach end

function Giant.state() return score, SHARED end

return Giant
