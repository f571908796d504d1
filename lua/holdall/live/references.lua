-- The references that the collector follows: from the roots, and from one object. All access is raw.

local ffi = require "ffi"
local util = require "jit.util" --[[@as table]]

local core = require "holdall.core"

-- Compiled code would keep what it saw alive.
require "holdall.interpreted"()

local references = {}

---@alias holdall.ReferenceKind
---| "field" # the label is the key
---| "upvalue" # the label is its name
---| "stack" # the label is a holdall.StackSlot
---| "named" # the label says what it is

---@class holdall.StackSlot
---@field name string
---@field place? string
---@field is_root boolean whether the stack is in use, and so alive whatever refers to it

---@class holdall.Visitor
---@field visit fun(self: holdall.Visitor, target: any, kind: holdall.ReferenceKind, label: any)
---@field visit_while fun(self: holdall.Visitor, weak: any, target: any, kind: holdall.ReferenceKind, label: any)
---@field boundary function the running stack is the user's only above this function

local HAS_FRAME_SLOTS = ffi.abi "gc64"
local IS_OBJECT = { table = true, ["function"] = true, userdata = true, thread = true, cdata = true }

---Whether a value has an identity, which a weak table does not keep alive.
---@param value any
---@return boolean
function references.is_object(value) return IS_OBJECT[type(value)] or false end

---The tensor behind each pointer that data() gave.
---@return table
local function pointers() return rawget(debug.getregistry(), "holdall.pointers") end

---@param visitor holdall.Visitor
---@param object table
local function from_table(visitor, object)
  local metatable = debug.getmetatable(object)
  local mode = metatable and rawget(metatable, "__mode")
  local weak_keys = type(mode) == "string" and mode:find("k", 1, true)
  local weak_values = type(mode) == "string" and mode:find("v", 1, true)
  if weak_keys and rawequal(object, pointers()) then return end
  for key, value in next, object do
    local key_is_object, value_is_object = IS_OBJECT[type(key)], IS_OBJECT[type(value)]
    if key_is_object and value_is_object and (weak_keys or weak_values) then
      if not weak_keys then visitor:visit_while(value, key, "named", "key") end
      if not weak_values then visitor:visit_while(key, value, "field", key) end
    else
      if key_is_object and not weak_keys then visitor:visit(key, "named", "key") end
      if value_is_object and not weak_values then visitor:visit(value, "field", key) end
    end
  end
end

---@param visitor holdall.Visitor
---@param object function
local function from_function(visitor, object)
  for index = 1, math.huge do
    local name, value = debug.getupvalue(object, index)
    if not name then return end
    visitor:visit(value, "upvalue", name ~= "" and name or "#" .. index)
  end
end

---In `print(holdall.census())`, the slot after `print` is kept for the frame of that call, and until then has whatever
---an earlier statement left there. It is known by its place: second of the temporaries, after a function.
---@param slots { name: string, value: any, vararg: integer|false }[]
---@return integer? index
local function unwritten_slot(slots)
  for index, slot in ipairs(slots) do
    if slot.name == "(*temporary)" then return type(slot.value) == "function" and index + 1 or nil end
  end
end

---@param visitor holdall.Visitor
---@param thread thread
---@param level integer as this function counts levels
---@param is_root boolean
local function from_frame(visitor, thread, level, is_root)
  local frame, slots = debug.getinfo(thread, level, "Slf"), {}
  local place = frame.short_src .. (frame.currentline > 0 and ":" .. frame.currentline or "")
  local function label(name) return { name = name, place = place, is_root = is_root } end
  for step = 1, -1, -2 do -- locals count up, and varargs down
    for index = step, step * math.huge, step do
      local name, value = debug.getlocal(thread, level, index)
      if not name then break end
      slots[#slots + 1] = { name = name, value = value, vararg = index < 0 and -index }
    end
  end
  local unwritten = HAS_FRAME_SLOTS and frame.currentline > 0 and unwritten_slot(slots)
  for index, slot in ipairs(slots) do
    if slot.vararg or not slot.name:find "^%(" then
      visitor:visit(slot.value, "stack", label(slot.vararg and "vararg #" .. slot.vararg or "local " .. slot.name))
    elseif index ~= unwritten then
      visitor:visit_while(thread, slot.value, "stack", label "temporary") -- and so last: any other path says more
    end
  end
  visitor:visit(frame.func, "stack", label "running function")
end

---@param visitor holdall.Visitor
---@param thread thread
local function from_thread(visitor, thread)
  local status = coroutine.status(thread)
  local is_running = status == "running"
  local is_users, is_root = not is_running, is_running or status == "normal"
  for level = 0, math.huge do
    local frame = debug.getinfo(thread, level, "f")
    if not frame then break end
    if is_users then from_frame(visitor, thread, is_running and level + 1 or level, is_root) end
    is_users = is_users or frame.func == visitor.boundary
  end
  for _, value in next, core.frameless_stack(thread) do
    visitor:visit(value, "stack", { name = type(value) == "function" and "body" or "temporary", is_root = false })
  end
end

---Visits all that an object refers to, and may visit values that are no objects.
---@param visitor holdall.Visitor
---@param object any
function references.from_object(visitor, object)
  local kind = type(object)
  if kind == "table" then
    from_table(visitor, object)
  elseif kind == "function" then
    from_function(visitor, object)
  elseif kind == "thread" then
    from_thread(visitor, object)
  elseif kind == "cdata" then
    visitor:visit(rawget(pointers(), object), "named", "data() pointer's tensor")
  end
  if kind == "table" or kind == "userdata" then visitor:visit(debug.getmetatable(object), "named", "metatable") end
  if kind ~= "table" and kind ~= "cdata" then visitor:visit(debug.getfenv(object), "named", "environment") end
end

---@param visitor holdall.Visitor
local function program_roots(visitor)
  visitor:visit(getfenv(0), "named", "_G")
  visitor:visit(rawget(debug.getregistry(), "_LOADED"), "named", "package.loaded")
  visitor:visit(coroutine.running(), "named", "the running coroutine")
  visitor:visit(core.main_thread(), "named", "the main thread")
end

---@param visitor holdall.Visitor
local function machine_roots(visitor)
  visitor:visit(debug.getregistry(), "named", "registry")
  visitor:visit(debug.getmetatable(nil), "named", "metatable of nil")
  for _, sample in ipairs { true, 0, "", type, core.light_userdata, (coroutine.create(machine_roots)) } do
    visitor:visit(debug.getmetatable(sample), "named", "metatable of every " .. type(sample))
  end
end

local MOST_TRACES = 65535
local REFERENCE_BIAS = 0x8000 -- in a snapshot's entry; constants are below it

---Only constants that something refers to are asked for: jit.util.tracek misreads the second half of a wide one.
---@param visitor holdall.Visitor
---@param trace integer
---@param info { nins: integer, nexit: integer }
local function from_trace(visitor, trace, info)
  local label, constants = "compiled trace " .. trace, {}
  for instruction = 1, info.nins do
    local mode, _, left, right = util.traceir(trace, instruction)
    if mode % 4 == 0 and left < 0 then constants[left] = true end
    if mode % 16 < 4 and right < 0 then constants[right] = true end
  end
  for exit = 0, info.nexit - 1 do
    local snapshot = util.tracesnap(trace, exit)
    for entry = 2, #snapshot - 1 do
      local reference = snapshot[entry] % 0x10000 - REFERENCE_BIAS
      if reference < 0 then constants[reference] = true end
    end
  end
  for reference in next, constants do visitor:visit(util.tracek(trace, reference), "named", label) end
end

---A trace holds the closures that it was specialised to.
---@param visitor holdall.Visitor
local function compiler_roots(visitor)
  for trace = 1, util.traceinfo and MOST_TRACES or 0 do
    local info = util.traceinfo(trace)
    if info then from_trace(visitor, trace, info) end
  end
end

---Functions that visit the roots, those that a user knows best first.
references.roots = { program_roots, machine_roots, compiler_roots }

return references
