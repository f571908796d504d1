#include "lua/state/reference.h"

int reference_new(lua_State *L)
{
    int key = REFERENCE_FIRST_KEY;
    for (lua_rawgeti(L, LUA_REGISTRYINDEX, key); !lua_isnil(L, -1); lua_rawgeti(L, LUA_REGISTRYINDEX, --key))
        lua_pop(L, 1);
    lua_pop(L, 1);
    lua_rawseti(L, LUA_REGISTRYINDEX, key);
    return key;
}
