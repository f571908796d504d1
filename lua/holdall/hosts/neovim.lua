-- Neovim: workers search 'runtimepath', and have a `vim` with the helpers that need no editor.
---@diagnostic disable: duplicate-set-field

local core = require "holdall.core"
local host = require "holdall.host"
local registry = require "holdall.codec.registry"
local stand_ins = require "holdall.hosts.stand_ins"

local neovim = {}

require "holdall.interpreted"()

local REASON = "belongs to the editor, and a worker has none; use it before sending, and send the result"

-- The fields of `vim` that a worker loads on first use, from Neovim's own files.
local MODULES = { F = "vim.F", fs = "vim.fs", glob = "vim.glob", inspect = "vim.inspect", iter = "vim.iter",
  re = "vim.re", text = "vim.text", version = "vim.version", lpeg = "lpeg", loop = "luv", uv = "luv" }
local MADE_HERE = { NIL = true, _empty_dict_mt = true, deprecate = true, empty_dict = true, is_thread = true }

-- Plugins ask `vim.fn.has` about these, and about the version, as they load.
local FEATURES = { "bsd", "linux", "mac", "macunix", "nvim", "unix", "win32", "win64", "wsl" }

---@class holdall.NeovimBrief: holdall.HostBrief
---@field shared string the module that defines `vim.split` and its like
---@field sources table<string, string> the module behind each field that a worker can have
---@field features table<string, integer>
---@field version table?

---What the editor and its workers have in common.
---@param vim table
local function adopt(vim)
  host.api, host.api_name = vim, "_G\0vim"
  registry.register("Neovim's vim.NIL", vim.NIL)
  registry.register("Neovim's vim.empty_dict", vim._empty_dict_mt)
end

-- The editor

local template, c_template, folders = "", "", {}

---Templates of the folders that have a top-level name, which spares a look into every plugin for each module.
---@type table<string, string>
local narrowed = {}

---@param vim table
---@return boolean whether they have changed
local function read_folders(vim)
  folders = vim.api.nvim__get_runtime({ "lua/" }, true, { is_lua = true })
  local lua, c, before = {}, {}, template
  for i, folder in ipairs(folders) do
    lua[i], c[i] = folder .. "?.lua;" .. folder .. "?/init.lua;", folder .. "?.so;"
  end
  template, c_template = table.concat(lua), table.concat(c)
  if template ~= before then narrowed = {} end
  return template ~= before
end

local last_runtimepath

---No event tells of every change to the option, and a callback of the event loop may not read it.
---@param vim table
---@return boolean
local function has_new_folders(vim)
  local runtimepath = not vim.is_thread() and not vim.in_fast_event() and vim.o.runtimepath
  if runtimepath and runtimepath == last_runtimepath then return false end
  last_runtimepath = runtimepath
  return read_folders(vim)
end

---@param vim table
local function follow_runtimepath(vim)
  if has_new_folders(vim) then host.on_change() end
end

---@param module string
---@return string?
local function file_of(module)
  local top = module:match "^[^./]*"
  if not narrowed[top] then
    local parts = {}
    for _, folder in ipairs(folders) do
      local has_top = package.searchpath(top, folder .. "?;" .. folder .. "?.lua")
      parts[#parts + 1] = has_top and folder .. "?.lua;" .. folder .. "?/init.lua" or nil
    end
    narrowed[top] = table.concat(parts, ";")
  end
  return (package.searchpath(module, narrowed[top]))
end

---@param value any
---@return boolean
local function is_shared(value)
  if type(value) == "table" then value = select(2, next(value)) end
  return type(value) == "function" and debug.getinfo(value, "S").source:find "vim/[_%l/]*shared[.lua]*$" ~= nil
end

---The names of the editor's functions and tables, which no job may hold.
---@type table<any, string>
local editors = setmetatable({}, { __mode = "k" })

---@param value any
---@param name string
local function note_as_editors(value, name)
  if type(value) == "function" or (type(value) == "table" and (getmetatable(value) or name == "vim.api")) then
    editors[value] = name
  end
end

local features, version = {}, nil

---The editor may not be asked from a callback of its event loop, or from a thread.
---@param vim table
local function learn_features(vim)
  if version or vim.is_thread() or vim.in_fast_event() then return end
  version = stand_ins.sketch(vim.fn.api_info().version).constants
  for _, feature in ipairs(FEATURES) do features[feature] = vim.fn.has(feature) end
end

---@param vim table
---@return holdall.NeovimBrief
local function new_brief(vim)
  local shared, rest, sources = package.loaded["vim._core.shared"] and "vim._core.shared" or "vim.shared", {}, {}
  for key in next, vim._submodules do rest[key] = setmetatable({}, {}) end
  for key, value in next, vim do rest[key] = value end
  for key, value in next, rest do
    local is_module = MODULES[key] and type(value) == "table"
    sources[key] = is_module and MODULES[key] or is_shared(value) and shared or nil
    if sources[key] or MADE_HERE[key] or tostring(key):find "^uri_" then rest[key] = nil end
    note_as_editors(rest[key], "vim." .. tostring(key))
  end
  for key, fn in next, vim.api do note_as_editors(fn, "vim.api." .. key) end
  local api = stand_ins.sketch(rest)
  for _, key in ipairs { "fn", "cmd" } do api.tables[key] = api.tables[key] and stand_ins.blank "functions" end
  learn_features(vim)
  return { host = "neovim", api = api, shared = shared, sources = sources, features = features, version = version }
end

---@param vim table
function neovim.adapt(vim)
  adopt(vim)
  learn_features(vim)
  function host.brief() return new_brief(vim) end
  function host.provides(module)
    return module:find "^vim%f[.%z]" ~= nil or (not package.preload[module] and host.file_of(module) ~= nil)
  end
  function host.file_of(module)
    follow_runtimepath(vim)
    return not package.preload[module] and file_of(module) or nil
  end
  function host.search_paths()
    follow_runtimepath(vim)
    return template, c_template
  end
  function host.describe(session, object)
    if not (editors[object] and session.settings and session.settings.ledger) then return nil end
    return core.tags.blocker, "the editor's " .. editors[object], "use it before sending, and send the result"
  end
  host.watch(function() return has_new_folders(vim) end)
end

-- A worker

---@param text string
---@return function
local function saying(text)
  return function() return text end
end

---@param vim table
---@param brief holdall.NeovimBrief
local function answer_about_features(vim, brief)
  local own = brief.version
  if not own then return end
  local refuse = vim.fn.has
  rawset(vim.fn, "has", function(feature)
    local major, minor, patch = tostring(feature):match "^nvim%-(%d+)%.?(%d*)%.?(%d*)$"
    if not major then return brief.features[feature] or refuse() end
    local wanted = 1e8 * major + 1e4 * (tonumber(minor) or 0) + (tonumber(patch) or 0)
    return 1e8 * own.major + 1e4 * own.minor + own.patch >= wanted and 1 or 0
  end)
  local function copy_version() return vim.deepcopy(own) end
  local info = stand_ins.build(stand_ins.blank "unknown", "vim.fn.api_info()", REASON)
  rawset(vim.fn, "api_info", function() return rawset(info, "version", copy_version()) end) -- for vim.version
  if not brief.sources.version then vim.version = copy_version end
end

---@param brief holdall.NeovimBrief
function neovim.enter(brief)
  local vim = stand_ins.build(brief.api, "vim", REASON)
  vim.NIL, vim._empty_dict_mt = newproxy(true), { __tostring = saying "vim.empty_dict()" }
  getmetatable(vim.NIL).__tostring = saying "vim.NIL"
  function vim.empty_dict() return setmetatable({}, vim._empty_dict_mt) end
  function vim.is_thread() return true end
  function vim.deprecate() end
  answer_about_features(vim, brief)

  local function load_field(_, key)
    if type(key) == "string" and key:find "^uri_" then return require("vim.uri")[key] end
    local source = brief.sources[key]
    if not source then return nil end
    if source == brief.shared then
      if not package.loaded[source] then require(source) end -- it reads `vim` as it loads
    elseif source:find "^vim%." or package.searchpath(source, package.cpath) then
      vim[key] = require(source)
    else
      vim[key] = stand_ins.build(stand_ins.blank "functions", "vim." .. key, REASON)
    end
    return rawget(vim, key)
  end
  rawset(_G, "vim", setmetatable(vim, { __index = load_field }))
  function package.preload.vim() return vim end -- the editor's own threads have it as a module
  adopt(vim)
end

return neovim
