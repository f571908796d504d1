-- Tells whose code a function in a module is: the module's, another module's, or the script's, which patched it in.
-- A receiver that requires the module has the first kind for sure, and never the last.

local standard = require "holdall.standard"

local origins = {}

local getinfo, next, package, type = debug.getinfo, next, package, type
local loaded, searchpath = package.loaded, package.searchpath

require "holdall.interpreted"()

---By module: the chunk name that `require` gives its file, or false where the search path has none.
---@type table<string, string|false>
local files = {}

---@param module string
---@return string|false
local function file_of(module)
  if files[module] == nil then
    local path = type(package.path) == "string" and searchpath(module, package.path)
    files[module] = path and "@" .. path or false
  end
  return files[module]
end

---A package's init.lua may load the files beside it without `require`.
---@param module string
---@param source string
---@return boolean
local function comes_from(module, source)
  local file = file_of(module)
  local folder = file and file:match "^(.*/)init%.lua$"
  return source == file or (folder and source:sub(1, #folder) == folder) or false
end

---For a module without a file, such as one that is preloaded or written in C: where most of its functions come from.
---@param module any
---@return string?
local function main_source(module)
  if type(module) ~= "table" then return type(module) == "function" and getinfo(module, "S").source or nil end
  local counts, main = {}, nil
  for _, value in next, module do
    if type(value) == "function" then
      local source = getinfo(value, "S").source
      counts[source] = (counts[source] or 0) + 1
      if not main or counts[source] > counts[main] or (counts[source] == counts[main] and source < main) then
        main = source
      end
    end
  end
  return main
end

---@param module string
---@param source string
---@return boolean
local function is_home(module, source)
  if standard.is_library[module] then return false end
  if file_of(module) then return comes_from(module, source) end
  local loader = package.preload[module]
  if type(loader) == "function" and getinfo(loader, "S").source == source then return true end
  return (main_source(loaded[module]) or source) == source
end

---A test of whether a function is Lua code of the module's own file, for asking about many.
---@param module string
---@return fun(fn: function): boolean
function origins.home_test(module)
  local by_source = {}
  return function(fn)
    local info = getinfo(fn, "S")
    if info.linedefined == -1 then return false end
    if by_source[info.source] == nil then by_source[info.source] = is_home(module, info.source) end
    return by_source[info.source]
  end
end

---@alias holdall.Origin
---| "home" the module's own file
---| "package" another module under the same top-level name
---| "foreign" some other module, or C
---| "script"

---@param fn function
---@param module string the module in which it was found
---@return holdall.Origin
function origins.of(fn, module)
  local source = getinfo(fn, "S").source
  if standard.is_native(fn) then return not file_of(module) and is_home(module, source) and "home" or "foreign" end
  if is_home(module, source) then return "home" end
  local origin, top_level = "script", module:match "^[^.]*"
  for other in next, loaded do
    if type(other) == "string" and not standard.is_library[other] and comes_from(other, source) then
      if other:match "^[^.]*" == top_level then return "package" end
      origin = "foreign"
    end
  end
  return origin
end

---Forgets the files of modules that are no longer loaded, and looks again for those that had none.
function origins.refresh()
  for module, file in next, files do
    if not file or loaded[module] == nil then files[module] = nil end
  end
end

return origins
