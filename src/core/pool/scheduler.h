/* A pool as its owner sees it: the one thread that submits jobs. ticket.h has the jobs, and worker.h the other side.
 * Times are in seconds. */
#pragma once

#include "core/os/waiter.h"
#include "core/pool/backlog.h"

typedef struct scheduler scheduler;

/* A transport has yet to serve each of the workers. The caller releases `*made`. */
holdall_status scheduler_new(int workers, const backlog_limits *limits, scheduler **made, holdall_error *error);
scheduler *scheduler_retain(scheduler *self);
void scheduler_release(scheduler *self);

/* Whether this process is a forked copy of the pool's. It has no workers, and must then call nothing else here. */
bool scheduler_was_forked(const scheduler *self);

/* If not, scheduler_wait_for_room would return at once. */
bool scheduler_may_be_full(const scheduler *self);

/* Each returns false if the time ran out first, or backpressure began. */
bool scheduler_wait_for_room(scheduler *self, double seconds);
bool scheduler_wait_until_idle(scheduler *self, double seconds);

/* Cancels the waiting jobs, refuses new ones, closes the descriptor, and lets each worker go when its job ends. */
void scheduler_close(scheduler *self, bool stops_jobs);

/* Fails with HOLDALL_CLOSED after scheduler_close. */
holdall_status scheduler_check_open(const scheduler *self, holdall_error *error);

/* Lends a descriptor that is readable while scheduler_poll would not return 0. */
holdall_status scheduler_descriptor(scheduler *self, int *descriptor, holdall_error *error);

/* How many jobs have ended or were cancelled since the last call. */
size_t scheduler_poll(scheduler *self);

/* The watch is notified when a job is handed to its ticket. */
void scheduler_watch(scheduler *self, watch *added);
void scheduler_unwatch(scheduler *self, watch *added);

/* Backpressure on results: once unread results pass 8 MiB, a wait on an open pool returns early, so that the owner can
 * collect those that nobody will read. Returns their bytes and starts to count anew; or returns 0 below that size. */
size_t scheduler_take_backpressure(scheduler *self);

/* Leaves a message that any worker may read at any time, in place of the last. It is retained. */
void scheduler_post_notice(scheduler *self, holdall_message *notice);
