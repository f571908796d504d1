/* The one walker: turns a Lua value into a message. These functions raise Lua errors, and hold nothing when they do. */
#ifndef HOLDALL_LUA_ENCODE_ENCODE_H
#define HOLDALL_LUA_ENCODE_ENCODE_H

#include "core/message/message.h"
#include "lua/options.h"
#include "lua/state/codec_state.h"

/* Pushes the value at `index` as a self-contained string. */
void encode_to_string(lua_State *L, int index, const encode_options *options);

/* Makes a message of the value at `index`. The caller releases it. The stack is left as it was. */
holdall_message *encode_to_message(lua_State *L, int index, const encode_options *options);

/* The same for a list of the `count` values from `first` on, nils included. */
holdall_message *encode_list_to_message(lua_State *L, codec_state *state, int first, int count,
                                        const encode_options *options);

/* Pushes a message object for an audit: nothing is refused, and each unsendable value is a blocker in the graph.
 * Then pushes a table from object number to the live object, for functions and for all that is not a plain table,
 * string or tensor of ours. */
void encode_for_audit(lua_State *L, int index, const encode_options *options);

#endif
