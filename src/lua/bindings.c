#include "lua/bindings.h"

#include <string.h>

void *binding_push_userdata(lua_State *L, size_t size, const userdata_type *type)
{
    void *object = memset(lua_newuserdata(L, size), 0, size);
    luaL_getmetatable(L, type->name);
    if (lua_isnil(L, -1)) {
        lua_newtable(L);
        lua_replace(L, -2);
        if (type->finalizer) luaL_setfuncs(L, (luaL_Reg[]){{"__gc", type->finalizer}, {NULL, NULL}}, 0);
        lua_newtable(L);
        for (int i = 0; i < 3 && type->methods[i]; i++)
            luaL_setfuncs(L, type->methods[i], 0);
        lua_setfield(L, -2, "__index");
        lua_pushvalue(L, -1); /* listed last, so that a lack of memory leaves no half of it */
        lua_setfield(L, LUA_REGISTRYINDEX, type->name);
    }
    lua_setmetatable(L, -2);
    return object;
}

typedef void (*disposer)(void *scratch);

/* The pointer to the disposer is stored after the caller's bytes. */
static int collect_scratch(lua_State *L)
{
    char *scratch = luaL_checkudata(L, 1, "holdall.scratch");
    disposer dispose;
    memcpy((void *)&dispose, scratch + lua_objlen(L, 1) - sizeof dispose, sizeof dispose);
    dispose(scratch);
    return 0;
}

void *binding_push_scratch(lua_State *L, size_t size, disposer dispose)
{
    static const userdata_type type = {"holdall.scratch", .finalizer = collect_scratch};
    char *scratch = binding_push_userdata(L, size + sizeof dispose, &type);
    memcpy(scratch + size, (const void *)&dispose, sizeof dispose);
    return scratch;
}

void binding_push_weak_table(lua_State *L, const char *mode)
{
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushstring(L, mode);
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
}

void binding_require(lua_State *L, const char *module)
{
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    lua_getfield(L, -1, "holdall.lazy");
    lua_remove(L, -2);
    lua_pushstring(L, module);
    lua_call(L, 1, 1);
}

void binding_append(lua_State *L, int *length, lua_Number number)
{
    lua_pushnumber(L, number);
    lua_rawseti(L, -2, ++*length);
}

void binding_push_list(lua_State *L, const uint32_t *numbers, size_t count)
{
    lua_createtable(L, (int)count, 0);
    for (int length = 0; (size_t)length < count;)
        binding_append(L, &length, numbers[length]);
}

void binding_set_number(lua_State *L, const char *name, uint64_t number)
{
    lua_pushnumber(L, (lua_Number)number);
    lua_setfield(L, -2, name);
}

void binding_set_boolean(lua_State *L, const char *name, int value)
{
    lua_pushboolean(L, value);
    lua_setfield(L, -2, name);
}
