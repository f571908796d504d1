-- A report as text that fits a screen.

local outline = require "holdall.audit.outline"
local reports = require "holdall.audit.report"
local terminal = require "holdall.terminal"
local variables = require "holdall.audit.variables"
local wording = require "holdall.wording"

local text = {}

local SCREEN_WIDTH, LEAST_WIDTH = 100, 60
local BODY_LINES = 21 -- of a screen of 24, under the headline and the titles of the columns
local LEAST_ROWS = 4
local FIGURES, FIGURES_WIDTH = "%9s  %6s  ", 19
local HEAVY_SHARE, LIGHT_SHARE = 0.5, 0.01
local MOST_FIELDS, FIELD_SHARE, FIELD_BYTES = 3, 0.05, 16 * 1024

---@class holdall.TextOptions
---@field rows integer? the most rows of the tree, blockers and warnings; by default, what fits a screen
---@field colour boolean? by default, whether io.stdout takes it
---@field width integer? by default 100, or less on a narrower terminal

---@class holdall.Page
---@field width integer
---@field rows integer?
---@field paint fun(style: holdall.Style?, text: string): string

---@param lines string[]
---@param more string[]
local function extend(lines, more)
  for _, line in ipairs(more) do lines[#lines + 1] = line end
end

---Breaks `heading` and `body` into lines, of which all but the first are indented.
---@param page holdall.Page
---@param style holdall.Style
---@param heading string
---@param body string
---@return string[]
local function paragraph(page, style, heading, body)
  local lines, length = { page.paint(style, heading) }, #heading
  for word in body:gmatch "[^ ]+" do
    word = terminal.fit(word, page.width - 2)
    if length + 1 + terminal.length(word) > page.width then lines[#lines + 1], length = " ", 1 end
    lines[#lines], length = lines[#lines] .. " " .. word, length + 1 + terminal.length(word)
  end
  return lines
end

---@param report holdall.Report
---@param page holdall.Page
---@return string
local function headline(report, page)
  local line = page.paint("bold", wording.size(report.bytes)) .. " in " .. wording.count(report.count, "object")
  if report.storage_bytes > 0 then
    line = ("%s; %s if storages are shared"):format(line, wording.size(report.bytes - report.storage_bytes))
  end
  if report.max_bytes and report.bytes > report.max_bytes then
    line = line .. "; " .. page.paint("red", "max_bytes is " .. wording.size(report.max_bytes))
  end
  return line
end

---Lists rows from the top down, and gives each the branches that lead to it.
---@param rows holdall.Row[]
---@param indent string? nil at the top level
---@param flat { row: holdall.Row, branches: string }[]
local function flatten(rows, indent, flat)
  for i, row in ipairs(rows) do
    local is_last = i == #rows
    flat[#flat + 1] = { row = row, branches = indent and indent .. (is_last and "└ " or "├ ") or "" }
    flatten(row.rows, indent and indent .. (is_last and "  " or "│ ") or "", flat)
  end
  return flat
end

---The width of the column of labels: what they need, unless that takes more than their share from the descriptions.
---@param flat { row: holdall.Row, branches: string }[]
---@param room integer for both columns
---@return integer
local function label_width(flat, room)
  local labels, descriptions = 0, 0
  for _, entry in ipairs(flat) do
    labels = math.max(labels, terminal.length(entry.branches .. entry.row.label))
    descriptions = math.max(descriptions, terminal.length(entry.row.description))
  end
  return math.min(labels, math.max(room - descriptions, math.floor(room * 0.55)))
end

---@param report holdall.Report|holdall.Snapshot
---@param page holdall.Page
---@param rows holdall.Row[]
---@param size_title string
---@param label_title string
---@return string[]
local function table_lines(report, page, rows, size_title, label_title)
  if #rows == 0 then return {} end
  local flat, room = flatten(rows, nil, {}), page.width - FIGURES_WIDTH - 2
  local width = label_width(flat, room)
  local lines = { "", page.paint("dim", FIGURES:format(size_title, "share") .. label_title) }
  for _, entry in ipairs(flat) do
    local row, share = entry.row, entry.row.retained / report.bytes
    local label = entry.branches .. terminal.fit(row.label, width - terminal.length(entry.branches))
    local size = wording.size(row.retained):gsub("^(%d%d%d%d)%.%d", "%1") -- to fit its column
    local figures = FIGURES:format(size, ("%.1f%%"):format(100 * share))
    local line = page.paint(share >= HEAVY_SHARE and "bold" or share < LIGHT_SHARE and "dim" or nil, figures)
      .. page.paint(row.description == "" and "dim" or nil, label)
    if row.description ~= "" then
      line = line .. (" "):rep(width - terminal.length(label) + 2)
        .. page.paint("cyan", terminal.fit(row.description, room - width))
    end
    lines[#lines + 1] = line
  end
  return lines
end

---The weight that is spread over many fields of one name, and so is in no row of the tree.
---@param report holdall.Report
---@return holdall.Row[]
local function field_rows(report)
  local rows = {}
  for i, field in ipairs(report.by_field) do
    if i > MOST_FIELDS or field.bytes < math.max(FIELD_SHARE * report.bytes, FIELD_BYTES) then break end
    local description = wording.count(field.count, "object")
    rows[i] = { retained = field.bytes, label = field.name, description = description, rows = {} }
  end
  return rows
end

---A paragraph for each item, as far as the limits allow, and then a line that counts the others.
---@param items table[]
---@param field string of the report
---@param limits { items: number, lines: number }
---@param describe fun(item: table): string[]
---@return string[]
local function listed(items, field, limits, describe)
  local lines = {}
  for i, item in ipairs(items) do
    local more = describe(item)
    if i > 1 and (i > limits.items or #lines + #more + (i < #items and 1 or 0) > limits.lines) then
      lines[#lines + 1] = ("  and %s more in report.%s"):format(wording.count(#items - i + 1), field)
      break
    end
    extend(lines, more)
  end
  return lines
end

---One line of names, or none.
---@param page holdall.Page
---@param heading string
---@param names string[]
---@return string[]
local function name_line(page, heading, names)
  if #names == 0 then return {} end
  local room, shown = page.width - #heading - 1, terminal.fit(names[1], page.width / 2 - 15)
  for i = 2, #names do
    local others = (", and %s more"):format(wording.count(#names - i + 1))
    if terminal.length(shown .. ", " .. names[i]) + (i < #names and #others or 0) > room then
      shown = shown .. others
      break
    end
    shown = shown .. ", " .. names[i]
  end
  return { page.paint("bold", heading) .. " " .. shown }
end

---What goes by name, and the globals that are not the standard library's.
---@param report holdall.Report
---@param page holdall.Page
---@return string[]
local function name_lines(report, page)
  local travelling, staying, names = {}, {}, {}
  for _, global in ipairs(report.globals) do
    if global.travels or global.written or not variables.is_standard(global.name) then
      table.insert(global.travels and travelling or staying, global.name .. (global.written and " (assigned)" or ""))
    end
  end
  for _, entry in ipairs(report.by_name) do
    if entry.name ~= names[#names] then names[#names + 1] = entry.name end
  end
  local lines = name_line(page, "Globals that travel:", travelling)
  extend(lines, name_line(page, "The receiver's globals:", staying))
  extend(lines, name_line(page, "By name:", names))
  return lines
end

---@param report holdall.Report|holdall.Snapshot
---@param page holdall.Page
---@param limits { items: number, lines: number }
---@return string[]
function text.warning_lines(report, page, limits)
  return listed(report.warnings, "warnings", limits, function(warning)
    return paragraph(page, "yellow", "Warning:", warning.path .. ": " .. warning.message)
  end)
end

---All that follows the tree. Blockers get the room first.
---@param report holdall.Report
---@param page holdall.Page
---@param limits { items: number, lines: number }
---@return string[]
local function note_lines(report, page, limits)
  local ending = name_lines(report, page)
  if #report.advice > 0 then
    extend(ending, paragraph(page, "green", "To shrink it:", table.concat(report.advice, ", or ") .. "."))
  end
  local function list_warnings(room) return text.warning_lines(report, page, { items = limits.items, lines = room }) end
  local room = limits.lines - #ending
  local lines = listed(report.blockers, "blockers", { items = limits.items, lines = room - #list_warnings(0) },
    function(blocker)
      local source = blocker.source and " (" .. blocker.source .. ")" or ""
      return paragraph(page, "red", "Unsendable:", blocker.path .. source .. ": " .. blocker.reason)
    end)
  extend(lines, list_warnings(math.min(room - #lines, limits.lines / 2)))
  extend(lines, ending)
  return lines
end

---@param options? holdall.TextOptions
---@return holdall.Page
function text.new_page(options)
  options = options or {}
  local colour = options.colour
  if colour == nil then colour = terminal.has_colour(io.stdout) end
  local width = options.width or math.min(terminal.width(io.stdout) or SCREEN_WIDTH, SCREEN_WIDTH)
  return { width = math.max(width, LEAST_WIDTH), rows = options.rows, paint = terminal.painter(colour) }
end

---Puts the tree under a headline, in the room that a table of totals and the notes leave.
---@param report holdall.Report|holdall.Snapshot
---@param page holdall.Page
---@param parts { headline: string, totals: holdall.Row[], title: string, notes: string[] }
---@return string
function text.compose(report, page, parts)
  local totals = table_lines(report, page, parts.totals, "in all", parts.title)
  local room = BODY_LINES - (#parts.notes > 0 and #parts.notes + 1 or 0)
  if not page.rows and room - #totals < 2 * LEAST_ROWS then totals = {} end
  local tree = reports.tree(report) --[[@as holdall.Tree]]
  local rows = outline.choose(tree, page.rows or math.max(room - #totals, LEAST_ROWS), page.rows ~= nil)
  local lines = { parts.headline }
  extend(lines, table_lines(report, page, rows, "retained", "object"))
  extend(lines, totals)
  if #parts.notes > 0 then lines[#lines + 1] = "" end
  extend(lines, parts.notes)
  return table.concat(lines, "\n")
end

---@param report holdall.Report
---@param options? holdall.TextOptions
---@return string
function text.render(report, options)
  local page = text.new_page(options)
  local notes = note_lines(report, page, {
    items = page.rows or math.huge,
    lines = page.rows and math.huge or BODY_LINES - LEAST_ROWS - 1,
  })
  return text.compose(report, page,
    { headline = headline(report, page), totals = field_rows(report), title = "every field named", notes = notes })
end

return text
