/* A worker's Lua state, on a thread or in a process. lua/holdall/pool/worker.lua runs each job in it. */
#pragma once

#include "core/pool/worker.h"

/* Makes the state, and runs jobs until the source is closed. `record` is null in a process. With `copies_routines`, it
 * makes its own copy of a routine's storages. `prelude` is Lua source to run first, or null. */
void job_loop_run(job_source *source, worker *record, const char *path, const char *cpath, const char *prelude,
                  bool copies_routines);
