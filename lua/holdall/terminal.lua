-- What a stream can show: whether it is a terminal, how wide, whether in colour, and a line of progress.

local core = require "holdall.core"
local wording = require "holdall.wording"

local terminal = {}

local DESCRIPTORS = { [io.stdout] = 1, [io.stderr] = 2 }
local STYLES = { bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 }
local CHARACTER = "[^\128-\191][\128-\191]*"
local WIDE = {
  { "\u{1100}", "\u{115f}" }, { "\u{2e80}", "\u{a4cf}" }, { "\u{ac00}", "\u{d7a3}" }, { "\u{f900}", "\u{faff}" },
  { "\u{ff01}", "\u{ff60}" }, { "\u{1f300}", "\u{1faff}" }, { "\u{20000}", "\u{3fffd}" },
}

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
local function takes_escapes(stream) return terminal.width(stream) ~= nil and os.getenv "TERM" ~= "dumb" end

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

---East Asian characters and emoji take two columns. UTF-8 sorts as its code points do.
---@param character string
---@return integer
local function columns(character)
  for _, range in ipairs(#character > 2 and WIDE or {}) do
    if character >= range[1] and character <= range[2] then return 2 end
  end
  return 1
end

---The columns that printable text takes.
---@param text string
---@return integer
function terminal.length(text)
  local length = 0
  for character in text:gmatch(CHARACTER) do length = length + columns(character) end
  return length
end

---Printable text, cut in the middle if it takes more than `width` columns.
---@param text string
---@param width integer
---@return string
function terminal.fit(text, width)
  local length = terminal.length(text)
  if length <= width then return text end
  local kept, at = math.max(width - #"...", 0), 0
  local head_end, tail_start = math.floor(kept / 2), length - math.ceil(kept / 2)
  local head, tail = {}, {}
  for character in text:gmatch(CHARACTER) do
    if at >= tail_start then tail[#tail + 1] = character end
    at = at + columns(character)
    if at <= head_end then head[#head + 1] = character end
  end
  return table.concat(head) .. "..." .. table.concat(tail)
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
