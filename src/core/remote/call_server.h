/* In a pool's owner: a thread that answers one worker process's calls. It keeps the channels that the worker has, so a
 * worker that dies leaves none locked or leaked. */
#pragma once

#include "core/collections/buffer.h"
#include "core/pool/job.h"
#include "core/remote/frame.h"

typedef struct call_server {
    line calls;
    int life;
    job_source *source; /* for the notice */
    thread_id thread;
    mutex lock;
    buffer loans; /* pointers, by a channel's number less one; null where none is */
} call_server;

/* Borrows the sockets. `calls` is then also the model for any other line to this worker. */
holdall_status call_server_start(call_server *self, const int sockets[], bool compact, job_source *source,
                                 holdall_error *error);

/* Waits for the thread, and releases the channels. */
void call_server_end(call_server *self);
