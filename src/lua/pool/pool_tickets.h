/* What a census needs to know of a pool. */
#ifndef HOLDALL_LUA_POOL_POOL_TICKETS_H
#define HOLDALL_LUA_POOL_POOL_TICKETS_H

#include <lua.h>

#include "holdall.h"

/* Lends the message that a finished future holds one reference to. Returns null for any other value, or a
 * job that has not ended. Never raises. */
holdall_message *future_object_result(lua_State *L, int index);

#endif
