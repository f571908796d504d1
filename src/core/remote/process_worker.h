/* The transport of worker processes, in the owner: it passes a worker's jobs on to a process, and replaces one that has
 * ended. */
#pragma once

#include "core/pool/worker.h"

/* Serves the worker until its pool is closed. `script` is Lua that makes the new process call owner_line_open. */
void process_worker_serve(worker *record, const char *script, bool compact, bool copies_storages);
