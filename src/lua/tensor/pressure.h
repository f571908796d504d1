/* Makes storage bytes, which the collector cannot see, count towards its next cycle. Each function may run finalizers,
 * and may raise. */
#pragma once

#include <lua.h>

#include "holdall.h"

/* Lets the collector do the work that `bytes` of Lua's own would have caused, unless it is stopped. Call it before
 * allocating. */
void pressure_add(lua_State *L, size_t bytes);

/* Counts an object with a finalizer. Uncounted, those can be made faster than the collector ends them. */
void pressure_add_object(lua_State *L);

/* Adds a storage's bytes the first time that this state meets it, and never again. */
void pressure_add_storage(lua_State *L, holdall_storage *storage);

/* Keeps pressure_add_storage from counting a storage whose bytes were counted otherwise. */
void pressure_exempt(lua_State *L, holdall_storage *storage);

/* After a failure that garbage may have caused, collects it all and returns true: the call is worth one more try. */
bool pressure_relieve(lua_State *L, holdall_status status);
