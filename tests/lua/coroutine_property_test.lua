-- Random bodies, copied at every yield.   luajit tests/lua/coroutine_property_test.lua [FIRST_SEED LAST_SEED]

local harness = require "harness"
local holdall = require "holdall"
local random_coroutine = require "random_coroutine"

local FIRST_SEED, LAST_SEED = tonumber(arg[1]) or 1, tonumber(arg[2]) or 40
local MOST_STEPS, STEPS_COMPARED = 400, 12

local step = random_coroutine.step

local function copy(co, n) return holdall.decode(holdall.encode(co, { strip = n % 5 == 0 }), { trusted = true }) end

local function unbroken_run(seed)
  local co, results = random_coroutine.make(seed), {}
  jit.off()
  while coroutine.status(co) ~= "dead" and #results < MOST_STEPS do results[#results + 1] = step(co, #results + 1) end
  jit.on()
  return results
end

-- `heir` is a copy of a copy, of every generation.
local function check(seed)
  local expected, original, heir = unbroken_run(seed), random_coroutine.make(seed), random_coroutine.make(seed)
  for n = 1, #expected do
    local twin = copy(original, n)
    heir = copy(heir, 1)
    collectgarbage("step", n % 3 * 20)
    for later = n, n % 50 == 0 and #expected or math.min(n + STEPS_COMPARED, #expected) do
      harness.equal(step(twin, later), expected[later], ("seed %d, copied at %d, step %d"):format(seed, n, later))
    end
    harness.equal(step(original, n), expected[n], ("seed %d, the original at step %d"):format(seed, n))
    harness.equal(step(heir, n), expected[n], ("seed %d, the copy of copies at step %d"):format(seed, n))
  end
  harness.equal(coroutine.status(heir), coroutine.status(original))
  return #expected
end

harness.test("a_copy_made_at_any_yield_goes_on_as_the_original_does", function()
  harness.skip_unless_tuned "coroutines need the tuned path"
  jit.opt.start("hotloop=2", "hotexit=2")
  collectgarbage("setpause", 100)
  local steps = 0
  for seed = FIRST_SEED, LAST_SEED do steps = steps + check(seed) end
  assert(steps > 10 * (LAST_SEED - FIRST_SEED), "the bodies hardly yield")
end)
