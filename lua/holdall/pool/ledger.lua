-- What a pool's owner remembers of the globals that its jobs name. Each has a stamp, which changes with the owner's
-- value. A worker keeps what a job assigned for as long as the stamp stays; worker_globals.lua is that side.

local core = require "holdall.core"
local overlays = require "holdall.codec.overlays"

require "holdall.interpreted"()

---@class holdall.Ledger
---@field left_behind table<string, true> the globals that `init` defined
---@field entries table<string, { stamp: integer, kind: type, is_assigned: boolean?, digest: number? }>
---@field private values table<string, any> as they were last seen, held weakly
local Ledger = {}
Ledger.__index = Ledger

---@return holdall.Ledger
function Ledger.new()
  return setmetatable({ left_behind = {}, entries = {}, values = setmetatable({}, { __mode = "v" }) }, Ledger)
end

---A worker keeps its own copy of a table that jobs assign, so a change inside the owner's has to count too.
---@param value any
---@return number?
local function digest_of(value)
  if type(value) ~= "table" and type(value) ~= "function" then return nil end
  local is_made, digest = pcall(core.digest, value)
  return is_made and digest or nil
end

---Text with a name and a stamp for each global. A plus after the stamp says that jobs assign it.
---@param names table<string, boolean> whether this job assigns each
---@param scope table
---@return string?
function Ledger:stamps(names, scope)
  local words = {}
  for name, is_assigned in next, names do
    local entry, value, last = self.entries[name] or { stamp = 0 }, overlays.value_in(scope, name), self.values[name]
    local digest = (is_assigned or entry.is_assigned) and digest_of(value) or nil
    local is_same = rawequal(value, last) or (type(value) == "number" and value ~= value and last ~= last)
    if not is_same or type(value) ~= entry.kind or (entry.digest and digest ~= entry.digest) then
      entry.stamp = entry.stamp + 1
    end
    entry.kind, entry.digest, entry.is_assigned = type(value), digest, entry.is_assigned or is_assigned
    self.entries[name], self.values[name] = entry, value
    words[#words + 1] = name .. "\0" .. entry.stamp .. (entry.is_assigned and "+" or "") .. "\0"
  end
  return words[1] and table.concat(words)
end

return Ledger
