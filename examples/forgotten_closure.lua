-- A tensor outlives the work that it was made for, and holdall.why names the closure that keeps it.

local holdall = require "holdall"

local handlers = {}
_G.handlers = handlers

local function evaluate()
  local scores = holdall.tensor("float32", { 1000, 10000 })
  table.insert(handlers, function() return "scored " .. scores:count() end) -- and nobody ever removes it
  return scores
end

print(holdall.why(evaluate()))

print "\nThe same mistake, as a test would catch it:"
print(holdall.leaks(evaluate))

print "\nWithout the handlers:"
for index in ipairs(handlers) do handlers[index] = nil end
collectgarbage()
print(holdall.census())
