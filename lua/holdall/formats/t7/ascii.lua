-- The numbers and bytes of an ascii .t7 file. Numbers are words; strings, and storages of bytes, are raw lines.

local ffi = require "ffi"
local dtypes = require "holdall.dtypes"
local wording = require "holdall.wording"

local BYTE_ORDER_MARK = "\239\187\191"
local WINDOW = 2 ^ 14

---@class holdall.T7Ascii: holdall.T7Cursor
---@field window string
---@field window_at integer
---@field has_crlf boolean whether some tool turned every "\n", those in strings too, into "\r\n"
local Ascii = {}
Ascii.__index = Ascii

---@param length integer
---@return string bytes fewer at the end of the file
function Ascii:peek(length) return self.file.input:read(self.at, math.min(length, self.file.size - self.at)) end

---Consumes a word and the one space or line end after it. Without that, a number may have lost digits.
---@return string word, integer offset
function Ascii:word()
  local pattern = "^%s*()(%S+)\r?[ \t\n]()"
  local first, word, after
  if self.at >= self.window_at then first, word, after = self.window:match(pattern, self.at - self.window_at + 1) end
  if not word then
    self.window, self.window_at = self:peek(WINDOW), self.at
    first, word, after = self.window:match(pattern)
  end
  if not word then
    local is_last = self.at + #self.window == self.file.size
    self.file:fail("corrupt", self.at, is_last and "cut short: a number and a line end are missing" or "no number here")
  end
  self.at = self.window_at + after - 1
  return word, self.window_at + first - 1
end

local LIMITS = { int16 = 2 ^ 15, int32 = 2 ^ 31 }

---@param word string
---@return number|ffi.cdata*|nil
local function parse_long(word)
  local sign, digits = word:match "^([+-]?)(%d+)$"
  if not digits or #digits <= 15 then return digits and tonumber(word) end
  if #digits > 19 then return nil end
  local magnitude = tonumber(digits:sub(1, -10)) * 1000000000ULL + tonumber(digits:sub(-9))
  if magnitude > 0x7fffffffffffffffULL + (sign == "-" and 1 or 0) then return nil end
  return ffi.cast("int64_t", sign == "-" and -magnitude or magnitude)
end

---NaN and infinity, as C libraries other than glibc print them.
---@param word string
---@return number?
local function parse_special(word)
  if word:find "^[+-]?[Nn][Aa][Nn]%(" or word:find "^%-?1%.#[IQS]N[DA]" then return 0 / 0 end
  if word:find "^%-?1%.#INF" then return word:find "^%-" and -math.huge or math.huge end
end

---@param dtype string
---@return any element a number, or an int64_t
function Ascii:element(dtype)
  local word, offset = self:word()
  local limit = LIMITS[dtype]
  local number
  if limit or dtype == "int64" then
    number = parse_long(word)
    if number and limit and (number < -limit or number >= limit) then number = nil end
  else
    number = tonumber(word) or parse_special(word)
  end
  return number or self.file:fail("corrupt", offset, '"%s" is no %s', wording.printable(word, 40), dtype)
end

function Ascii:number(dtype)
  if dtypes.SIZE[dtype] > 1 then return tonumber(self:element(dtype)) --[[@as number]] end
  local byte = self:bytes(1):byte()
  return dtype == "int8" and byte > 127 and byte - 256 or byte
end

---Calls `take(piece, done)` with each piece of a raw line of `length` bytes.
---@param length integer
---@param take fun(piece: string, done: integer)
function Ascii:raw(length, take)
  local done = 0
  while done < length do
    self.file:require_bytes(self.at, length - done, "a string")
    local piece = self:peek(math.min(length - done, WINDOW))
    self.at = self.at + #piece
    if self.has_crlf then
      if piece:sub(-1) == "\r" and self:peek(1) == "\n" then piece, self.at = piece .. "\n", self.at + 1 end
      piece = piece:gsub("\r\n", "\n")
    end
    take(piece, done)
    done = done + #piece
  end
  if length == 0 or self.at == self.file.size then return end
  local line_end = self.has_crlf and "\r\n" or "\n"
  if self:peek(#line_end) ~= line_end then
    self.file:fail("corrupt", self.at, "a string does not end where its length says; the text may have been edited")
  end
  self.at = self.at + #line_end
end

function Ascii:bytes(length)
  local pieces = {}
  self:raw(length, function(piece) pieces[#pieces + 1] = piece end)
  return table.concat(pieces)
end

function Ascii:storage(dtype, count)
  local is_raw = dtypes.SIZE[dtype] == 1
  self.file:require_bytes(self.at, is_raw and count or 2 * count, "a tensor")
  local storage = self.file:new_storage(self.at, dtype, count)
  if is_raw then
    self:raw(count, function(piece, done) ffi.copy(storage:data() + done, piece, #piece) end)
  else
    for i = 1, count do storage:set(i, self:element(dtype)) end
  end
  return storage
end

function Ascii:is_at_end()
  while self.at < self.file.size do
    local piece = self:peek(WINDOW)
    if piece:find "%S" then return false end
    self.at = self.at + #piece
  end
  return true
end

local t7_ascii = {}

---@param start string
---@return integer
local function mark_length(start) return start:sub(1, 3) == BYTE_ORDER_MARK and 3 or 0 end

---@param start string the first bytes of a file
---@return boolean
function t7_ascii.recognises(start)
  local first = mark_length(start) + 1
  return (start:find("^0\r?\n$", first) or start:find("^[1-8]\r?\n", first)) ~= nil
end

---@param file holdall.Source
---@return holdall.T7Ascii
function t7_ascii.new(file)
  local start = file.input:read(0, math.min(file.size, 6))
  local at = mark_length(start)
  local has_crlf = start:sub(at + 2, at + 3) == "\r\n"
  return setmetatable({ file = file, at = at, window = "", window_at = at, has_crlf = has_crlf }, Ascii)
end

return t7_ascii
