#include "lua/raise.h"

#include <lauxlib.h>
#include <stdio.h>

void raise_top(lua_State *L)
{
    lua_error(L);
    __builtin_unreachable();
}

void raise_error(lua_State *L, const holdall_error *error)
{
    if (error->status == HOLDALL_INVALID) luaL_error(L, "%s", error_detail(error));
    lua_pushstring(L, error->message);
    raise_top(L);
}

void raise_status(lua_State *L, holdall_status status, const char *format, ...)
{
    holdall_error error;
    va_list list;
    va_start(list, format);
    error_format(&error, status, format, list);
    va_end(list);
    raise_error(L, &error);
}

void raise_no_memory(lua_State *L)
{
    holdall_error error;
    error_no_memory(&error);
    raise_error(L, &error);
}

void raise_argument(lua_State *L, int argument, const char *format, ...)
{
    char text[256];
    va_list list;
    va_start(list, format);
    (void)vsnprintf(text, sizeof text, format, list);
    va_end(list);
    luaL_argerror(L, argument, text);
    __builtin_unreachable();
}
