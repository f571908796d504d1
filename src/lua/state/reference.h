/* References in the registry that outlast a failed allocation. Those of luaL_ref do not: when LuaJIT has grown a
 * table's array part and then finds no memory for its hash part, the small integer keys in the old one read as nil. */
#pragma once

#include <lua.h>

enum {
    REFERENCE_FIRST_KEY = -0x686f6c64 /* negative, so that it never moves to the array part; later ones are lower */
};

/* Pops a value, keeps it for the life of the state, and returns its key for lua_rawgeti, which is never 0. May raise
 * for lack of memory. */
int reference_new(lua_State *L);
