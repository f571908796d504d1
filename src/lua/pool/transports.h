/* Starts the thread that serves a worker: it runs the jobs itself, or passes them on to a process or a queue. */
#pragma once

#include "core/os/thread.h"
#include "core/pool/worker.h"

typedef struct worker_settings {
    const char *path, *cpath; /* for `package` */
    const char *script;       /* what a worker process runs; null for a thread */
    const char *prelude;      /* what a thread runs before it loads holdall; may be null */
    holdall_message *queue;   /* for a relay, the list that its Lua code gets; otherwise null */
    bool copies_storages, compact;
} worker_settings;

/* Copies the settings. The caller releases `*started`, which ends when the pool is closed. */
holdall_status transport_start(worker *record, const worker_settings *settings, thread_id *started,
                               holdall_error *error);
