-- Chooses the globals that travel with a function.

local overlays = require "holdall.codec.overlays"
local prototypes = require "holdall.codec.prototypes"
local standard = require "holdall.standard"

local carried = {}

local getmetatable, global_table, next, rawget, type = debug.getmetatable, _G, next, rawget, type

require "holdall.interpreted"()

local MOST_FALLBACKS = 100 -- as many as Lua follows
local IS_SCALAR = { boolean = true, number = true }

---What one walk has met.
---@class holdall.Carried
---@field numbers table<table, integer> of the scopes
---@field count integer of those
---@field job_scope table? the one whose variables become the worker's globals
---@field names table<table, table<string, boolean>> by scope: what a job names there, and whether it assigns that
---@field fallbacks table<string, boolean>? what environments leave to _G, and whether that has been sent
---@field is_ended boolean?

---@param session table
---@return holdall.Carried
local function state_of(session)
  session.carried = session.carried or { numbers = {}, count = 0, names = {} }
  return session.carried
end

---The scope in which an environment's `__index` tables lead to a name, or end.
---@param environment table
---@param name string
---@return table
local function scope_of(environment, name)
  for _ = 1, MOST_FALLBACKS do
    local metatable = getmetatable(environment)
    local further = metatable and rawget(metatable, "__index")
    if environment == global_table or overlays.all[environment] or type(further) ~= "table"
      or type(rawget(environment, name)) ~= "nil" then
      break
    end
    environment = further
  end
  return environment
end

---The scope's number, and the names and values of a prototype's globals that travel; or nothing if none does.
---In the list, the list itself is the value that says "assigns it".
---@param session table
---@param dump string
---@param scope table _G, the overlay of a function that was itself received, or an environment that is narrowed
---@return integer?, any[]?
function carried.list(session, dump, scope)
  local prototype, state, list = prototypes.by_dump[dump], state_of(session), {}
  local ledger = session.settings and session.settings.ledger
  local is_jobs = ledger and (state.job_scope or scope) == scope
  local is_narrowed = scope ~= global_table and not overlays.all[scope]
  if is_jobs then state.names[scope] = state.names[scope] or {} end
  for _, name in ipairs(prototype.globals) do
    local holder = is_narrowed and scope_of(scope, name) or scope
    local value, is_assigned = overlays.value_in(holder, name), prototype.assigns[name] == true
    local is_kept = ledger and ledger.left_behind[name] or (is_narrowed and holder == global_table)
    local travels = type(value) ~= "nil" and not is_kept and not standard.owns_global(name, value)
    if is_jobs and not is_kept and (travels or is_assigned or ledger.entries[name]) then
      state.names[scope][name] = state.names[scope][name] or is_assigned
    end
    if travels and is_assigned and not is_jobs then list[#list + 1], list[#list + 2] = name, list end
    if travels and (prototype.reads[name] or is_jobs and (prototype.fields[name] or IS_SCALAR[type(value)])) then
      list[#list + 1], list[#list + 2] = name, value
    end
  end
  if not list[1] then return nil, nil end
  if not state.numbers[scope] then state.numbers[scope], state.count = state.count, state.count + 1 end
  state.job_scope = state.job_scope or scope
  return state.numbers[scope], list
end

---Notes the globals that a job's function reads through an environment that falls back on _G.
---@param session table
---@param dump string
---@param environment table
function carried.note_fallbacks(session, dump, environment)
  local state = state_of(session)
  for name in next, prototypes.by_dump[dump].reads do
    local value = rawget(global_table, name)
    if scope_of(environment, name) == global_table and not standard.owns_global(name, value) then
      state.fallbacks = state.fallbacks or {}
      state.fallbacks[name] = state.fallbacks[name] or false
    end
  end
end

---What follows a job's values, one item for each call: functions that read the globals behind its environments, then
---the ledger's stamps, then nil.
---@param session table
---@return function|string|nil
function carried.end_job(session)
  local state, due = session.carried, {}
  if not state or state.is_ended then return nil end
  for name, is_sent in next, state.fallbacks or due do
    if not is_sent then state.fallbacks[name], due[#due + 1] = true, name end
  end
  local reader = due[1] and load("return { " .. table.concat(due, ", ") .. " }", "=(environment)")
  if reader then
    session.copies = session.copies or {}
    session.copies[reader] = true
    return setfenv(reader, global_table)
  end
  state.is_ended = true
  local scope = state.job_scope or global_table
  return state.names[scope] and session.settings.ledger:stamps(state.names[scope], scope)
end

return carried
