-- Search as you type: a job streams its matches through a channel, and the next query stops it.

local holdall = require "holdall"

local LINES, SHOWN = 200000, 3

-- The text stays in the worker, so a query sends only itself.
local pool = holdall.pool {
  workers = 1,
  init = function()
    local lines = {}
    for number = 1, LINES do lines[number] = "line " .. number end
    package.loaded.document = lines
  end,
}

local function find(query, matches)
  for _, line in ipairs(require "document") do
    if holdall.is_stopped() then return end -- nothing else can end a compiled loop
    if line:find(query, 1, true) then matches:send(line) end
  end
  matches:close()
end

local current

local function end_search()
  if not current then return end
  if current.is_complete then current.future:wait() else current.future:stop() end
  print(current.query .. (pcall(current.future.wait, current.future) and " is complete" or " was stopped"))
end

for _, query in ipairs { "7", "777", "199999" } do
  end_search()
  local matches, shown = holdall.channel { capacity = 16 }, {}
  current = { query = query, future = pool:submit(find, query, matches) }
  for line in matches:values() do
    shown[#shown + 1] = line
    if #shown == SHOWN then break end -- here the user types on
  end
  current.is_complete = #shown < SHOWN
  print(query .. ": " .. table.concat(shown, ", "))
end
end_search()
pool:close()
