-- Keeps the JIT compiler away from a module that handles users' objects: a trace would keep those it saw alive.
-- And away from loops over `next` that a finalizer may reach: there, the LuaJIT of Debian 12 re-enters a compiled one
-- for ever if it meets a key or value of another type than it was compiled for.

local getinfo, jit_off, pcall = debug.getinfo, require("jit").off, pcall

---Call it from a module's main chunk. Inside a finalizer LuaJIT refuses, and the module then works as it is.
---@param only? function instead of the whole module
return function(only) pcall(jit_off, only or getinfo(2, "f").func, true) end
