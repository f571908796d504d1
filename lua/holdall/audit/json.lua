-- A report as JSON. lua-cjson writes the strings, which are valid UTF-8 already. It would round integers to 14 digits,
-- and write an empty list as {}, so those are written here.

local errors = require "holdall.errors"

local json = {}

local TOTALS = { "bytes", "lua_bytes", "storage_bytes", "overhead", "count", "file_bytes" }

---The lists of a report or a snapshot, and the fields of their items. A list without fields holds strings.
local LISTS = {
  { name = "blockers", fields = { "path", "reason", "source" } },
  { name = "warnings", fields = { "kind", "path", "message" } },
  { name = "advice" },
  { name = "globals", fields = { "name", "read", "written", "travels" } },
  { name = "by_name", fields = { "name", "kind", "path" } },
  { name = "by_field", fields = { "name", "count", "bytes" } },
  { name = "groups", fields = { "name", "count", "bytes" } },
  { name = "objects", fields = { "path", "kind", "description", "self", "retained", "viewed" } },
}

---@param record table
---@param fields string[]
---@param encode fun(value: any): string
---@return string[]
local function members(record, fields, encode)
  local texts = {}
  for _, field in ipairs(fields) do
    local value = record[field]
    if value ~= nil then
      texts[#texts + 1] = '"' .. field .. '":' .. (type(value) == "number" and ("%.0f"):format(value) or encode(value))
    end
  end
  return texts
end

---@param report holdall.Report
---@return string
function json.render(report)
  local has_cjson, cjson = pcall(require, "cjson")
  if not has_cjson then errors.raise("missing", "report:json() needs the module cjson; install lua-cjson") end
  local texts = members(report, TOTALS, cjson.encode)
  for _, list in ipairs(LISTS) do
    local items = {}
    for i, item in ipairs(report[list.name] or {}) do
      items[i] = list.fields and "{" .. table.concat(members(item, list.fields, cjson.encode), ",") .. "}"
        or cjson.encode(item)
    end
    texts[#texts + 1] = report[list.name] and '"' .. list.name .. '":[' .. table.concat(items, ",\n") .. "]"
  end
  return "{" .. table.concat(texts, ",\n") .. "}"
end

return json
