-- Reads the functions of a .t7 file: as closures where it may and can, else as stand-ins that raise the reason.

local source = require "holdall.formats.source"
local steps = require "holdall.steps"
local unloadable = require "holdall.formats.unloadable"
local wording = require "holdall.wording"

local COST = source.COST
local MAX_UPVALUES = 255
local FUNCTION_COST = 2048 -- with its reason, or its prototype and factory

local t7_functions = {}

---@param reader holdall.T7Reader
---@param dump string
---@return function? closure, string? reason
local function load_closure(reader, dump)
  local path = wording.printable(reader.file.input.path, 200)
  local place = ("the function at byte %.0f of %s"):format(reader.offset, path)
  if not reader.options.trusted then
    return nil, ("holdall: untrusted: %s is bytecode; if you trust the file, pass trusted = true"):format(place)
  end
  local ok, result = pcall(require("holdall.codec.closures").from_dump, dump)
  if ok then return result end
  local code, detail = tostring(result):match "^holdall: (%l+): ([^;]*)"
  if code ~= "incompatible" and code ~= "corrupt" then error(result, 0) end
  return nil, ("holdall: %s: %s cannot be loaded here (%s); define it again in source"):format(code, place, detail)
end

---What is the same for the upvalues that have this id.
---@param reader holdall.T7Reader
---@param id any
---@return table
local function cell_of(reader, id)
  if type(id) ~= "number" then return {} end
  local key = ("%.17g"):format(id)
  reader.cells[key] = reader.cells[key] or {}
  return reader.cells[key]
end

---@param reader holdall.T7Reader
---@param list any
---@param has_records boolean
---@return holdall.StoredUpvalue[]
local function list_upvalues(reader, list, has_records)
  local function check(is_valid)
    if not is_valid then reader:fail("corrupt", "a function's upvalues are not a valid list") end
  end
  check(type(list) == "table")
  local count, upvalues = 0, {}
  for index in next, list do
    check(type(index) == "number" and index % 1 == 0 and index >= 1 and index <= MAX_UPVALUES)
    count = math.max(count, index)
  end
  reader:charge(count * (2 * COST.table + 4 * COST.entry))
  for index = 1, count do
    local record = rawget(list, index)
    if not has_records then record = { value = record } end
    check(type(record) == "table")
    local name = rawget(record, "name")
    name = type(name) == "string" and name or ""
    upvalues[index] = { name = name, value = rawget(record, "value"), cell = cell_of(reader, rawget(record, "id")) }
  end
  return upvalues
end

---@param reader holdall.T7Reader
---@param closure function
---@param upvalues holdall.StoredUpvalue[]
local function bind(reader, closure, upvalues)
  if #upvalues > debug.getinfo(closure, "u").nups then
    reader:fail("corrupt", "a function has more upvalues than its bytecode")
  end
  local bound = {}
  for index, upvalue in ipairs(upvalues) do
    local cell = upvalue.cell
    if bound[cell] then reader:fail("corrupt", "two upvalues of a function are one variable") end
    bound[cell] = true
    if cell.closure then
      debug.upvaluejoin(closure, index, cell.closure, cell.index)
    else
      debug.setupvalue(closure, index, upvalue.value)
      cell.closure, cell.index = closure, index
    end
  end
end

local function step_to_upvalues() return steps.arrow_key "upvalues" end

local function take_upvalues(reader, frame, list)
  local upvalues, original = list_upvalues(reader, list, frame.has_records), unloadable.original(frame.value)
  if original then original.upvalues = upvalues else bind(reader, frame.value, upvalues) end
  return true
end

---@param reader holdall.T7Reader
---@param slot? integer|string
---@param has_records boolean whether its upvalues have names and ids
---@return any
function t7_functions.start(reader, slot, has_records)
  local dump = reader:string()
  reader:charge(FUNCTION_COST)
  local closure, reason = load_closure(reader, dump)
  local fn = closure or unloadable.new { reason = reason --[[@as string]], dump = dump, upvalues = {} }
  if slot then reader:remember(slot, fn) end
  return reader:open { take = take_upvalues, step = step_to_upvalues, value = fn, has_records = has_records }
end

return t7_functions
