/* What holdall.terminal asks of the system. */
#ifndef HOLDALL_LUA_TERMINAL_BINDING_H
#define HOLDALL_LUA_TERMINAL_BINDING_H

#include <lua.h>

/* Adds its function to the table at the top of the stack. */
void terminal_binding_open(lua_State *L);

#endif
