-- Raises errors in holdall's two shapes, and checks arguments and options.

local errors = {}

---Raises "holdall: CODE: text", with no position before it.
---@param code holdall.ErrorCode
---@param format string
---@param ... any
function errors.raise(code, format, ...)
  error("holdall: " .. code .. ": " .. format:format(...), 0)
end

---Raises an error again. One of holdall's gets `place` before its text.
---@param place string
---@param fault any
function errors.raise_within(place, fault)
  if type(fault) == "string" then fault = fault:gsub("^holdall: [%l_]+: ", function(code) return code .. place end) end
  error(fault, 0)
end

local own_folder = debug.getinfo(1, "S").source:match "^(.*)[/.]errors%.lua$" or "holdall"

---The nearest stack level outside holdall, as the caller of this function counts levels.
---@return integer
local function users_level()
  for level = 2, math.huge do
    local frame = debug.getinfo(level + 1, "S")
    if not frame then break end
    local rest = frame.source:sub(1, #own_folder) == own_folder and frame.source:sub(#own_folder + 1)
    if frame.what ~= "C" and not (rest and (rest == ".lua" or rest:sub(1, 1) == "/")) then return level end
  end
  return 0
end

---Raises an ordinary argument error, at the user's line.
---@param position integer
---@param name string the public function
---@param format string
---@param ... any
function errors.argument(position, name, format, ...)
  error(("bad argument #%d to '%s' (%s)"):format(position, name, format:format(...)), users_level())
end

---Raises an error again. An argument error of a function that `name` called with its own arguments becomes its own.
---@param fault any
---@param name string the public function
function errors.raise_as(fault, name)
  local position, reason = tostring(fault):match "^bad argument #(%d) to '.-' %((.*)%)$"
  if position then errors.argument(tonumber(position) --[[@as integer]], name, "%s", reason) end
  error(fault, 0)
end

---@param value any
---@param expected type
---@param position integer
---@param name string the public function
function errors.check_type(value, expected, position, name)
  if type(value) ~= expected then errors.argument(position, name, "%s expected, got %s", expected, type(value)) end
end

---What an option takes: a Lua type, "count" for a number that is not negative, "names" for a list of strings, or a
---list of the allowed values.
---@alias holdall.OptionRule string|string[]

---@param value any
---@param rule holdall.OptionRule
---@return string? wanted what the value should have been, if it is wrong
local function mismatch(value, rule)
  if type(rule) == "table" then
    for _, allowed in ipairs(rule) do
      if value == allowed then return nil end
    end
    return '"' .. table.concat(rule, '" or "') .. '"'
  elseif rule == "count" then
    return not (type(value) == "number" and value >= 0) and "a number that is not negative" or nil
  elseif rule == "names" then
    for key, name in next, type(value) == "table" and value or { false } do
      if type(key) ~= "number" or type(name) ~= "string" then return "a list of names" end
    end
    return nil
  end
  return type(value) ~= rule and "a " .. rule or nil
end

---Returns the options, or an empty table for nil. An unknown or wrong option is an argument error that names it.
---@param options any
---@param rules table<string, holdall.OptionRule>
---@param position integer
---@param name string the public function
---@return table
function errors.check_options(options, rules, position, name)
  if options == nil then return {} end
  errors.check_type(options, "table", position, name)
  for key, value in next, options do
    if not rules[key] then errors.argument(position, name, "unknown option '%s'", tostring(key)) end
    local wanted = mismatch(value, rules[key])
    if wanted then errors.argument(position, name, "option '%s' must be %s", key, wanted) end
  end
  return options
end
require "holdall.interpreted"(errors.check_options)
require "holdall.interpreted"(mismatch)

return errors
