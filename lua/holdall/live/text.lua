-- How a census, a list of leaks and an answer of `why` read.

local diff_text = require "holdall.audit.diff_text"
local folding = require "holdall.audit.folding"
local SURPLUS = require("holdall.live.storages").SURPLUS
local wording = require "holdall.wording"

local text = {}

local MOST_ROWS = 8

local STATES = { reachable = "reachable from Lua", waiting = "waiting for the collector", outside = "held outside Lua" }

local OUTSIDERS = "a pool's job or worker, an unused `once` handle, another Lua state, Torch7, or C code"

local CURES = {
  reachable = "set what holds it to nil, or call release() on it. holdall.why(tensor) lists every holder.",
  waiting = "nothing is wrong. Call collectgarbage() twice, or next time release() a tensor that you are done with.",
  outside = "no collection here will. Its holder must let go: " .. OUTSIDERS .. ".",
}

local CURES_AFTER_COLLECTING = {
  reachable = CURES.reachable,
  waiting = "collecting did not. Look for a holder that is not shown: an ffi.gc finalizer, or a field of a report.",
  outside = CURES.outside,
}

local FLUSH_ADVICE = "A compiled trace holds the closures that it called, until jit.flush()."

---@param route holdall.Route|holdall.LiveStorage
---@return boolean
local function is_in_trace(route) return route.path ~= nil and route.path:find "^compiled trace" ~= nil end

---@param closure string?
---@return string
local function closure_note(closure) return closure and "  (closure of " .. closure .. ")" or "" end

---@param storages holdall.LiveStorage[]
---@return string
local function amount(storages)
  local bytes = 0
  for _, storage in ipairs(storages) do bytes = bytes + storage.bytes end
  return wording.size(bytes) .. " in " .. wording.count(#storages, "storage")
end

---@param storage holdall.LiveStorage
---@return string
local function source_of(storage) return storage.description or ("made at " .. (storage.source or "no known line")) end

---@param storage holdall.LiveStorage
---@return string
local function origin(storage)
  local notes = { source_of(storage) }
  if storage.kind == "torch" then return notes[1] .. (storage.outside and ", with " .. SURPLUS or "") end
  if storage.kind ~= "private" then notes[#notes + 1] = storage.kind end
  if storage.outside and storage.state ~= "outside" then notes[#notes + 1] = "also " .. STATES.outside end
  return table.concat(notes, ", ")
end

---@param lines string[]
---@param storages holdall.LiveStorage[] of one state
local function add_rows(lines, storages)
  local rest = {}
  for index, fold in ipairs(folding.fold(storages, "bytes", origin)) do
    local first, count = fold.members[1] --[[@as holdall.LiveStorage]], #fold.members
    if index > MOST_ROWS then
      table.move(fold.members, 1, count, #rest + 1, rest)
    else
      local many = count > 1 and wording.count(count, "storage") .. (first.description and " of " or " ") or ""
      lines[#lines + 1] = ("%11s  %s%s"):format(wording.size(fold.weight), many, origin(first))
      if first.path then lines[#lines + 1] = (" "):rep(13) .. "held by " .. fold.path .. closure_note(first.closure) end
    end
  end
  if #rest > 0 then lines[#lines + 1] = "  and another " .. amount(rest) end
end

---@param title string
---@param storages holdall.LiveStorage[]
---@param cures table<holdall.StorageState, string>
---@return string
local function by_state(title, storages, cures)
  local lines = { title }
  for _, state in ipairs { "reachable", "waiting", "outside" } do
    local chosen, in_trace = {}, false
    for _, storage in ipairs(storages) do
      if storage.state == state then chosen[#chosen + 1], in_trace = storage, in_trace or is_in_trace(storage) end
    end
    if #chosen > 0 then
      lines[#lines + 1] = "\n" .. STATES[state]:gsub("^.", string.upper) .. ": " .. amount(chosen)
      add_rows(lines, chosen)
      lines[#lines + 1] = "To free it: " .. cures[state]
      if in_trace then lines[#lines + 1] = FLUSH_ADVICE end
    end
  end
  return table.concat(lines, "\n")
end

---@param census holdall.Census
---@return string
function text.census(census)
  local lines = { by_state(amount(census.storages), census.storages, CURES) }
  local folds = folding.fold(census.lua_bulk, "bytes", function(entry) return entry.closure or "" end)
  if #folds > 0 then
    lines[2] = "\nLua's own heap: " .. wording.size(census.lua_bytes) .. ", garbage included. Its largest parts:"
  end
  for index = 1, math.min(#folds, MOST_ROWS) do
    local fold = folds[index] --[[@as { path: string, weight: number, members: holdall.LuaBulk[] }]]
    local note = closure_note(fold.members[1].closure)
    lines[#lines + 1] = ("%11s  %s%s"):format(wording.size(fold.weight), fold.path, note)
  end
  return table.concat(lines, "\n")
end

local NATIVE_ADVICE = "No object of this state holds it. Look for C code that does not free what it allocates or\n"
  .. "retains, such as a Torch7 storage, or for another thread that allocated meanwhile."

---@param leaks holdall.Leaks
---@param buffer_bytes integer what nn modules made in their first step
---@return string
function text.leaks(leaks, buffer_bytes)
  local parts = { #leaks > 0 and by_state("leaked " .. amount(leaks), leaks, CURES_AFTER_COLLECTING) or nil }
  if leaks.lua_bytes > 0 then
    parts[#parts + 1] = ("leaked %s in Lua's heap\n%s"):format(wording.size(leaks.lua_bytes),
      table.concat(diff_text.group_lines(leaks.groups), "\n"))
  end
  if not leaks.native_bytes then
    local unknown = "The C heap was not checked, as its allocator keeps no count."
    parts[#parts + 1] = #parts > 0 and unknown or "Nothing stayed in Lua's heap or in storages. " .. unknown
  elseif leaks.native_bytes > 0 then
    parts[#parts + 1] = ("leaked %s in the C heap\n%s"):format(wording.size(leaks.native_bytes), NATIVE_ADVICE)
  end
  if #parts > 0 then return table.concat(parts, "\n\n") end
  if buffer_bytes == 0 then return "no leaks" end
  return ("no leaks beyond the %s of buffers that nn made in its first step; run it again to check those"):format(
    wording.size(buffer_bytes))
end

---@param lines string[]
---@param paths string[]
---@param answer holdall.Why
---@param left_out integer
local function add_paths(lines, paths, answer, left_out)
  local shown, in_trace = math.min(#paths, MOST_ROWS), false
  for index = 1, shown do
    lines[#lines + 1] = "  " .. paths[index] .. closure_note(answer.closures[paths[index]])
    in_trace = in_trace or is_in_trace { path = paths[index] }
  end
  if #paths > shown then lines[#lines + 1] = "  and " .. wording.count(#paths - shown + left_out) .. " more" end
  if in_trace then lines[#lines + 1] = FLUSH_ADVICE end
end

---@param answer holdall.Why
---@return string
function text.why(answer)
  local lines = {}
  if #answer == 0 then
    lines[1] = ("Nothing holds this %s: it is %s."):format(answer.object, STATES.waiting)
  else
    lines[1] = ("This %s is %s through:"):format(answer.object, STATES.reachable)
    add_paths(lines, answer, answer, answer.left_out)
  end
  if #answer.sharers > 0 then
    local also = #answer > 0 and "also " or ""
    lines[#lines + 1] = "Its storage is " .. also .. "kept alive by other views or messages:"
    add_paths(lines, answer.sharers, answer, 0)
  end
  if answer.outside then lines[#lines + 1] = ("Its storage is %s: by %s."):format(STATES.outside, OUTSIDERS) end
  if answer.outside and answer.object:find "^torch%." then
    lines[#lines + 1] = "It has " .. SURPLUS .. ": look for a retain() without its free()."
  end
  if #answer + #answer.sharers > 0 then
    lines[#lines + 1] = "To free it: break every path, by setting a step to nil."
  end
  return table.concat(lines, "\n")
end

---A local's path names the line at which its function stands, and that moves between two censuses.
---@param path string
---@return string
local function without_lines(path) return (path:gsub("( in .-):%d+", "%1")) end

---What holdall.diff compares of a census.
---@param census holdall.Census
---@return table<string, integer> bytes by path
---@return table<string, string> descriptions by path
function text.by_path(census)
  local bytes, descriptions = {}, {}
  local function add(path, description, size)
    bytes[path], descriptions[path] = (bytes[path] or 0) + size, descriptions[path] or description
  end
  for _, storage in ipairs(census.storages) do
    local made = source_of(storage)
    if storage.path then
      add(without_lines(storage.path), made, storage.bytes)
    else
      add(("(%s, %s)"):format(STATES[storage.state], made), "", storage.bytes)
    end
  end
  for _, entry in ipairs(census.lua_bulk) do add(without_lines(entry.path), "Lua's own memory", entry.bytes) end
  return bytes, descriptions
end

return text
