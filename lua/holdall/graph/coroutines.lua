-- A few words on a coroutine of a message, and on its frames.

local wording = require "holdall.wording"

local coroutines = {}

---The file and line at which a frame waits.
---@param paths holdall.Paths
---@param frame holdall.Node
---@return string?
function coroutines.source(paths, frame)
  local _, _, fn, line = paths.graph:coroutine(frame)
  local source = fn and paths:code(fn).source
  return source and line ~= 0 and source:gsub(":%d+$", "") .. ":" .. line or source
end

---@param paths holdall.Paths
---@param node holdall.Node a coroutine or a frame
---@return string
function coroutines.describe(paths, node)
  local form, items = paths.graph:coroutine(node)
  if form == "coroutine" then return "coroutine, " .. wording.count(items - 1, "frame") end
  if form == "idle coroutine" then return items == 1 and "coroutine, dead" or "coroutine, not started" end
  if form == "protected call" then return items == 0 and "frame, pcall" or "frame, xpcall" end
  if form == "wrapped coroutine" then return "function of coroutine.wrap" end
  local source = coroutines.source(paths, node)
  return source and "frame, " .. source or "frame"
end

return coroutines
