-- A report as one page that needs no other file and no network.

local cjson = require "cjson"

local nodes = require "holdall.audit.html.nodes"
local reports = require "holdall.audit.report"
local wording = require "holdall.wording"

local html = {}

local MOST_ROWS = 1000 -- in a list of blockers, warnings, globals or names
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;" }

---@param text string
---@return string
local function escape(text) return (wording.printable(text):gsub('[&<>"]', ENTITIES)) end

---@param label string
---@param figure string
---@param class? string
---@return string
local function card(label, figure, class)
  return ('<div class="%s"><dt>%s</dt><dd>%s</dd></div>'):format(class or "", label, figure)
end

---@param report holdall.Report
---@return string
local function cards(report)
  return table.concat({
    card("Encoded size", wording.size(report.bytes), report.bytes > (report.max_bytes or math.huge) and "bad" or nil),
    card("If storages are shared", wording.size(report.bytes - report.storage_bytes)),
    card("Objects", wording.count(report.count)),
    card("Blockers", wording.count(#report.blockers), #report.blockers > 0 and "bad" or nil),
    card("Warnings", wording.count(#report.warnings), #report.warnings > 0 and "doubtful" or nil),
  }, "\n")
end

---@param global holdall.AuditGlobal
---@return string
local function word_global(global)
  local use = global.read and global.written and "read and written" or global.written and "written" or "read"
  return use .. (global.travels and "; its value travels" or "; the receiver's is used")
end

---The lists of a report: its field, a title, and the two cells of a row.
---@type table<string, { title: string, cells: fun(item: table): string, string }>
local LISTS = {
  blockers = {
    title = "Blockers: these cannot be sent",
    cells = function(item) return item.path .. (item.source and " (" .. item.source .. ")" or ""), item.reason end,
  },
  warnings = { title = "Warnings", cells = function(item) return item.path, item.message end },
  by_field = {
    title = "Every field of one name, in all",
    cells = function(item)
      return item.name, wording.size(item.bytes) .. " in " .. wording.count(item.count, "object")
    end,
  },
  globals = { title = "Globals", cells = function(item) return item.name, word_global(item) end },
  by_name = { title = "Sent by name", cells = function(item) return item.name, item.kind .. ", at " .. item.path end },
}

---@param report holdall.Report
---@param field string
---@return string
local function list_section(report, field)
  local items, list, rows = report[field], LISTS[field], {}
  if #items == 0 then return "" end
  for index = 1, math.min(#items, MOST_ROWS) do
    local name, note = list.cells(items[index])
    rows[index] = ("<tr><td><code>%s</code></td><td>%s</td></tr>"):format(escape(name), escape(note))
  end
  if #items > MOST_ROWS then
    rows[#rows + 1] = ('<tr><td colspan="2">and %s more; report:json() has all</td></tr>'):format(
      wording.count(#items - MOST_ROWS))
  end
  return ('<section id="%s" class="list"><h2>%s</h2><div><table>\n%s\n</table></div></section>'):format(
    field, list.title, table.concat(rows, "\n"))
end

---@param report holdall.Report
---@return string
local function advice_section(report)
  if #report.advice == 0 then return "" end
  local items = {}
  for index, advice in ipairs(report.advice) do items[index] = "<li>" .. escape(advice) .. "</li>" end
  return '<section id="advice"><h2>To shrink it</h2><ul>' .. table.concat(items) .. "</ul></section>"
end

---@param report holdall.Report
---@return string
function html.render(report)
  local data = { bytes = report.bytes, count = report.count, nodes = nodes.choose(assert(reports.tree(report))) }
  local parts = {
    title = wording.size(report.bytes) .. " in " .. wording.count(report.count, "object"),
    style = require "holdall.audit.html.style",
    cards = cards(report),
    advice = advice_section(report),
    data = cjson.new().encode(data):gsub("<", "\\u003c"), -- so that nothing in it can end the script element
    script = require "holdall.audit.html.treemap" .. require "holdall.audit.html.script",
  }
  for field in pairs(LISTS) do parts[field] = list_section(report, field) end
  return (require("holdall.audit.html.markup"):gsub("{{([%w_]+)}}", parts))
end

return html
