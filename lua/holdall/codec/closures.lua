-- Prototypes on their way out and in: dumps for the encoder, and cached factories and cells for the decoder.

local core = require "holdall.core"
local errors = require "holdall.errors"
local jit = require "jit"
local standard = require "holdall.standard"
local wording = require "holdall.wording"

local closures = {}

local load, next, setfenv, sort, tostring = load, next, setfenv, table.sort, tostring
local global_table, upvaluejoin = _G, debug.upvaluejoin

require "holdall.interpreted"()

---@class holdall.Prototype
---@field [1] string the dump
---@field [2] integer the count of upvalues
---@field [3] boolean whether it names a global
---@field globals string[] the names that it reads or assigns, in order
---@field reads table<string, true>
---@field assigns table<string, true> also as `_G.name`
---@field fields table<string, true> that it reads as `_G.name`

---By dump. Each lives as long as some function has it, through the tables below.
---@type table<string, holdall.Prototype>
closures.prototypes = setmetatable({}, { __mode = "v" })

---By whether it is stripped, then by the VM's own prototype or, where that cannot be had, by closure.
---@type table<boolean, table<any, holdall.Prototype>>
closures.known = { [false] = setmetatable({}, { __mode = "k" }), [true] = setmetatable({}, { __mode = "k" }) }

---@param vm_dump string
---@return holdall.Prototype
local function examine(vm_dump)
  local dump, upvalue_count = core.portable_dump(vm_dump)
  local prototype = closures.prototypes[dump]
  if prototype then return prototype end
  local names, reads, assigns, fields = {}, core.scan_globals(dump)
  for name in next, reads do names[#names + 1] = name end
  for name in next, assigns do names[#names + 1] = not reads[name] and name or nil end
  for name in next, fields do names[#names + 1] = not reads[name] and not assigns[name] and name or nil end
  sort(names)
  prototype = { dump, upvalue_count, #names > 0, globals = names, reads = reads, assigns = assigns, fields = fields }
  closures.prototypes[dump] = prototype
  return prototype
end

---@param fn function
---@param key any the same for every function that is sure to have the same dump
---@param strip boolean
---@return holdall.Prototype
function closures.learn(fn, key, strip)
  local vm_dump = standard.dump(fn, strip)
  local prototype = closures.prototypes[vm_dump] or examine(vm_dump)
  closures.known[strip][key] = prototype
  return prototype
end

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
