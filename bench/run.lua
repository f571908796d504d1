-- Prints one Markdown table of holdall's speed, size and memory beside its peers. docs/performance.md has the method.
--   luajit bench/run.lua [SECTION...]
-- Each section runs in a process of its own, so that what one loads or allocates does not weigh on the next.

local folder = arg[0]:match "^(.*)/" or "."
package.path = folder .. "/?.lua;" .. package.path

local wording = require "holdall.wording"

local SECTIONS = {
  "plain", "overheads", "graphs", "coroutines", "sizes", "tensors", "records", "scaling", "audit", "snapshot", "pool",
  "channels", "redis", "torch",
}

---@class bench.Row
---@field work string
---@field figure? number
---@field unit? string
---@field target? { at_least?: number, at_most?: number }
---@field note? string
---@field skipped? string why there is no figure

---@param figure number
---@return string
local function show(figure)
  if figure >= 100 or figure % 1 == 0 then return wording.count(figure) end
  return (figure >= 10 and "%.1f" or "%.2f"):format(figure)
end

---@param row bench.Row
---@return string
local function verdict(row)
  local target = row.target
  if not target then return "" end
  local is_met = row.figure >= (target.at_least or -math.huge) and row.figure <= (target.at_most or math.huge)
  local bound = target.at_least and ">= " .. show(target.at_least) or "<= " .. show(target.at_most)
  return is_met and bound or bound .. " MISSED"
end

---@param ... string
local function print_row(...) print(("| %-38s | %-30s | %-14s | %s |"):format(...)) end

---@param name string
local function run_section(name)
  for _, row in ipairs(require("sections." .. name)(require "measure")) do
    if row.skipped then
      print_row(row.work, "skipped", "", row.skipped)
    else
      print_row(row.work, show(row.figure) .. " " .. row.unit, verdict(row), row.note or "")
    end
  end
end

if arg[1] == "--rows" then return run_section(arg[2]) end

local names = #arg > 0 and arg or SECTIONS
for _, name in ipairs(names) do
  if not package.searchpath("sections." .. name, package.path) then
    io.stderr:write(("There is no section '%s'. Choose from: %s.\n"):format(name, table.concat(SECTIONS, ", ")))
    os.exit(2)
  end
end

print(("%s, %s path\n"):format(jit.version, require("holdall.core").tuned and "tuned" or "portable"))
print_row("work", "holdall", "target", "detail")
print_row(("-"):rep(38), ("-"):rep(30), ("-"):rep(14), "---")
local has_failed = false
for _, name in ipairs(names) do
  io.stdout:flush()
  local result = os.execute(("%q %q --rows %s"):format(arg[-1], arg[0], name))
  has_failed = has_failed or (result ~= 0 and result ~= true)
end
os.exit(has_failed and 1 or 0)
