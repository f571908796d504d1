-- Puts a job's globals into its worker's _G, where its modules and the chunks that it loads see them too.

local worker_globals = {}

local global_table, next, rawequal, rawget, rawset, type = _G, next, rawequal, rawget, rawset, type

require "holdall.interpreted"()

---@class holdall.InstalledGlobal
---@field original any what the worker had before
---@field stamp string? of the owner's value; ledger.lua makes them
---@field value any what was put there last
---@field is_owners boolean? whether that came from the owner
---@field is_assigned boolean? whether jobs assign it
---@field from_init any

---@type table<string, holdall.InstalledGlobal>
local installed = {}

local NO_VALUES = {}

---@type table<string, true>
local reserved = {}

---@param name string
---@param stamp string
---@param is_assigned boolean
---@param value any nil if none came
local function install(name, stamp, is_assigned, value)
  local current = rawget(global_table, name)
  local entry = installed[name] or { original = current }
  installed[name], entry.is_assigned = entry, is_assigned
  if entry.stamp == stamp then
    local is_workers = not rawequal(current, entry.value) or (is_assigned and entry.is_owners)
    if is_workers or type(value) == "nil" then return end
  end
  entry.stamp, entry.is_owners = stamp, type(value) ~= "nil"
  if entry.is_owners then entry.value = value else entry.value = entry.original end
  rawset(global_table, name, entry.value)
end

---@param list table a decoded request or routine
---@param tail table? its last item: a chain of pairs, of which the last holds the stamps
function worker_globals.install(list, tail)
  while tail and tail[2] do tail = tail[2] end
  if not tail or type(tail[1]) ~= "string" then return end
  for name, stamp, plus in tail[1]:gmatch "(%Z*)%z(%d+)(%+?)%z" do
    if not reserved[name] then install(name, stamp, plus == "+", (list.globals or NO_VALUES)[name]) end
  end
end

---What `init` brought along stays for the functions that it defined.
function worker_globals.keep()
  for _, entry in next, installed do entry.from_init = entry.value end
end

---What `init` defined is the worker's, even if the owner sends jobs before it has learnt those names.
---@param names table<string, true>
function worker_globals.reserve(names) reserved = names end

---Takes out the objects that came with a job, as they may hold its tensors.
---@param list table
function worker_globals.release(list)
  for name, value in next, list.globals or NO_VALUES do
    local entry, kind = installed[name], type(value)
    if kind ~= "boolean" and kind ~= "number" and kind ~= "string" and entry and rawequal(entry.value, value) then
      local is_there = rawequal(rawget(global_table, name), value)
      if is_there and not entry.is_assigned then
        entry.is_owners, entry.value = false, entry.from_init or entry.original
        rawset(global_table, name, entry.value)
      elseif not is_there then
        entry.value = entry -- which no variable holds
      end
    end
  end
end

return worker_globals
