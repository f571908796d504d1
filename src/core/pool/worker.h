/* A pool's record of one worker. A transport serves it from a thread of the owner's process: job_loop.c runs the jobs
 * there, and process_worker.c passes them on. */
#pragma once

#include "core/pool/scheduler.h"

typedef struct worker worker;

/* Lends the worker with that number, from 1, for as long as the scheduler lives. */
worker *worker_of(scheduler *pool, int number);
scheduler *worker_scheduler(const worker *self);
int worker_number(const worker *self);

job_source *worker_source(worker *self);

/* Keeps `take` from yielding before it sleeps. On a busy machine each yield costs a time slice, which only the quickest
 * transport is worth. Call it on the worker's thread. */
void worker_sleep_at_once(worker *self);

/* Says how the job that runs is stopped. `interrupt` is called under the pool's lock, once or more, and only between
 * `take` and `finish`. */
void worker_set_interrupt(worker *self, void (*interrupt)(void *context), void *context);

/* Whether the job that runs is to stop. Safe in a signal handler. */
bool worker_is_stopping(const worker *self);

/* For a worker that has lost its state: the routines go to it anew. */
void worker_forget_routines(worker *self);
