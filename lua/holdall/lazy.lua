-- `require` for holdall's own modules. They get globals of their own, the standard ones as they were when holdall
-- loaded, so a script may use `next` or `debug` for its own ends. And a module that failed to load is tried again,
-- which Lua refuses for good: a moment without memory must not cost the program a part of the library.
-- A module that is loaded by Lua's own `require` takes those globals from this function, with getfenv.

local loaded, plain_require = require("package").loaded, require
local getinfo = loaded.debug.getinfo

local LIBRARIES = "_G coroutine debug io jit math os package string table"
local FUNCTIONS = [[assert collectgarbage error getfenv getmetatable ipairs next pairs pcall rawequal rawget rawset
  newproxy select setfenv setmetatable tonumber tostring type unpack xpcall]]

---@param value any
---@return boolean
local function is_builtin(value) return ("%s"):format(value):find "^function: builtin#" ~= nil end

local own_globals = { load = is_builtin(load) and load or loadstring, loadfile = loadfile, print = print }
for name in LIBRARIES:gmatch "%S+" do own_globals[name] = loaded[name] end
for name in FUNCTIONS:gmatch "%S+" do own_globals[name] = _G[name] end
loaded.debug.setfenv(getinfo(1, "f").func, own_globals)

---@param name string
---@return function?
local function find_loader(name)
  for _, search in ipairs(package.loaders) do
    local loader = search(name)
    if type(loader) == "function" then return loader end
  end
end

---@param name string
---@return any
function own_globals.require(name)
  if name:sub(1, 8) ~= "holdall." or loaded[name] then return plain_require(name) end
  local loader = find_loader(name)
  if not loader then return plain_require(name) end
  if getinfo(loader, "S").what == "main" then setfenv(loader, own_globals) end
  local module = loader(name)
  loaded[name] = loaded[name] or module -- a finalizer may have loaded it meanwhile
  return loaded[name]
end

return own_globals.require
