-- Makes zip archives, whole or lying, without the library's writer.

local core = require "holdall.core"
local holdall = require "holdall"
local little_endian = require("holdall.formats.destination").little_endian

local fixture = {}

local function short(number) return little_endian(number, 2) end
local function long(number) return little_endian(number, 4) end

-- A member is { name, bytes }, and may have `deflates`, or a `crc` or `size` to claim. A CRC of 0 is not checked.
function fixture.archive(members)
  local body, directory = "", ""
  for _, member in ipairs(members) do
    local name, bytes = member[1], member[2]
    local packed = member.deflates and "\1" .. short(#bytes) .. short(0xffff - #bytes) .. bytes or bytes
    local crc = member.crc or core.zip_crc(bytes, holdall.tensor("uint8", { 0 }))
    local shared = short(20) .. short(0) .. short(member.deflates and 8 or 0) .. long(0) .. long(crc) .. long(#packed)
      .. long(member.size or #bytes) .. short(#name)
    local padding = ("\0"):rep(-(#body + 30 + #name) % 16)
    directory = directory .. "PK\1\2" .. short(20) .. shared .. ("\0"):rep(12) .. long(#body) .. name
    body = body .. "PK\3\4" .. shared .. short(#padding) .. name .. padding .. packed
  end
  return body .. directory .. "PK\5\6" .. long(0) .. short(#members):rep(2) .. long(#directory) .. long(#body) .. "\0\0"
end

return fixture
