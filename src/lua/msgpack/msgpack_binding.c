/* holdall.msgpack, and the two of its checks that the other foreign formats need too. */
#include <lauxlib.h>

#include "core/utf8.h"
#include "lua/bindings.h"
#include "lua/msgpack/msgpack_codec.h"
#include "lua/raise.h"
#include "lua/vm/collisions.h"

static void push_over_arguments(lua_State *L, lua_CFunction function)
{
    for (int i = 1; i <= MSGPACK_UPVALUES; i++)
        lua_pushvalue(L, i);
    lua_pushcclosure(L, function, MSGPACK_UPVALUES);
}

/* (the upvalues of msgpack_codec.h) -> encode, decode, null */
static int new_codec(lua_State *L)
{
    for (int i = 1; i <= MSGPACK_UPVALUES; i++)
        luaL_checktype(L, i, i <= 2 ? LUA_TTABLE : LUA_TFUNCTION);
    push_over_arguments(L, msgpack_encode);
    push_over_arguments(L, msgpack_decode);
    lua_pushlightuserdata(L, NULL);
    return 3;
}

/* (the first three of those) -> msgpack_decode_within */
static int new_limited_decoder(lua_State *L)
{
    lua_settop(L, MSGPACK_UPVALUES);
    push_over_arguments(L, msgpack_decode_within);
    return 1;
}

/* (string) -> boolean */
static int is_utf8(lua_State *L)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    lua_pushboolean(L, utf8_is_valid((const uint8_t *)bytes, size));
    return 1;
}

/* (table, pairs, key) -> whether the number `key` may be stored in a table that will have `pairs` pairs */
static int admit_key(lua_State *L)
{
    collision_guard *guard = lua_touserdata(L, lua_upvalueindex(1));
    holdall_status status = collision_guard_add(guard, (uintptr_t)lua_topointer(L, 1),
                                                (uint64_t)luaL_checkinteger(L, 2), luaL_checknumber(L, 3));
    if (status == HOLDALL_NO_MEMORY) raise_no_memory(L);
    lua_pushboolean(L, status == HOLDALL_OK);
    return 1;
}

static void free_guard(void *guard)
{
    collision_guard_free(guard);
}

/* (input size) -> admit_key */
static int new_key_guard(lua_State *L)
{
    size_t input_size = (size_t)luaL_checkinteger(L, 1);
    collision_guard *guard = binding_push_scratch(L, sizeof *guard, free_guard);
    guard->input_size = input_size;
    lua_pushcclosure(L, admit_key, 1);
    return 1;
}

const luaL_Reg msgpack_functions[] = {{"msgpack_codec", new_codec},
                                      {"msgpack_limited_decoder", new_limited_decoder},
                                      {"is_utf8", is_utf8},
                                      {"key_guard", new_key_guard},
                                      {NULL, NULL}};
