-- Returns `count` numbers that LuaJIT puts on one hash chain, in a table of any size. It solves vm_number_hash, of
-- vm.h, for the hash 0: whatever `low` is there, one `high` cancels it, and gives the double's two halves.

local bit = require "bit"
local ffi = require "ffi"

return function(count)
  local numbers, double = {}, ffi.new "union { double number; int32_t halves[2]; }"
  for low = 1, math.huge do
    local high = bit.ror(bit.bxor(bit.rol(low, 13), low), 19)
    local exponent = bit.rshift(high, 21)
    if bit.band(high, 1) == 0 and exponent > 0 and exponent < 0x7ff then
      double.halves[0], double.halves[1] = bit.bxor(low + bit.rol(high, 14), high), bit.rshift(high, 1)
      numbers[#numbers + 1] = double.number
      if #numbers == count then return numbers end
    end
  end
end
