-- LÖVE: worker threads open `love` as a love.thread does, and find the game's files.
---@diagnostic disable: duplicate-set-field

local core = require "holdall.core"
local host = require "holdall.host"
local love_globals = require "holdall.hosts.love_globals"
local love_objects = require "holdall.hosts.love_objects"
local stand_ins = require "holdall.hosts.stand_ins"

local adapter = {}

require "holdall.interpreted"()

local MAIN_THREADS = { graphics = true, joystick = true, keyboard = true, mouse = true, touch = true, window = true }
local OPENED_AT_ONCE = { data = true, filesystem = true, image = true, math = true, thread = true, timer = true }

-- love.filesystem brings the searcher for the game's files, among which holdall's own may be.
local PRELUDE = [[
  package.preload.love = require "holdall.core".c_function(%q)
  require "love" require "love.filesystem"]]

---@class holdall.LoveBrief: holdall.HostBrief
---@field modules table<string, true> those that the game has
---@field require_path string

---@param module string
---@return boolean
local function is_loves(module) return module:find "^love%f[.%z]" ~= nil and package.preload[module] ~= nil end

---@param love table
---@return holdall.LoveBrief
local function new_brief(love)
  require "love.thread" -- here, as LÖVE's modules must not be made by two threads at once
  local api, modules = {}, {}
  for key, value in next, love do
    if type(value) == "table" and is_loves("love." .. tostring(key)) then api[key], modules[key] = value, true end
  end
  local require_path = require("love.filesystem").getRequirePath()
  return { host = "love", api = stand_ins.sketch(api), modules = modules, require_path = require_path }
end

---The first of the game's files for a module that passes a test.
---@param module string
---@param require_path string
---@param is_right fun(path: string): any
---@return string?
local function find_file(module, require_path, is_right)
  for template in require_path:gmatch "[^;]+" do
    local path = template:gsub("%?", { ["?"] = module:gsub("%.", "/") })
    if is_right(path) then return path end
  end
end

---@param love table
function adapter.adapt(love)
  local files = require "love.filesystem"
  love_objects.adapt()
  host.provides, host.news = is_loves, love_globals.encode
  host.watch(love_globals.have_changed)
  function host.brief() return new_brief(love) end
  function host.prelude() return PRELUDE:format(core.address_of(package.preload.love)) end
  function host.search_paths() -- for worker processes, which can read a folder
    local function in_source(template) return files.getSource() .. "/" .. template .. ";" end
    return files.getRequirePath():gsub("([^;]+);?", in_source), ""
  end
  function host.file_of(module)
    if package.preload[module] then return nil end
    return find_file(module, files.getRequirePath(), function(path) return files.getInfo(path, "file") end)
  end
  function host.is_code_of(module, source) -- `love` also holds the game's callbacks
    if is_loves(module) then return source:find '^=%[love "' ~= nil end
  end
end

---@param brief holdall.LoveBrief
function adapter.enter(brief)
  local is_thread = package.loaded.love ~= nil
  local love = package.loaded.love or {}
  local reason = is_thread and "works on LÖVE's main thread only; use it there, before or after the job"
    or "belongs to the game's process, and this worker is another; use threads, or call it before sending"
  for name in next, brief.modules do
    if MAIN_THREADS[name] or not is_thread then
      love[name] = stand_ins.build(brief.api.tables[name], "love." .. name, reason)
      package.loaded["love." .. name] = love[name]
    elseif OPENED_AT_ONCE[name] then
      require("love." .. name)
    end
  end
  setmetatable(love, { __index = function(_, name) return brief.modules[name] and require("love." .. name) end })
  package.loaded.love = love
  rawset(_G, "love", love)
  love_globals.follow()
  if is_thread then return end
  function host.is_code_of(module, source) -- the owner's loaders have the chunk names that LÖVE gave them
    return find_file(module, brief.require_path, function(path) return "@" .. path == source end) and true
  end
end

return adapter
