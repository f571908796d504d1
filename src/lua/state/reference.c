#include "lua/state/reference.h"

enum {
    FIRST_KEY = -0x686f6c64 /* negative, so that it never moves to the array part */
};

int reference_new(lua_State *L)
{
    int key = FIRST_KEY;
    for (lua_rawgeti(L, LUA_REGISTRYINDEX, key); !lua_isnil(L, -1); lua_rawgeti(L, LUA_REGISTRYINDEX, --key))
        lua_pop(L, 1);
    lua_pop(L, 1);
    lua_rawseti(L, LUA_REGISTRYINDEX, key);
    return key;
}
