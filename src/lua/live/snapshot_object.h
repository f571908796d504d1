/* A snapshot's graph as a Lua value. lua/holdall/live/graph.lua describes its methods. */
#pragma once

#include <lauxlib.h>

#include "core/snapshot/snapshot.h"

#define SNAPSHOT_METATABLE "holdall.snapshot"

typedef struct snapshot_object {
    snapshot heap;
    buffer storages; /* found_storage */
} snapshot_object;

extern const char *const snapshot_kind_names[];
extern const luaL_Reg snapshot_methods[];
