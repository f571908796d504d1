-- LuaJIT's standard library: what every receiver has, and under which names.

local errors = require "holdall.errors"

local standard = {}

local getinfo, loaded, rawequal, rawget, type = debug.getinfo, package.loaded, rawequal, rawget, type

-- Spelled out, so that an alias which a program adds (`table.unpack = unpack`) is never taken for the original.
local LIBRARIES = {
  { "_G", [[assert collectgarbage dofile error gcinfo getfenv getmetatable ipairs load loadfile loadstring module
    newproxy next pairs pcall print rawequal rawget rawlen rawset require select setfenv setmetatable tonumber tostring
    type unpack xpcall]] },
  { "bit", "arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex" },
  { "coroutine", "create isyieldable resume running status wrap yield" },
  { "debug", [[debug getfenv gethook getinfo getlocal getmetatable getregistry getupvalue setfenv sethook setlocal
    setmetatable setupvalue traceback upvalueid upvaluejoin]] },
  { "io", "close flush input lines open output popen read stderr stdin stdout tmpfile type write" },
  { "jit", "attach flush off on security status" },
  { "math", [[abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp ldexp log log10 max min modf pow rad
    random randomseed sin sinh sqrt tan tanh]] },
  { "os", "clock date difftime execute exit getenv remove rename setlocale time tmpname" },
  { "package", "loadlib searchpath seeall" },
  { "string", "byte char dump find format gmatch gsub len lower match rep reverse sub upper" },
  { "table", "concat foreach foreachi getn insert maxn move remove sort" },
}

---Some builtins are bytecode, but they alone have no line.
---@param fn function
---@return boolean
function standard.is_native(fn) return getinfo(fn, "S").linedefined == -1 end

local dump = string.dump

---`string.dump`, which has an error of its own for a lack of memory.
---@param fn function written in Lua
---@param strip boolean?
---@return string
function standard.dump(fn, strip)
  local dumped, bytes = pcall(dump, fn, strip)
  if bytes == "unable to dump given function" then errors.raise("too_large", "not enough memory") end
  return dumped and bytes or error(bytes, 0)
end

---From each builtin, as it was when holdall loaded, to its library's name and the keys from there.
---@type table<any, string[]>
standard.builtins = {}

---The other way round, by a path as holdall.names.index has them.
---@type table<string, any>
standard.by_path = {}

---@type table<string, boolean>
standard.is_library = {}

for _, library in ipairs(LIBRARIES) do
  local name, module = library[1], loaded[library[1]]
  standard.is_library[name] = true
  for key in library[2]:gmatch "%S+" do
    local value = type(module) == "table" and rawget(module, key)
    -- A wrapped `require` is still the standard one.
    if type(value) == "userdata" or (type(value) == "function" and (key == "require" or standard.is_native(value))) then
      standard.builtins[value], standard.by_path[name .. "\0" .. key] = standard.builtins[value] or { name, key }, value
    end
  end
end

standard.builtins[_G] = { "_G" }
standard.builtins[loaded], standard.builtins[package.preload] = { "package", "loaded" }, { "package", "preload" }

---The name of a module that no `require` finds, for builtins that no library exports.
standard.HIDDEN = "(builtin)"

require "holdall.core"
local _, tensor_methods = debug.getupvalue(debug.getregistry()["holdall.tensor"].__index, 1)

---@type table<string, any>
standard.hidden = {
  file = debug.getregistry()["FILE*"],
  string = debug.getmetatable "",
  ipairs = ipairs {},
  tensor = tensor_methods,
}

for name, value in pairs(standard.hidden) do
  standard.builtins[value] = { standard.HIDDEN, name }
  for key, method in pairs(type(value) == "table" and value or {}) do
    if type(method) == "function" and standard.is_native(method) then
      standard.builtins[method] = standard.builtins[method] or { standard.HIDDEN, name, key }
    end
  end
end

-- The globals of holdall's own functions, of which some travel as the metamethods of its results.
standard.hidden.globals = getfenv(require "holdall.lazy")
standard.builtins[standard.hidden.globals] = { standard.HIDDEN, "globals" }

---Whether a global is the standard library's, and not a program's own under the same name.
---@param name string
---@param value any
---@return boolean
function standard.owns_global(name, value)
  local builtin = standard.builtins[value]
  if builtin then return builtin[1] == "_G" and builtin[#builtin] == name end
  return name == "_VERSION" or (standard.is_library[name] == true and rawequal(loaded[name], value))
end

return standard
