/* Messages as Lua values. */
#pragma once

#include <lua.h>

#include "core/handle/handle.h"
#include "core/message/message.h"

#define MESSAGE_METATABLE "holdall.message" /* its name in the registry; its __index is the table of methods */

/* Pushes an empty message object and returns its slot. The object owns the reference that the caller stores there,
 * which makes it the way to hold a message across calls that may raise. */
holdall_message **message_object_push(lua_State *L);

/* The same, more cheaply, for a message that is released again at once. A census does not know of this object. */
holdall_message **message_object_push_brief(lua_State *L);

/* Lends the message at `index`, or returns null for any other value. Raises `expired` for one that was released. */
holdall_message *message_object_test(lua_State *L, int index);

/* The same, with an argument error for any other value. */
holdall_message *message_object_check(lua_State *L, int index);

/* These two take a value that is known to be a message object. */

/* Where the object keeps the key of its handle, which expires when the object lets go. The token is 0 for none. */
handle_key *message_object_key(lua_State *L, int index);

/* Lets go of the message now, as its `release` method does. Never raises. */
void message_object_release(lua_State *L, int index);
