/* Where a pool's owner submits jobs, and collects each of them exactly once, done or cancelled. A future has a ticket
 * with one job, and a `map` has one with many. A lane's jobs start in the order in which they came. */
#pragma once

#include "core/pool/scheduler.h"

/* For the worker with that number, or with 0 for any. A worker's first ticket is its setup. Retains the scheduler, and
 * `routine`, which may be null. The caller closes `*made`, then releases it. */
holdall_status ticket_new(scheduler *pool, int worker_number, holdall_message *routine, ticket **made,
                          holdall_error *error);
ticket *ticket_retain(ticket *self);
void ticket_release(ticket *self);
scheduler *ticket_scheduler(const ticket *self);

double ticket_series(const ticket *self);

/* For a ticket that stands in for one of another pool. Call it before the first job. */
void ticket_set_series(ticket *self, double series);

/* Retains `request`, and never blocks, even if the backlog is full. Fails with HOLDALL_CLOSED or HOLDALL_NO_MEMORY. */
holdall_status ticket_submit(ticket *self, holdall_message *request, double label, holdall_error *error);

/* The jobs that were submitted and not yet popped. */
size_t ticket_pending(const ticket *self);

/* Waits until ticket_peek has a job to give, or never will. Returns false if the time ran out, or backpressure began.
 */
bool ticket_wait(ticket *self, double seconds);

/* Lends the job that ended first, or returns null. */
const job *ticket_peek(ticket *self);

/* Frees that job, if it is still there. */
void ticket_pop(ticket *self);

/* Cancels the jobs that wait, and with `stops` those that run. Returns whether there were any. */
bool ticket_cancel(ticket *self, bool stops);

/* Drops the routine and every outcome, also those yet to come. Jobs that wait still run. May be called twice. */
void ticket_close(ticket *self);
