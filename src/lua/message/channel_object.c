#include "lua/message/channel_object.h"

#include "lua/bindings.h"

#define OBJECTS CHANNEL_METATABLE ".objects" /* in the registry: by identity, and weak */

void channel_object_push(lua_State *L, channel *shown)
{
    lua_Number identity = (lua_Number)channel_identity(shown);
    lua_getfield(L, LUA_REGISTRYINDEX, OBJECTS);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        binding_push_weak_table(L, "v");
        lua_pushvalue(L, -1);
        lua_setfield(L, LUA_REGISTRYINDEX, OBJECTS);
    }
    lua_pushnumber(L, identity);
    lua_rawget(L, -2);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        codec_state *codec = codec_state_get(L);
        channel_object *object = lua_newuserdata(L, sizeof *object);
        *object = (channel_object){.codec = codec};
        luaL_setmetatable(L, CHANNEL_METATABLE);
        object->channel = channel_retain(shown);
        lua_pushnumber(L, identity);
        lua_pushvalue(L, -2);
        lua_rawset(L, -4);
    }
    lua_remove(L, -2);
}

channel *channel_object_test(lua_State *L, int index)
{
    const channel_object *object = luaL_testudata(L, index, CHANNEL_METATABLE);
    return object ? object->channel : NULL;
}
