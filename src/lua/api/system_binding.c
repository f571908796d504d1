/* What holdall's Lua modules ask of the system. */
#include <lauxlib.h>
#include <string.h>

#include "core/os/clock.h"
#include "core/os/file.h"
#include "core/os/process.h"
#include "core/os/processors.h"
#include "lua/bindings.h"

static int now(lua_State *L)
{
    lua_pushnumber(L, clock_now());
    return 1;
}

static int processors(lua_State *L)
{
    lua_pushinteger(L, processors_count());
    return 1;
}

/* terminal_width(descriptor) -> its columns, or nil if it is no terminal */
static int terminal_width(lua_State *L)
{
    int width = process_terminal_width(luaL_checkint(L, 1));
    width ? lua_pushinteger(L, width) : lua_pushnil(L);
    return 1;
}

/* library_path() -> the file that this code was loaded from */
static int library_path(lua_State *L)
{
    static const char inside = 0;
    lua_pushstring(L, process_library_path(&inside));
    return 1;
}

/* real_path(path) -> the absolute path without links, or else the path */
static int real_path(lua_State *L)
{
    char real[FILE_PATH_SIZE];
    const char *path = luaL_checkstring(L, 1);
    lua_pushstring(L, file_real_path(path, real) ? real : path);
    return 1;
}

/* address_of(c_function) -> a string, from which c_function(address) makes it on any thread, without its upvalues */
static int address_of(lua_State *L)
{
    lua_CFunction function = lua_tocfunction(L, 1);
    luaL_argcheck(L, function, 1, "C function expected");
    lua_pushlstring(L, (const char *)&function, sizeof function);
    return 1;
}

static int c_function(lua_State *L)
{
    lua_CFunction function;
    size_t size;
    const char *address = luaL_checklstring(L, 1, &size);
    luaL_argcheck(L, size == sizeof function, 1, "address expected");
    memcpy((void *)&function, address, size);
    lua_pushcfunction(L, function);
    return 1;
}

/* As coroutine.isyieldable, which a host may have removed. */
static int is_yieldable(lua_State *L)
{
    lua_pushboolean(L, lua_isyieldable(L));
    return 1;
}

const luaL_Reg system_functions[] = {{"now", now},
                                     {"processors", processors},
                                     {"terminal_width", terminal_width},
                                     {"library_path", library_path},
                                     {"real_path", real_path},
                                     {"address_of", address_of},
                                     {"is_yieldable", is_yieldable},
                                     {"c_function", c_function},
                                     {NULL, NULL}};
