-- The globals and modules that every LuaJIT has, of which an audit has nothing to say.

local standard = {}

for name in ([[_G _VERSION assert collectgarbage dofile error gcinfo getfenv getmetatable ipairs load loadfile
  loadstring module newproxy next pairs pcall print rawequal rawget rawlen rawset require select setfenv setmetatable
  tonumber tostring type unpack xpcall bit coroutine debug ffi io jit math os package string table]]):gmatch "%S+" do
  standard[name] = true
end

return standard
