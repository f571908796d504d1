-- Returns `count` numbers that LuaJIT puts on one hash chain, in a table with room for up to 2,048.

local bit = require "bit"

local HIGH = bit.lshift(0x43300000, 1) -- of the doubles from 2^52 on, which count up in their low half

return function(count)
  local numbers, half = {}, 0
  while #numbers < count do
    local low = bit.tobit(bit.bxor(half, HIGH) - bit.rol(HIGH, 14))
    local hash = bit.bxor(low, bit.rol(HIGH, 19)) - bit.rol(low, 13)
    if bit.band(hash, 2047) == 0 then numbers[#numbers + 1] = 2 ^ 52 + half end
    half = half + 1
  end
  return numbers
end
