/* Decides whether the rest of this folder may be used. */
#pragma once

#include <lua.h>
#include <stdbool.h>

/* Compares all of layout.h with what the public API shows of the running VM, and reads no address that it has not first
 * confirmed. With HOLDALL_PORTABLE=1 it says no, and looks at nothing. For lack of memory it may raise, or say no. */
bool vm_is_known(lua_State *L);

/* The main thread of the state that `L` belongs to, or null if it is not where LuaJIT has always put it. */
lua_State *vm_main_thread(lua_State *L);
