#include "lua/state/holders.h"

#include "lua/bindings.h"

static char registry_key;

void holders_push(lua_State *L)
{
    lua_pushlightuserdata(L, &registry_key);
    lua_rawget(L, LUA_REGISTRYINDEX);
    if (!lua_isnil(L, -1)) return;
    lua_pop(L, 1);
    binding_push_weak_table(L, "k");
    lua_pushlightuserdata(L, &registry_key);
    lua_pushvalue(L, -2);
    lua_rawset(L, LUA_REGISTRYINDEX);
}

void holders_add(lua_State *L)
{
    holders_push(L);
    lua_pushvalue(L, -2);
    lua_pushboolean(L, 1);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

/* The collector would clear the key too, but a cycle later: the list would grow with the garbage, and so delay the
 * cycles that clear it. */
void holders_remove(lua_State *L, int index)
{
    int top = lua_gettop(L);
    if (index < 0) index += top + 1;
    holders_push(L);
    lua_pushvalue(L, index);
    lua_rawget(L, -2);
    if (!lua_isnil(L, -1)) {
        lua_pushvalue(L, index);
        lua_pushnil(L);
        lua_rawset(L, top + 1);
    }
    lua_settop(L, top);
}
