-- What a stream can show: whether it is a terminal, how wide, whether in colour, and a line of progress.

local core = require "holdall.core"
local wording = require "holdall.wording"

local terminal = {}

local DESCRIPTORS = { [io.stdout] = 1, [io.stderr] = 2 }
local STYLES = { bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 }
local CHARACTER = "[^\128-\191][\128-\191]*"

---@alias holdall.Style "bold"|"dim"|"red"|"green"|"yellow"|"cyan"

---The columns of the terminal behind io.stdout or io.stderr; nil for anything else.
---@param stream file*
---@return integer?
function terminal.width(stream)
  local descriptor = DESCRIPTORS[stream]
  return descriptor and core.terminal_width(descriptor)
end

---@param stream file*
---@return boolean
function terminal.is_terminal(stream) return terminal.width(stream) ~= nil end

---@param stream file*
---@return boolean
local function takes_escapes(stream) return terminal.is_terminal(stream) and os.getenv "TERM" ~= "dumb" end

---@param stream file*
---@return boolean
function terminal.has_colour(stream) return takes_escapes(stream) and (os.getenv "NO_COLOR" or "") == "" end

---A function that styles a text, or without `colour` returns it as it is.
---@param colour boolean?
---@return fun(style: holdall.Style?, text: string): string
function terminal.painter(colour)
  return function(style, text)
    return colour and style and text ~= "" and ("\27[%dm%s\27[0m"):format(STYLES[style], text) or text
  end
end

---The characters in printable text.
---@param text string
---@return integer
function terminal.length(text) return (select(2, text:gsub(CHARACTER, ""))) end

---Printable text, cut in the middle if it has more than `width` characters.
---@param text string
---@param width integer
---@return string
function terminal.fit(text, width)
  if terminal.length(text) <= width then return text end
  local characters = {}
  for character in text:gmatch(CHARACTER) do characters[#characters + 1] = character end
  local kept = math.max(width - 3, 0)
  local head = math.floor(kept / 2)
  return table.concat(characters, "", 1, head) .. "..." .. table.concat(characters, "", #characters - kept + head + 1)
end

---Shows `text` in place of the last line of progress; nil clears the line. Writes only to a terminal.
---@param stream file*
---@param text string?
function terminal.progress(stream, text)
  if not takes_escapes(stream) then return end
  stream:write("\r", terminal.fit(wording.printable(text or ""), terminal.width(stream) - 1), "\27[K")
  stream:flush()
end

return terminal
