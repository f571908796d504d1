-- What the walk of the heap asks on the portable path, as only Lua can tell it.

local ffi = require "ffi"
local util = require "jit.util" --[[@as table]]

-- Compiled code would keep what it saw alive.
require "holdall.interpreted"()

local portable = {}

local REFERENCE_BIAS = 0x8000 -- in a snapshot's entry; constants are below it
local ENTERS_TRACE = { [81] = true, [84] = true, [87] = true } -- JFORL, JITERL and JLOOP

---ffi.sizeof gives a type, which converts to a number, and a reference the size of what they stand for.
---@param object any
---@return integer type
---@return integer bytes
local function measure_cdata(object)
  if type(object) ~= "cdata" then return 0, 0 end
  local ctype = ffi.typeof(object)
  local is_small = tonumber(object) or ("%s"):format(ctype):find("&", 1, true)
  return tonumber(ctype) --[[@as integer]], is_small and 8 or ffi.sizeof(object) or 8
end

---@param object userdata
---@return integer? bytes nil unless it is a string.buffer
local function measure_buffer(object)
  return rawget(debug.getmetatable(object) or {}, "__metatable") == "buffer" and #object or nil
end

---Only constants that something refers to are asked for: jit.util.tracek misreads the second half of a wide one.
---@param trace integer
---@param info { nins: integer, nexit: integer }
---@return any[]
local function constants_of(trace, info)
  local references, constants = {}, {}
  for instruction = 1, info.nins do
    local mode, _, left, right = util.traceir(trace, instruction)
    if mode % 4 == 0 and left < 0 then references[left] = true end
    if mode % 16 < 4 and right < 0 then references[right] = true end
  end
  for exit = 0, info.nexit - 1 do
    local snapshot = util.tracesnap(trace, exit)
    for entry = 2, #snapshot - 1 do
      local reference = snapshot[entry] % 0x10000 - REFERENCE_BIAS
      if reference < 0 then references[reference] = true end
    end
  end
  for reference in next, references do
    local constant = util.tracek(trace, reference)
    if type(constant) == "function" or type(constant) == "table" then constants[#constants + 1] = constant end
  end
  return constants
end

---Only a trace that live bytecode enters is sure to be alive: during a sweep jit.util also lists dead ones, whose
---constants were freed.
---@param fn function
---@param seen table<any, true> prototypes
---@return table<integer, any[]> constants by trace
local function traces_of(fn, seen)
  local code, traces = util.funcinfo(fn), {}
  if not util.traceinfo or seen[code.proto or fn] then return traces end
  seen[code.proto or fn] = true
  for position = 0, code.bytecodes - 1 do
    local instruction = util.funcbc(fn, position) % 2 ^ 32
    local trace = (position == 0 or ENTERS_TRACE[instruction % 256]) and math.floor(instruction / 2 ^ 16) or 0
    local info = trace > 0 and util.traceinfo(trace)
    if info then traces[trace] = constants_of(trace, info) end
  end
  return traces
end

---The functions for one walk.
---@return table<string, function>
function portable.new()
  local seen = {}
  return { cdata = measure_cdata, buffer = measure_buffer, traces = function(fn) return traces_of(fn, seen) end }
end

return portable
