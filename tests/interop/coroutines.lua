-- Saves random coroutines at several of their yields, or lets those that another LuaJIT saved go on.
--   luajit tests/interop/coroutines.lua send|receive PATH

local harness = require "harness"
local holdall = require "holdall"
local random_coroutine = require "random_coroutine"

local role, path = ...

local SEEDS, MOST_STEPS, INTERVAL = 12, 150, 7

jit.opt.start "hotloop=2"

if role == "send" then
  local saves = {}
  for seed = 1, SEEDS do
    local co, results = random_coroutine.make(seed), {}
    while coroutine.status(co) ~= "dead" and #results < MOST_STEPS do
      local step = #results + 1
      if step % INTERVAL == 1 then
        saves[#saves + 1] = { bytes = holdall.encode(co), step = step, results = results }
      end
      results[step] = random_coroutine.step(co, step)
    end
  end
  holdall.save(path, saves)
else
  for _, save in ipairs(holdall.load(path)) do
    local co = holdall.decode(save.bytes, { trusted = true })
    for step = save.step, #save.results do harness.equal(random_coroutine.step(co, step), save.results[step]) end
  end
end
io.write "done"
