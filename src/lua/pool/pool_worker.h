/* A pool's worker: a thread with a Lua state of its own, which takes jobs from a queue until that is closed.
 * lua/holdall/pool/worker.lua says what a request means and what an outcome holds. */
#pragma once

#include "core/os/thread.h"
#include "core/pool/queue.h"

typedef struct worker_settings {
    const char *path, *cpath; /* for `package` */
    bool copies_storages;     /* whether the worker makes its own copy of a routine's storages */
} worker_settings;

/* Starts a worker on `setup`, a job that counts as started. That job ends even if this fails. The caller releases
 * `*started`. */
holdall_status pool_worker_start(job *setup, const worker_settings *settings, thread_id *started, holdall_error *error);
