/* Turns lists of values into a pool's messages, and back. */
#pragma once

#include <lua.h>

#include "holdall.h"
#include "lua/state/codec_state.h"

/* packer(options, settings) takes the options of `share`, and a holdall.Settings, to which it adds. It returns
 * pack(names, ...), which makes a message object of its further arguments as a list, and returns that and the size of
 * its graph. `names`, a list or nil, is what errors call them. Whoever takes the message releases the object at once,
 * and does not use it again. */
int pool_packer_new(lua_State *L);

/* Does the work of the `pack` at the index `function`, for the names at `names` and the `count` values above them. The
 * caller releases the message. */
holdall_message *pool_packer_pack(lua_State *L, int function, int names, int count);

/* Pushes what the message holds, a list as a table; or raises. */
void pool_packer_push_list(lua_State *L, codec_state *state, holdall_message *message, bool is_job);
