/* Storages on memory that a Lua value owns. Any thread may end such a storage, but only the owner's state can let the
 * owner go, so an ended loan waits in a list until that state collects it. */
#pragma once

#include <lua.h>

#include "holdall.h"

/* Makes a foreign storage, which the caller releases, and keeps the value at the absolute index `owner` alive for as
 * long. May raise, holding nothing; on return the collector has not run since the storage was made. */
holdall_storage *loans_new_storage(lua_State *L, int owner, void *data, size_t size, bool read_only);

/* Lets go of the owners whose storages have ended. Never raises or allocates. */
void loans_collect(lua_State *L);

/* Whether any storage that this state lent has yet to be collected. */
bool loans_are_open(lua_State *L);

/* As lua_close, once all storages that the state lent have ended: perhaps later, and on another thread. */
void loans_close_state(lua_State *L);
