/* Messages as Lua values. */
#ifndef HOLDALL_LUA_MESSAGE_OBJECT_H
#define HOLDALL_LUA_MESSAGE_OBJECT_H

#include <lua.h>

#include "core/message.h"

#define MESSAGE_METATABLE "holdall.message" /* its name in the registry; its __index is the table of methods */

/* Pushes an empty message object and returns its slot. The object owns the reference that the caller stores there,
 * which makes it the way to hold a message across calls that may raise. */
holdall_message **message_object_push(lua_State *L);

/* Lends the message at `index`, or returns null for any other value. Raises `expired` for one that was released. */
holdall_message *message_object_test(lua_State *L, int index);

/* The same, with an argument error for any other value. */
holdall_message *message_object_check(lua_State *L, int index);

#endif
