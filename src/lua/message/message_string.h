/* Turns a message into the string that holdall.encode would have made of its value, and back, without decoding it. */
#pragma once

#include <lua.h>

#include "holdall.h"

/* Raises the error for a message that holds a channel, which no string can. */
_Noreturn void message_string_refuse_channel(lua_State *L);

/* Pushes the string, with copies of the storages; or raises. The message must outlive a step of the collector. */
void message_string_push(lua_State *L, const holdall_message *message, bool compact);

/* Checks the string's frame and its tensors, and leaves the graph to the decoder. The caller releases `*message`. */
holdall_status message_string_read(const char *bytes, size_t size, holdall_message **message, holdall_error *error);
