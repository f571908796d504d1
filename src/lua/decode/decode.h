/* Builds the Lua value that a message describes. Each function pushes that value, or raises and holds nothing. */
#ifndef HOLDALL_LUA_DECODE_DECODE_H
#define HOLDALL_LUA_DECODE_DECODE_H

#include "core/message/message.h"
#include "lua/options.h"
#include "lua/state/codec_state.h"

/* From a self-contained string, whose bytes stay where they are during the call. */
void decode_string(lua_State *L, const uint8_t *bytes, size_t size, const decode_options *options);

/* From a message, which the decoder retains while it runs. Only `options` says whether it is trusted. */
void decode_message(lua_State *L, codec_state *state, holdall_message *message, const decode_options *options);

#endif
