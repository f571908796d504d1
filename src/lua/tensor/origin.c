#include "lua/tensor/origin.h"

#include <lauxlib.h>
#include <string.h>

#include "core/tensor/storage_registry.h"

#define OWN_SOURCE "holdall.source" /* such as "@/usr/share/lua/5.1/holdall" */

enum {
    DEEPEST_LEVEL = 32
};

void origin_open(lua_State *L)
{
    int top = lua_gettop(L);
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    if (lua_istable(L, -1)) lua_getfield(L, -1, "package");
    if (lua_istable(L, -1)) {
        lua_getfield(L, -1, "searchpath");
        lua_pushliteral(L, "holdall");
        lua_getfield(L, -3, "path");
        if (lua_isfunction(L, -3) && lua_isstring(L, -1)) lua_call(L, 2, 1);
    }
    const char *path = lua_tostring(L, -1), *extension = path ? strrchr(path, '.') : NULL;
    lua_pushliteral(L, "@");
    lua_pushlstring(L, extension ? path : "", extension ? (size_t)(extension - path) : 0);
    lua_concat(L, 2);
    lua_setfield(L, LUA_REGISTRYINDEX, OWN_SOURCE);
    lua_settop(L, top);
}

bool origin_is_holdall(lua_State *L, const char *source)
{
    size_t length;
    lua_getfield(L, LUA_REGISTRYINDEX, OWN_SOURCE);
    const char *own = lua_tolstring(L, -1, &length);
    lua_pop(L, 1);
    return length > 1 && strncmp(source, own, length) == 0 &&
           (source[length] == '/' || strcmp(source + length, ".lua") == 0);
}

static bool find_users_frame(lua_State *L, lua_Debug *frame)
{
    for (int level = 0; level < DEEPEST_LEVEL && lua_getstack(L, level, frame); level++)
        if (lua_getinfo(L, "Sl", frame) && frame->currentline > 0 && !origin_is_holdall(L, frame->source)) return true;
    return false;
}

void origin_note(lua_State *L, holdall_tensor *const *tensors, size_t count)
{
    if (count == 1 && storage_has_source(holdall_tensor_storage(*tensors))) return;
    lua_Debug frame;
    bool found = find_users_frame(L, &frame);
    for (size_t i = 0; i < count; i++)
        storage_set_source(holdall_tensor_storage(tensors[i]), found ? frame.short_src : "",
                           found ? frame.currentline : 0);
}
