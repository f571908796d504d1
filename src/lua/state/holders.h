/* The userdata of a state that hold storages: tensors, messages and futures. A census compares their references with
 * each storage's count, and so tells what only waits for the collector from what is held outside the state. */
#pragma once

#include <lua.h>

/* Lists the userdata at the top of the stack, without keeping it alive. May raise for lack of memory. */
void holders_add(lua_State *L);

/* Takes the userdata at `index` off the list, if it is there. For `release` and `__gc`; never allocates. */
void holders_remove(lua_State *L, int index);

/* Pushes the list: a table with weak keys, which include holders whose finalizer is yet to run. */
void holders_push(lua_State *L);
