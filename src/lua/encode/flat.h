/* Encodes and decodes a flat value: a scalar, or one small table of scalars. Most small messages are flat, and setting
 * up an encoder or a decoder would cost them more than their bytes do. These functions work on the tuned path with the
 * default options, give what the general code gives, and leave all else to it, errors included. */
#ifndef HOLDALL_LUA_ENCODE_FLAT_H
#define HOLDALL_LUA_ENCODE_FLAT_H

#include "holdall.h"
#include "lua/state/codec_state.h"

/* Pushes the string of the value at a positive index, or returns false. */
bool flat_encode_to_string(lua_State *L, const codec_state *state, int index);

/* Pushes the value of a string, or returns false. */
bool flat_decode_string(lua_State *L, codec_state *state, const uint8_t *bytes, size_t size);

/* Makes a message of the list of `count` values from a positive index on, if it takes at most `max_bytes`; or returns
 * null. The caller releases it. */
holdall_message *flat_encode_list_to_message(lua_State *L, const codec_state *state, int first, int count,
                                             uint64_t max_bytes);

/* Pushes such a list; or returns false, and then has not run the collector. */
bool flat_decode_message(lua_State *L, codec_state *state, const holdall_message *message);

#endif
