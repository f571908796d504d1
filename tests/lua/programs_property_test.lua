-- A generated program's job gives the same result in place and on a pool, or else the audit names the cause.

local harness = require "harness"
local holdall = require "holdall"
local random_program = require "random_program"

local PROGRAMS = tonumber(os.getenv "HOLDALL_PROGRAMS") or 400

local function names_a_cause(warnings, causes)
  for _, warning in ipairs(warnings) do
    for cause in pairs(causes) do
      if warning.message:find(cause, 1, true) then return true end
    end
  end
  return false
end

harness.test("a_job_computes_what_it_would_in_place_or_a_warning_says_why", function()
  local pool, alike, warned = holdall.pool { workers = 1 }, 0, 0
  for seed = 1, PROGRAMS do
    local module, script, causes = random_program(harness.generator(seed * 7919), seed)
    package.preload["program" .. seed] = assert(loadstring(module, "=program" .. seed))
    local job, new = assert(loadstring(script, "=script"))()
    local warnings = holdall.audit(job).warnings
    local text, instance = pool:submit(job):wait()
    local wanted, what = job(), ("seed %d:\n%s\n"):format(seed, script)
    assert(instance == new(7) and getmetatable(instance) == getmetatable(new(7)), what .. "another class came back")
    if text == wanted then alike = alike + 1 else warned = warned + 1 end
    assert(text == wanted or names_a_cause(warnings, causes), ("%sgave %s, and %s in place"):format(what, text, wanted))
    package.loaded["program" .. seed], package.preload["program" .. seed] = nil, nil
  end
  pool:close()
  assert(alike > PROGRAMS / 2 and warned > PROGRAMS / 50, "the programs do not cover both outcomes")
end)
