/* Tells the registry of storages which line of the user's code made each one. */
#pragma once

#include <lua.h>

#include "holdall.h"

/* Finds holdall's own Lua files, whose lines are passed over. May raise. */
void origin_open(lua_State *L);

/* Notes the tensors' storages, but none that a Lua state has had before. Never raises or allocates. */
void origin_note(lua_State *L, holdall_tensor *const *tensors, size_t count);

/* Whether a chunk's name is that of one of holdall's own files. */
bool origin_is_holdall(lua_State *L, const char *source);
