/* A worker's Lua state, on a thread or in a process. lua/holdall/pool/worker.lua runs each job in it. */
#pragma once

#include <lua.h>

#include "core/pool/worker.h"

/* Makes the state, and runs jobs until the source is closed. `record` is null in a process. With `copies_routines`, it
 * makes its own copy of a routine's storages. `prelude` is Lua source to run first, or null. */
void job_loop_run(job_source *source, worker *record, const char *path, const char *cpath, const char *prelude,
                  bool copies_routines);

/* For any transport that makes a state: opens the standard libraries and holdall's C half there, or raises. */
void job_loop_open_libraries(lua_State *L, const char *path, const char *cpath, const char *prelude);

/* Says why holdall did not load, from what lua_cpcall left. `L` may be null with LUA_ERRMEM. */
void job_loop_explain(lua_State *L, int status, holdall_error *error);
