-- A one-line function weighs 358.9 MiB. The audit finds the dataset that it captured, and one local fixes it.
local holdall = require "holdall"

local config = {
  learning_rate = 0.01,
  images = holdall.tensor("float64", { 60000, 784 }),
}

local function step(weight, gradient) return weight - config.learning_rate * gradient end

print "Before:\n"
print(holdall.audit { name = "sgd", step = step })

local learning_rate = config.learning_rate
local function lean_step(weight, gradient) return weight - learning_rate * gradient end

print "\nAfter:\n"
print(holdall.audit { name = "sgd", step = lean_step })

local received = holdall.decode(holdall.encode(lean_step, { max_bytes = 1024 }), { trusted = true })
print(("\nstep(1, 50) is %s here, and %s after the trip"):format(step(1, 50), received(1, 50)))
