/* The userdata that hold a message: message objects and finished futures. Neither function raises or allocates. */
#pragma once

#include <lauxlib.h>

#include "core/handle/handle_table.h"
#include "lua/message/message_object.h"
#include "lua/pool/pool_objects.h"

/* Lends the message, until the collector next runs; null if there is none. */
static inline const holdall_message *holder_message(lua_State *L, int index)
{
    holdall_message **slot = luaL_testudata(L, index, MESSAGE_METATABLE);
    return slot ? *slot : future_object_result(L, index);
}

/* The serial number of the storage in which a message object offers itself to other processes, or 0. */
static inline uint64_t holder_shared_serial(lua_State *L, int index)
{
    bool has_key = luaL_testudata(L, index, MESSAGE_METATABLE) && message_object_key(L, index)->token != 0;
    return has_key ? handle_table_shared_serial(*message_object_key(L, index)) : 0;
}
