-- A report as one page that needs no other file and no network.

local cjson = require "cjson"

local nodes = require "holdall.audit.html.nodes"
local reports = require "holdall.audit.report"
local wording = require "holdall.wording"

local html = {}

local MOST_ROWS = 1000 -- in a list of blockers, warnings, globals or names
local SCRIPT = { "script", "treemap", "map", "table" }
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
---@param budget number?
---@return string
local function audit_cards(report, budget)
  local excess = (report.file_bytes or report.bytes) - (budget or math.huge)
  local measured = report.file_bytes and ("; the file takes %s"):format(wording.size(report.file_bytes)) or ""
  local verdict = excess > 0 and "bad" or nil
  return table.concat({
    card("Encoded size", wording.size(report.bytes), verdict),
    budget and budget < math.huge and card("Budget", ("%s <small>%s %s%s</small>"):format(wording.size(budget),
      wording.size(math.abs(excess)), excess > 0 and "over" or "left", measured), verdict) or "",
    card("If storages are shared", wording.size(report.bytes - report.storage_bytes)),
    card("Objects", wording.count(report.count)),
    card("Blockers", wording.count(#report.blockers), #report.blockers > 0 and "bad" or nil),
    card("Warnings", wording.count(#report.warnings), #report.warnings > 0 and "doubtful" or nil),
  }, "\n")
end

---@param snapshot holdall.Snapshot
---@param is_exact boolean
---@return string
local function snapshot_cards(snapshot, is_exact)
  return table.concat({
    card("In memory", wording.size(snapshot.bytes)),
    card(is_exact and "Lua's heap" or "Lua's heap: estimated, without code", wording.size(snapshot.lua_bytes)),
    card("Storages", wording.size(snapshot.storage_bytes)),
    card("Objects", wording.count(snapshot.count)),
  }, "\n")
end

---@param total { name: string, count: integer, bytes: integer }
---@return string, string
local function total_cells(total)
  return total.name, wording.size(total.bytes) .. " in " .. wording.count(total.count, "object")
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
  by_field = { title = "Every field of one name, in all", cells = total_cells },
  groups = { title = "Groups: by class, defining line or keys", cells = total_cells },
  globals = { title = "Globals", cells = function(item) return item.name, word_global(item) end },
  by_name = { title = "Sent by name", cells = function(item) return item.name, item.kind .. ", at " .. item.path end },
}

---@param report holdall.Report
---@param field string
---@return string
local function list_section(report, field)
  local items, list, rows = report[field] or {}, LISTS[field], {}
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
  if not report.advice or #report.advice == 0 then return "" end
  local items = {}
  for index, advice in ipairs(report.advice) do items[index] = "<li>" .. escape(advice) .. "</li>" end
  return '<section id="advice"><h2>To shrink it</h2><ul>' .. table.concat(items) .. "</ul></section>"
end

---@param report any a holdall.Report or a holdall.Snapshot
---@param options? { title: string?, budget: number? } by default, the report's file and its `max_bytes`
---@return string
function html.render(report, options)
  local tree, script = assert(reports.tree(report)), {}
  local title, budget = options and options.title or tree.title, options and options.budget or report.max_bytes
  local subject = escape((tree.is_live and "snapshot" or "audit") .. (title and " of " .. title or ""))
  local data = nodes.choose(tree)
  data.bytes, data.count = report.bytes, report.count
  for index, part in ipairs(SCRIPT) do script[index] = require("holdall.audit.html." .. part) end
  local name = title and escape(title:match "[^/]*$") .. ", holdall audit" or "holdall " .. subject
  local parts = {
    subject = subject,
    title = ("%s: %s in %s"):format(name, wording.size(report.bytes), wording.count(report.count, "object")),
    style = require "holdall.audit.html.style",
    cards = tree.is_live and snapshot_cards(report, tree.is_exact) or audit_cards(report, budget),
    advice = advice_section(report),
    data = cjson.new().encode(data):gsub("<", "\\u003c"), -- so that nothing in it can end the script element
    script = table.concat(script),
  }
  for field in pairs(LISTS) do parts[field] = list_section(report, field) end
  return (require("holdall.audit.html.markup"):gsub("{{([%w_]+)}}", parts))
end

return html
