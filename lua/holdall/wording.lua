-- How sizes, counts and foreign text are worded in reports and errors.

local wording = {}

local UNITS = { "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" }

---"412 B", "358.9 MiB".
---@param bytes number
---@return string
function wording.size(bytes)
  if math.abs(bytes) < 1024 then return ("%d B"):format(bytes) end
  local unit, amount = 1, bytes / 1024
  while math.abs(amount) >= 1023.95 and unit < #UNITS do
    unit, amount = unit + 1, amount / 1024
  end
  return ("%.1f %s"):format(amount, UNITS[unit])
end

---"9,998"; with a noun, "1 row" or "9,998 rows".
---@param count number
---@param noun? string
---@param plural? string where it is not the noun and an s
---@return string
function wording.count(count, noun, plural)
  local digits = ("%.0f"):format(count):reverse():gsub("(%d%d%d)", "%1,"):reverse()
  digits = digits:gsub("^(%-?),", "%1")
  if not noun then return digits end
  return digits .. " " .. (count == 1 and noun or plural or noun .. "s")
end

---Whether a code point can move a terminal's cursor or reorder its text.
---@param point integer
---@return boolean
local function is_control(point)
  return point < 0xa0 or point == 0x61c or point == 0x200e or point == 0x200f or (point >= 0x2028 and point <= 0x202e)
    or (point >= 0x2066 and point <= 0x2069)
end

---Whether a lead byte and its continuation bytes are one well-formed character that is safe to show.
---@param sequence string
---@return boolean
local function is_printable(sequence)
  local lead = sequence:byte()
  local length = lead >= 0xf8 and 0 or lead >= 0xf0 and 4 or lead >= 0xe0 and 3 or lead >= 0xc2 and 2 or 0
  if #sequence ~= length then return false end
  local point = lead % 2 ^ (7 - length)
  for i = 2, length do point = point * 64 + sequence:byte(i) % 64 end
  local overlong = (length == 3 and point < 0x800) or (length == 4 and point < 0x10000)
  return not (overlong or point > 0x10ffff or (point >= 0xd800 and point <= 0xdfff) or is_control(point))
end

---@param bytes string
---@return string
local function escape(bytes)
  return (bytes:gsub(".", function(byte) return ("\\x%02x"):format(byte:byte()) end))
end

---Valid UTF-8 without control characters: every other byte becomes `\xNN`. Text past `limit` bytes is cut.
---@param text string
---@param limit? integer
---@return string
function wording.printable(text, limit)
  if limit and #text > limit then text = text:sub(1, limit):gsub("[\194-\244][\128-\191]*$", "") .. "..." end
  if not text:find "[^ -~]" then return text end
  return (text:gsub("[^ -~][\128-\191]*", function(sequence)
    return is_printable(sequence) and sequence or escape(sequence)
  end))
end

return wording
