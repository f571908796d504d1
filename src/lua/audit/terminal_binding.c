/* What holdall.terminal asks of the system. */
#include <lauxlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lua/bindings.h"

enum {
    USUAL_WIDTH = 80
};

/* terminal_width(descriptor): its columns, or nil if it is no terminal. */
static int terminal_width(lua_State *L)
{
    int descriptor = luaL_checkint(L, 1);
    struct winsize size;
    if (!isatty(descriptor))
        lua_pushnil(L);
    else
        lua_pushinteger(L, ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH);
    return 1;
}

void terminal_binding_open(lua_State *L)
{
    lua_pushcfunction(L, terminal_width);
    lua_setfield(L, -2, "terminal_width");
}
