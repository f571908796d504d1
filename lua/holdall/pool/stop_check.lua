-- The C function behind `holdall.is_stopped`. A compiled loop makes an FFI call each time round and stays compiled; it
-- would read a flag only once, and could not call a function of the Lua API.

return require("ffi").cast("int (*)(void)", require("holdall.core").pool.stop_check())
