/* The module `fuzz.host`: what a target cannot do in Lua. Each `open` adds functions to the table at the top. */
#pragma once

#include <lauxlib.h>

/* observe, storages */
void observer_open(lua_State *L);

/* repair_envelope, repair_container, use_tuned_path, scan_bytecode */
void internals_open(lua_State *L);

/* pack_shared, unpack_shared */
void shared_messages_open(lua_State *L);

/* unpack_with_msgpack_c */
void oracle_open(lua_State *L);
