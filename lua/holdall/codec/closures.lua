-- What the decoder makes closures of: a cached factory for each dump, and new cells.

local core = require "holdall.core"
local errors = require "holdall.errors"
local jit = require "jit"
local wording = require "holdall.wording"

local closures = {}

local load, next, setfenv, tostring = load, next, setfenv, tostring
local global_table, upvaluejoin = _G, debug.upvaluejoin

require "holdall.interpreted"()

-- The cache of factories has two generations. When the young one is full the old one goes, with what was not used.
local MOST_FACTORIES, MOST_DUMP_BYTES = 1024, 4 * 2 ^ 20

---@class holdall.Factory
---@field [1] function makes closures of a dump, each of whose upvalues must then be joined to a cell
---@field [2] integer the count of upvalues
---@field [3] function a closure that was made so, and is only ever copied

---@type table<string, holdall.Factory>, table<string, holdall.Factory>
local young, old = {}, {}
local young_count, young_bytes = 0, 0

---The decoder looks here first.
closures.factories = young

---A function whose one upvalue is a new cell. It assigns the cell, so the compiler never takes that for a constant.
---@return function
function closures.new_cell()
  local cell -- luacheck: ignore 231
  return function(value) cell = value end
end

---@param make function
---@param upvalue_count integer
---@return function
local function new_closure(make, upvalue_count)
  local closure = make()
  for slot = 1, upvalue_count do upvaluejoin(closure, slot, closures.new_cell(), 1) end
  return closure
end

---@param dump string
---@param sender string?
---@return holdall.Factory
local function load_factory(dump, sender)
  local parsed, factory_dump, upvalue_count = pcall(core.factory_dump, dump)
  if not parsed and not factory_dump:find "^holdall: incompatible" then error(factory_dump, 0) end
  local make, fault
  if parsed then make, fault = load(factory_dump, "=(stripped)", "b") end
  if not make then
    if tostring(fault):find "not enough memory" then errors.raise("too_large", "not enough memory") end
    errors.raise("incompatible", "a function from %s does not load in %s; run the same build on both sides, or put "
      .. "the function in a module", wording.printable(sender or "another Lua", 60), jit.version)
  end
  ---@cast make function
  setfenv(make, global_table)
  -- Until a prototype has three closures, a trace is tied to the one that it saw, and keeps its upvalues alive.
  for _ = 1, 3 do make() end
  return { make, upvalue_count, new_closure(make, upvalue_count) }
end

local function age()
  old, young_count, young_bytes = {}, 0, 0
  for dump, factory in next, young do old[dump], young[dump] = factory, nil end
end

---@param dump string
---@param sender? string the version of the VM that wrote it
---@return holdall.Factory
function closures.factory(dump, sender)
  local factory = young[dump]
  if not factory then
    factory = old[dump] or load_factory(dump, sender)
    if young_count >= MOST_FACTORIES or young_bytes >= MOST_DUMP_BYTES then age() end
    young[dump], young_count, young_bytes = factory, young_count + 1, young_bytes + #dump
  end
  return factory
end

---A closure of the dump, with a cell of its own, holding nil, for each upvalue.
---@param dump string
---@return function
function closures.from_dump(dump)
  local factory = closures.factory(dump)
  return new_closure(factory[1], factory[2])
end

return closures
