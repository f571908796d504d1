/* What the double of Torch7 cannot do in Lua: make a userdata that holds a pointer, a C function, and a thread. */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdlib.h>

#include "holdall.h"

static int new_box(lua_State *L)
{
    *(void **)lua_newuserdata(L, sizeof(void *)) = NULL;
    return 1;
}

static int call_upvalue(lua_State *L)
{
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

/* in_c(f) returns a C function that calls f. */
static int in_c(lua_State *L)
{
    lua_settop(L, 1);
    lua_pushcclosure(L, call_upvalue, 1);
    return 1;
}

static void *run(void *state)
{
    lua_call(state, 0, 0); /* an error ends the process, as it does in `threads` */
    lua_close(state);
    return NULL;
}

static int join(lua_State *L)
{
    pthread_join(*(pthread_t *)lua_touserdata(L, lua_upvalueindex(1)), NULL);
    return 0;
}

/* start(code) runs it in a new state and thread, and returns a function to call once, which waits for the end. */
static int start(lua_State *L)
{
    const char *code = luaL_checkstring(L, 1);
    pthread_t *thread = lua_newuserdata(L, sizeof *thread);
    lua_State *state = luaL_newstate();
    if (!state) abort();
    luaL_openlibs(state);
    if (luaL_loadstring(state, code) != 0) lua_error(state);
    if (pthread_create(thread, NULL, run, state) != 0) abort();
    lua_pushcclosure(L, join, 1);
    return 1;
}

HOLDALL_API int luaopen_tests_torch_double(lua_State *L);

int luaopen_tests_torch_double(lua_State *L)
{
    static const luaL_Reg functions[] = {{"new_box", new_box}, {"in_c", in_c}, {"start", start}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
