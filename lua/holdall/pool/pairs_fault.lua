-- Protects a worker from a fault in LuaJIT's compiler, which upstream mended in September 2022 (dad04f17). A stitched
-- trace that calls into a compiled loop over `pairs` resumes at the wrong instruction if the stack has to grow just
-- then, and the loop is skipped. A new state's stack is small, so workers meet that often.

local jit = require "jit"

local pairs_fault = {}

-- The frame of `count` is larger than a new coroutine's stack.
local SAMPLE = [[
  local pairs, not_compiled = ...
  local function count(list)
    local n = 0
    for _ in pairs(list) do n = n + 1 end
    local _ ]] .. (", _"):rep(150) .. [[
    return n
  end
  return function(list) return not_compiled() and count(list) + 0 end
]]

---Whether this LuaJIT has the fault. All that have a date in their version are newer than it.
---@return boolean
function pairs_fault.is_present()
  if not jit.version:find "beta" or not jit.status() then return false end
  local count, list = assert(load(SAMPLE))(pairs, os.clock), { ("."):rep(30):byte(1, -1) }
  for _ = 1, 300 do count(list) end
  return coroutine.wrap(count)(list) ~= #list
end
require "holdall.interpreted"(pairs_fault.is_present)

---Turns stitching off, by which a trace goes on after a call that cannot be compiled.
function pairs_fault.avoid() jit.opt.start "minstitch=65535" end

return pairs_fault
