/* Encodes a flat value: a scalar, or one small table of scalars. Most small messages are flat, and setting up a walk
 * would cost them more than writing them does. The bytes are those that the walk writes. */
#ifndef HOLDALL_LUA_FLAT_H
#define HOLDALL_LUA_FLAT_H

#include "lua/codec_state.h"

/* Pushes the string of the value at a positive index, with the default options. Returns false if it is not flat. */
bool flat_push_string(lua_State *L, const codec_state *state, int index);

#endif
