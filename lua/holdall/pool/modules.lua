-- Lets workers find every Lua module that their owner has loaded. The owner posts a notice to its pools whenever it
-- has loaded more: its search paths, a loader for each module that those do not lead to, and a brief on its host.

local core = require "holdall.core"
local describe = require "holdall.codec.describe"
local host = require "holdall.host"
local hosts = require "holdall.hosts"
local naming = require "holdall.names.naming"
local standard = require "holdall.standard"

local modules = {}

local loaded, package, pcall = package.loaded, package, pcall

require "holdall.interpreted"()

local LOADER_OPTIONS = { globals = "receiver", max_bytes = 16 * 2 ^ 20 }
local COPY_OPTIONS = { globals = "receiver", max_bytes = 2 ^ 20 }

-- The owner

---Whether each has its workers on other machines.
---@type table<holdall.Pool, boolean>
local pools = setmetatable({}, { __mode = "k" })

---Encoded loaders by module: those that a searcher gave, and for modules that none finds, those that return a copy.
---@type table<string, string?>, table<string, string?>
local loaders, copies = {}, {}

---In a worker, reads what its owner has posted.
---@type (fun(): table?)?
local read_notice

---@type string? an encoded holdall.HostBrief
local brief

local is_examined = {}
local pack = core.packer(nil, {})

---@param name string
---@return boolean
local function is_on_path(name)
  return (package.searchpath(name, package.path) or package.searchpath(name, package.cpath)) ~= nil
end

---What `require` would run for a module, unless the first searcher that finds it is one that workers have too.
---@param name string
---@return function?
local function hosts_loader(name)
  local loader, natives = package.preload[name], 0
  for _, search in ipairs(package.loaders) do
    if type(loader) == "function" then break end
    if type(search) == "function" and standard.is_native(search) and debug.getfenv(search) == package then
      natives = natives + 1 -- the first is for package.preload
      if natives > 1 and is_on_path(name) then return nil end
    else
      loader = select(2, pcall(search, name))
    end
  end
  return type(loader) == "function" and loader or nil
end

---A loader may hold the module itself, which must not go by the name that is being loaded.
---@param name string
---@param loader function
---@param options table
---@return string?
local function encode(name, loader, options)
  local was_copied = naming.copied[name]
  naming.copied[name] = true
  local is_sendable, encoded = pcall(core.encode, loader, options)
  naming.copied[name] = was_copied
  return is_sendable and encoded or nil
end

---@param name string
local function examine(name)
  if host.provides(name) then return end
  local loader, module = hosts_loader(name), loaded[name]
  if loader then
    loaders[name] = not standard.is_native(loader) and encode(name, loader, LOADER_OPTIONS) or nil
  elseif not is_on_path(name) and (type(module) == "table" or type(module) == "function") then
    copies[name] = encode(name, function() return module end, COPY_OPTIONS)
  end
end

---The host's path and `package.path`, and holdall's own folder if a searcher found it somewhere else.
---@return string
function modules.path()
  local folder = debug.getinfo(1, "S").source:match "^@(.*)holdall/pool/modules%.lua$"
  local path = host.search_paths() .. package.path
  if not folder or package.searchpath("holdall.pool.worker", path) then return path end
  return path .. ";" .. folder .. "?.lua"
end

---@return string
function modules.cpath() return select(2, host.search_paths()) .. package.cpath end

---Encoded loaders by module, for those whose Lua files another machine may lack.
---@type table<string, string|false>
local files = {}

---@return table<string, string> copies with those loaders among them
local function copies_and_files()
  local merged = {}
  for name in next, is_examined do
    if files[name] == nil then
      local file = not host.provides(name) and package.searchpath(name, modules.path())
      local chunk = file and loadfile(file)
      files[name] = chunk and encode(name, setfenv(chunk, _G), LOADER_OPTIONS) or false
    end
    merged[name] = files[name] or nil
  end
  for name, encoded in next, copies do merged[name] = encoded end
  return merged
end

---@param is_due boolean? even if no module is new
local function post(is_due)
  local names = {}
  for name in next, next(pools) and loaded or names do
    local is_new = type(name) == "string" and not is_examined[name]
    if is_new and not standard.is_library[name] and not name:find "^holdall%f[.%z]" then
      is_examined[name], names[#names + 1] = true, name
    end
  end
  for _, name in ipairs(names) do examine(name) end
  if not (is_due or names[1]) then return end
  local inherited = read_notice and read_notice()
  if inherited then
    for name, encoded in next, inherited[3] do loaders[name] = encoded end
    for name, encoded in next, inherited[4] do copies[name] = encoded end
  end
  for pool, is_remote in next, pools do
    local last_resorts = is_remote and copies_and_files() or copies
    local notice = pack(nil, modules.path(), modules.cpath(), loaders, last_resorts, brief, host.news())
    core.pool.post(pool, notice)
    notice:release()
  end
end

---@param pool holdall.Pool
---@param is_remote boolean
function modules.serve(pool, is_remote)
  local facts = host.brief()
  pools[pool], describe.on_refresh, brief = is_remote, post, facts and core.encode(facts)
  function host.on_change() post(true) end ---@diagnostic disable-line: duplicate-set-field
  post(true)
end

-- A worker

---@param encoded string?
---@return function?
local function decode(encoded) return encoded and core.decode(encoded, { trusted = true }) end

---Adds two searchers: one for the owner's loaders before those for files, and one for its copies after them.
---Then sets up what the worker can have of the owner's host.
---@param read fun(): table?
function modules.follow(read)
  read_notice = read
  local owners, notice = { package.path, package.cpath }, nil
  table.insert(package.loaders, 2, function(name)
    notice = not name:find "^holdall%f[.%z]" and read() or nil
    if not notice then return nil end
    host.on_news(notice[6])
    for i, key in ipairs { "path", "cpath" } do
      if notice[i] ~= owners[i] then
        package[key], owners[i] = (package[key] == owners[i] and "" or package[key] .. ";") .. notice[i], notice[i]
      end
    end
    return decode(notice[3][name])
  end)
  table.insert(package.loaders, function(name) return decode(notice and notice[4][name]) end)
  local first = read()
  if first and first[5] then hosts.enter(first[5]) end
end

return modules
