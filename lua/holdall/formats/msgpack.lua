-- A .msgpack file: one value of plain MessagePack. Nothing in its bytes tells the format, so its name does.

local core = require "holdall.core"
local destination = require "holdall.formats.destination"
local ffi = require "ffi"
local input = require "holdall.files.input"
local lookalikes = require "holdall.formats.lookalikes"
local msgpack = require "holdall.msgpack"
local source = require "holdall.formats.source"

local msgpack_file = { name = "MessagePack", save_options = { max_bytes = true, progress = true } }

local decode = core.msgpack_limited_decoder(msgpack.Extension, msgpack.Map,
  function(is_signed) return is_signed and ffi.new "int64_t" or ffi.new "uint64_t" end)

---@param from holdall.Input
---@param options? table
---@return any
function msgpack_file.read(from, options)
  local file = source.new(from, msgpack_file.name, options)
  file:charge(0, file.size)
  local bytes = file:read(0, file.size, "the value")
  local ok, value = pcall(decode, bytes, (file.options.max_bytes or math.huge) - file.size)
  if ok then return value end
  local code, reason = tostring(value):match "^(holdall: [%l_]+: )(.*)$"
  if not code then error(value, 0) end
  local lookalike = #bytes > 8 and code:find "corrupt" and lookalikes.describe(bytes:sub(1, 4096))
  error(("%s%s (%s file): %s%s"):format(code, input.name_of(from.path), msgpack_file.name, reason,
    lookalike and "; it looks like " .. lookalike or ""), 0)
end

---@param path string
---@param value any
---@param options? table
function msgpack_file.write(path, value, options) destination.write(path, { msgpack.encode(value) }, options) end

return msgpack_file
