#include "lua/file/file_binding.h"

#include "lua/raise.h"

void *file_object_push(lua_State *L, size_t size, const userdata_type *type)
{
    int arguments = lua_gettop(L);
    void *object = binding_push_userdata(L, size, type);
    lua_createtable(L, arguments, 0);
    for (int i = 1; i <= arguments; i++) {
        lua_pushvalue(L, i);
        lua_rawseti(L, -2, i);
    }
    lua_setfenv(L, -2);
    return object;
}

/* The core holds memory here, so an error waits on the stack until the core has returned. */
static bool call_progress(const progress *work)
{
    lua_State *L = work->context;
    lua_getfenv(L, 1);
    lua_rawgeti(L, -1, 1);
    lua_remove(L, -2);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        return true;
    }
    lua_pushnumber(L, (lua_Number)work->done);
    lua_pushnumber(L, (lua_Number)work->total);
    return lua_pcall(L, 2, 0, 0) == LUA_OK;
}

void file_object_listen(lua_State *L, progress *work)
{
    work->listener = call_progress;
    work->context = L;
}

void file_object_check_status(lua_State *L, holdall_status status, const holdall_error *error)
{
    if (status == HOLDALL_CANCELLED) raise_top(L);
    if (status != HOLDALL_OK) raise_error(L, error);
}

uint64_t file_check_size(lua_State *L, int index)
{
    lua_Number size = luaL_checknumber(L, index);
    if (size >= 0x1p64) return UINT64_MAX;
    luaL_argcheck(L, size >= 0, index, "a number of bytes expected");
    return (uint64_t)size;
}
