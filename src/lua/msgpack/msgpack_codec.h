/* Plain MessagePack, as other languages read and write it. lua/holdall/msgpack.lua is its public face.
 *
 * Both functions are C closures over the same upvalues, which that file supplies. Null is the light userdata NULL. */
#pragma once

#include "lua/bindings.h"

enum {
    MSGPACK_EXTENSION = lua_upvalueindex(1),    /* the metatable of { type, bytes } */
    MSGPACK_MAP = lua_upvalueindex(2),          /* the metatable of a map that would pass for an array */
    MSGPACK_MAKE_INTEGER = lua_upvalueindex(3), /* (is_signed) -> a new int64_t or uint64_t */
    MSGPACK_IS_SIGNED = lua_upvalueindex(4),    /* (cdata) -> true for int64_t, false for uint64_t, else nil */
    MSGPACK_KEYS_DIFFER = lua_upvalueindex(5),  /* (table) -> whether no two of its keys are the same integer */
    MSGPACK_REFUSE = lua_upvalueindex(6),       /* (what, keys): raises `unsendable` with the path */
    MSGPACK_UPVALUES = 6
};

/* (value) -> string. Raises `unsendable` or `too_large`. */
int msgpack_encode(lua_State *L);

/* (string) -> value. Raises `corrupt`, `incompatible` or `too_large`. */
int msgpack_decode(lua_State *L);

/* (string, max_bytes) -> value. It needs only the first three upvalues. */
int msgpack_decode_within(lua_State *L);
