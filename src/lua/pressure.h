/* Makes storage bytes, which the collector cannot see, count towards its next cycle. */
#ifndef HOLDALL_LUA_PRESSURE_H
#define HOLDALL_LUA_PRESSURE_H

#include <lua.h>

/* Lets the collector do the work that `bytes` of Lua's own would have caused, unless it is stopped. Call it before
 * allocating. Finalizers may run, and raise. */
void pressure_add(lua_State *L, size_t bytes);

#endif
