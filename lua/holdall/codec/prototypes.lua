-- What the encoder needs to know of a function's code: its dump, and the globals that it names.

local core = require "holdall.core"
local standard = require "holdall.standard"

local prototypes = {}

local next, sort = next, table.sort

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
prototypes.by_dump = setmetatable({}, { __mode = "v" })

---By whether it is stripped, then by the VM's own prototype or, where that cannot be had, by closure.
---@type table<boolean, table<any, holdall.Prototype>>
prototypes.known = { [false] = setmetatable({}, { __mode = "k" }), [true] = setmetatable({}, { __mode = "k" }) }

---@param vm_dump string
---@return holdall.Prototype
local function examine(vm_dump)
  local dump, upvalue_count = core.portable_dump(vm_dump)
  local prototype = prototypes.by_dump[dump]
  if prototype then return prototype end
  local names, reads, assigns, fields = {}, core.scan_globals(dump)
  for name in next, reads do names[#names + 1] = name end
  for name in next, assigns do names[#names + 1] = not reads[name] and name or nil end
  for name in next, fields do names[#names + 1] = not reads[name] and not assigns[name] and name or nil end
  sort(names)
  prototype = { dump, upvalue_count, #names > 0, globals = names, reads = reads, assigns = assigns, fields = fields }
  prototypes.by_dump[dump] = prototype
  return prototype
end

---@param fn function
---@param key any the same for every function that is sure to have the same dump
---@param strip boolean
---@return holdall.Prototype
function prototypes.learn(fn, key, strip)
  local vm_dump = standard.dump(fn, strip)
  local prototype = prototypes.by_dump[vm_dump] or examine(vm_dump)
  prototypes.known[strip][key] = prototype
  return prototype
end

return prototypes
