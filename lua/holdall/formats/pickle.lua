-- Reads a Python pickle, of protocol 1 to 5, and runs nothing: a global is only its name, and a call only a table.

local core = require "holdall.core"
local ffi = require "ffi"
local dtypes = require "holdall.dtypes"
local source = require "holdall.formats.source"
local wording = require "holdall.wording"

local pickle = {}

local COST = source.COST

---What stands for None on the stack. In a table it becomes nil.
local NONE = newproxy(false)

---What the caller knows of the pickled program.
---@class holdall.PickleHooks
---@field persistent? fun(machine: holdall.Unpickler, id: any): any
---@field call? fun(machine: holdall.Unpickler, name: string, arguments: table): any nil leaves it an object
---@field build? fun(machine: holdall.Unpickler, object: table, state: any): any what replaces the object, if anything

---@class holdall.Unpickler
---@field file holdall.Source
---@field hooks holdall.PickleHooks
---@field at integer the next byte
---@field offset integer of the current opcode
---@field stack any[]
---@field top integer
---@field marks integer[]
---@field memo any[] from 1
---@field slots table<table, integer> where the memo has an object
---@field lengths table<table, integer> of lists and tuples, which may hold None
---@field sizes table<table, integer> of dictionaries
---@field metatables table<string, table>
---@field admit_key fun(table: table, pairs: integer, key: number): boolean
local Machine = {}
Machine.__index = Machine

---@param code holdall.ErrorCode
---@param format string
---@param ... any
function Machine:fail(code, format, ...) self.file:fail(code, self.offset, format, ...) end

---@param bytes number
function Machine:charge(bytes) self.file:charge(self.offset, bytes) end

---@param length number
---@return string
function Machine:bytes(length)
  self.at = self.at + length
  return self.file:read(self.at - length, length, "the pickle")
end

---@param width integer
---@return integer
function Machine:unsigned(width)
  self.at = self.at + width
  return self.file:unsigned(self.at - width, width, "the pickle")
end

---@return string
function Machine:line()
  local line = self.file:read(self.at, math.min(1024, self.file.size - self.at), "the pickle"):match "^([^\n]*)\n"
  if not line then self:fail("corrupt", "a name is cut short, or too long") end
  self.at = self.at + #line + 1
  self:charge(COST.string + #line)
  return line
end

---@param value any
function Machine:push(value)
  self.top = self.top + 1
  if self.top > #self.stack then self:charge(16) end
  self.stack[self.top] = value
end

---@return any
function Machine:peek()
  if self.top <= (self.marks[#self.marks] or 0) then self:fail("corrupt", "the pickle takes a value that it lacks") end
  return self.stack[self.top]
end

---@return any
function Machine:pop()
  local value = self:peek()
  self.top = self.top - 1
  return value
end

---Takes values off the stack, which keeps them readable until the next push.
---@param count integer? nil for all since the last mark
---@return integer first, integer last
function Machine:take(count)
  local last = self.top
  if count then
    for _ = 1, count do self:pop() end
  else
    self.top = table.remove(self.marks) or self:fail("corrupt", "the pickle lacks a mark")
  end
  return self.top + 1, last
end

---@param class? string
---@return table
function Machine:new_table(class)
  self:charge(COST.table)
  if not class then return {} end
  if not self.metatables[class] then
    self:charge(COST.table + 2 * COST.entry)
    self.metatables[class] = { __typename = class }
  end
  return setmetatable({}, self.metatables[class])
end

---@param target any
---@param first integer
---@param last integer
---@return table target
function Machine:append(target, first, last)
  if type(target) ~= "table" then self:fail("corrupt", "the pickle appends to what is no list") end
  local length = self.lengths[target]
  self:charge((length and 0 or COST.entry) + 16 * (last - first + 1))
  length = length or 0
  for i = first, last do
    length = length + 1
    if not rawequal(self.stack[i], NONE) then target[length] = self.stack[i] end
  end
  self.lengths[target] = length
  return target
end

---@param target any
---@param key any
---@param value any
function Machine:store(target, key, value)
  if type(target) ~= "table" then self:fail("corrupt", "the pickle sets an item of what is no dictionary") end
  if type(key) == "nil" or rawequal(key, NONE) or (type(key) == "number" and key ~= key) then
    self:fail("incompatible", "a dictionary has the key None or NaN, which no Lua table can have")
  end
  self:charge(COST.entry)
  if type(key) == "number" then
    self.sizes[target] = (self.sizes[target] or 0) + 1
    if not self.admit_key(target, self.sizes[target], key) then
      self:fail("too_large", "too many of a dictionary's number keys collide")
    end
  end
  if rawequal(value, NONE) then return end
  if type(target[key]) ~= "nil" then self:fail("incompatible", "a dictionary has two keys that are the same in Lua") end
  target[key] = value
end

---@param first integer
---@param last integer
function Machine:store_pairs(first, last)
  if (last - first) % 2 == 0 then self:fail("corrupt", "a key lacks its value") end
  for i = first, last, 2 do self:store(self:peek(), self.stack[i], self.stack[i + 1]) end
end

---@param index integer
function Machine:remember(index)
  -- A pickler counts up, and each entry takes a byte at least.
  if index > self.offset then self:fail("corrupt", "the pickle's memo skips too many entries") end
  local value = self:peek()
  self:charge(2 * COST.entry)
  self.memo[index + 1] = value
  if type(value) == "table" and getmetatable(value) then self.slots[value] = index + 1 end
end

---@param index integer
function Machine:recall(index)
  local value = self.memo[index + 1]
  if type(value) == "nil" then self:fail("corrupt", "the pickle refers to a value that it lacks") end
  self:push(value)
end

---A little-endian integer with a sign: a number, or 64-bit cdata past 2^53, or past that its digits in hexadecimal.
---@param bytes string
---@return any
function Machine:integer(bytes)
  local is_negative, value = (bytes:byte(-1) or 0) >= 128, ffi.new "uint64_t[1]"
  if #bytes > 8 and bytes:sub(9) ~= "\0" then
    self:charge(COST.string + 2 * #bytes)
    local object = self:new_table "int"
    self:store(object, "hex", (bytes:reverse():gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)))
    return object
  end
  ffi.copy(value, bytes .. (is_negative and "\255" or "\0"):rep(8), 8)
  local exact = #bytes > 8 and value[0] or ffi.cast("int64_t", value[0])
  self:charge(COST.string)
  return exact <= 2 ^ 53 and (#bytes > 8 or exact >= -2 ^ 53) and tonumber(exact) or exact
end

---@param name any
---@param arguments any
function Machine:call(name, arguments)
  if not self.lengths[arguments] then self:fail("corrupt", "the arguments of a call are no tuple") end
  local is_named = type(name) == "string"
  local value
  if is_named and self.hooks.call then value = self.hooks.call(self, name, arguments) end
  if type(value) == "nil" then
    value = self:new_table(is_named and name or "call")
    if not is_named then self:store(value, "__callee", name) end
    if self.lengths[arguments] > 0 then self:store(value, "__args", arguments) end
  end
  self:push(value)
end

---Whether a value came as a dictionary, whose items can be an object's fields.
---@param value any
---@return boolean
function Machine:is_dictionary(value)
  return type(value) == "table" and not self.lengths[value] and not getmetatable(value)
end

---The attributes of what is no object here, such as an OrderedDict or a tensor, are left out.
---@param state any
function Machine:build(state)
  local object = self:peek()
  if type(object) ~= "table" or not getmetatable(object) then return end
  local replacement = self.hooks.build and self.hooks.build(self, object, state)
  if replacement then
    self.stack[self.top] = replacement
    if self.slots[object] then self.memo[self.slots[object]] = replacement end
    return
  end
  -- An object with slots has two dictionaries, of which the first may be None.
  local has_slots = self.lengths[state] == 2 and self:is_dictionary(state[2]) and self:is_dictionary(state[1] or {})
  if not has_slots and not self:is_dictionary(state) then return self:store(object, "__state", state) end
  for _, fields in ipairs(has_slots and { state[1] or {}, state[2] } or { state }) do
    for key, value in next, fields do
      if not rawequal(object[key], value) then self:store(object, key, value) else self:charge(COST.entry) end
    end
  end
end

local function constant(value) return function(machine) machine:push(value) end end
local function unsigned(width) return function(machine) machine:push(machine:unsigned(width)) end end
local function put(width) return function(machine) machine:remember(machine:unsigned(width)) end end
local function get(width) return function(machine) machine:recall(machine:unsigned(width)) end end

local function long(width)
  return function(machine) machine:push(machine:integer(machine:bytes(machine:unsigned(width)))) end
end

local function text(width)
  return function(machine)
    local length = machine:unsigned(width)
    machine.file:require_bytes(machine.at, length, "a string")
    machine:charge(COST.string + length)
    machine:push(machine:bytes(length))
  end
end

local function sequence(count)
  return function(machine) machine:push(machine:append(machine:new_table(), machine:take(count))) end
end

local function append(count)
  return function(machine)
    local first, last = machine:take(count)
    machine:append(machine:peek(), first, last)
  end
end

local function call(machine)
  local arguments = machine:pop()
  machine:call(machine:pop(), arguments)
end

-- By the names of Python's pickletools. Those that only protocol 0 writes are left out.
local OPCODES = {
  N = constant(NONE), ["\136"] = constant(true), ["\137"] = constant(false), -- NONE, NEWTRUE, NEWFALSE
  K = unsigned(1), M = unsigned(2), ["\138"] = long(1), ["\139"] = long(4), -- BININT1, BININT2, LONG1, LONG4
  U = text(1), T = text(4), -- SHORT_BINSTRING, BINSTRING
  C = text(1), B = text(4), ["\142"] = text(8), ["\150"] = text(8), -- the three BINBYTES, BYTEARRAY8
  ["\140"] = text(1), X = text(4), ["\141"] = text(8), -- the three BINUNICODE
  [")"] = sequence(0), ["\133"] = sequence(1), ["\134"] = sequence(2), ["\135"] = sequence(3), t = sequence(), -- tuples
  ["]"] = sequence(0), ["\143"] = sequence(0), ["\145"] = sequence(), -- EMPTY_LIST, EMPTY_SET, FROZENSET
  a = append(1), e = append(), ["\144"] = append(), -- APPEND, APPENDS, ADDITEMS
  q = put(1), r = put(4), h = get(1), j = get(4), -- BINPUT, LONG_BINPUT, BINGET, LONG_BINGET
  R = call, ["\129"] = call, -- REDUCE, NEWOBJ
  ["\148"] = function(machine) machine:remember(#machine.memo) end, -- MEMOIZE
  ["}"] = function(machine) machine:push(machine:new_table()) end, -- EMPTY_DICT
  s = function(machine) machine:store_pairs(machine:take(2)) end, -- SETITEM
  u = function(machine) machine:store_pairs(machine:take()) end, -- SETITEMS
  b = function(machine) machine:build(machine:pop()) end, -- BUILD
  c = function(machine) machine:push(machine:line() .. "." .. machine:line()) end, -- GLOBAL
  J = function(machine) machine:push((machine:unsigned(4) + 2 ^ 31) % 2 ^ 32 - 2 ^ 31) end, -- BININT
  G = function(machine) machine:push(dtypes.read("float64", machine:bytes(8):reverse())) end, -- BINFLOAT
  ["0"] = Machine.pop, -- POP
  ["1"] = function(machine) machine:take() end, -- POP_MARK
  ["\149"] = function(machine) machine:bytes(8) end, -- FRAME
}

OPCODES["("] = function(machine) -- MARK
  machine:charge(16)
  machine.marks[#machine.marks + 1] = machine.top
end

OPCODES["\128"] = function(machine) -- PROTO
  local protocol = machine:unsigned(1)
  if protocol > 5 then machine:fail("incompatible", "its protocol is %d, and holdall reads up to 5", protocol) end
end

---@param sign ""|"-"
---@param digits string decimal
---@return string bytes little-endian, as few as will do
local function twos_complement(sign, digits)
  local bytes, top = {}, 0 -- the last byte, which has the sign
  for digit in digits:gmatch "." do
    local carry = tonumber(sign .. digit)
    for i, byte in ipairs(bytes) do
      bytes[i], carry = (10 * byte + carry) % 256, math.floor((10 * byte + carry) / 256)
    end
    top = 10 * top + carry
    if top < -128 or top > 127 then bytes[#bytes + 1], top = top % 256, math.floor(top / 256) end
  end
  return string.char(unpack(bytes)) .. string.char(top % 256)
end

function OPCODES.I(machine) -- INT, which Python 2 wrote past 32 bits, and protocol 1 for booleans
  local line = machine:line()
  if line == "00" or line == "01" then return machine:push(line == "01") end
  local sign, digits = line:match "^(%-?)(%d+)L?$"
  if not digits then machine:fail("corrupt", "an integer is not valid") end
  machine:push(machine:integer(twos_complement(sign, digits)))
end

OPCODES.L = OPCODES.I -- LONG

function OPCODES.Q(machine) -- BINPERSID
  if not machine.hooks.persistent then machine:fail("corrupt", "the pickle refers to something outside it") end
  machine:push(machine.hooks.persistent(machine, machine:pop()))
end

function OPCODES.o(machine) -- OBJ, for the old classes of Python 2
  local first, last = machine:take()
  if first > last then machine:fail("corrupt", "an object lacks its class") end
  machine:call(machine.stack[first], machine:append(machine:new_table(), first + 1, last))
end

OPCODES["\146"] = function(machine) -- NEWOBJ_EX
  local keywords = machine:pop()
  call(machine)
  machine:store(machine:peek(), "__kwargs", keywords)
end

OPCODES["\147"] = function(machine) -- STACK_GLOBAL
  local name, module = machine:pop(), machine:pop()
  if type(name) ~= "string" or type(module) ~= "string" then machine:fail("corrupt", "a global's name is no string") end
  machine:charge(COST.string + #module + #name)
  machine:push(module .. "." .. name)
end

---@param file holdall.Source
---@param offset integer
---@param hooks holdall.PickleHooks
---@return any value
---@return integer offset behind the pickle
function pickle.read(file, offset, hooks)
  local machine = setmetatable({
    file = file, hooks = hooks, at = offset, offset = offset, stack = {}, top = 0, marks = {}, memo = {}, slots = {},
    lengths = {}, sizes = {}, metatables = {}, admit_key = core.key_guard(math.min(file.size, 2 ^ 26)),
  }, Machine)
  while true do
    machine.offset = machine.at
    local opcode = machine:bytes(1)
    if opcode == "." then break end
    if not OPCODES[opcode] then
      machine:fail("corrupt", "the pickle has the opcode '%s', which holdall does not know", wording.printable(opcode))
    end
    OPCODES[opcode](machine)
  end
  local value = machine:pop()
  if rawequal(value, NONE) then value = nil end
  return value, machine.at
end

return pickle
