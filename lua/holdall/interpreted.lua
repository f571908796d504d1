-- Keeps the JIT compiler away from a module that handles users' objects: a trace would keep those it saw alive.

local getinfo, jit_off, pcall = debug.getinfo, require("jit").off, pcall

---Call it from a module's main chunk. Inside a finalizer LuaJIT refuses, and the module then works as it is.
return function() pcall(jit_off, getinfo(2, "f").func, true) end
