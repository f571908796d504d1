-- The JSON of safetensors' headers and indexes, which nobody vouches for.

local core = require "holdall.core"
local errors = require "holdall.errors"
local source = require "holdall.formats.source"
local wording = require "holdall.wording"

local json = {}

local private_json

---An instance of our own, since cjson's settings are shared by all who use the module's.
---@return table
function json.cjson()
  if private_json then return private_json end
  local found, cjson = pcall(require, "cjson")
  if not found then errors.raise("missing", "safetensors files need the Lua module cjson; install lua-cjson") end
  local instance = cjson.new()
  instance.decode_invalid_numbers(false)
  instance.decode_max_depth(32)
  private_json = instance
  return instance
end

---@param value any
---@return integer
local function count_keys(value)
  local count = 0
  if type(value) ~= "table" then return count end
  for key, item in pairs(value) do count = count + (type(key) == "string" and 1 or 0) + count_keys(item) end
  return count
end

---@param file holdall.Source
---@param offset integer of the text
---@param text string
---@param what string as in "the header"
---@return table
function json.object(file, offset, text, what)
  local function refuse(format, ...) file:fail("corrupt", offset, what .. " " .. format, ...) end
  -- cjson would take a zero byte for the end.
  if text:find("\0", 1, true) or not core.is_utf8(text) then refuse("is not UTF-8 text") end
  local skeleton = text:gsub("\\.", ""):gsub('"[^"]*"', "")
  file:charge(offset, source.COST.table * select(2, skeleton:gsub("[%[{,]", "")))
  local ok, object = pcall(json.cjson().decode, text)
  if object == "not enough memory" then error(object, 0) end
  if not ok then refuse("is not JSON (%s)", wording.printable(object, 200)) end
  if type(object) ~= "table" or object[1] ~= nil then refuse("is not a JSON object") end
  -- Of two equal keys cjson keeps the last. Every key has one colon.
  if count_keys(object) ~= select(2, skeleton:gsub(":", "")) then refuse("has a key twice") end
  return object
end

return json
