/* The jobs of a pool, on their way from the one thread that owns it to its workers, and back. Jobs start in the order
 * in which they came. Each is submitted on a ticket, and its outcome is collected there: a future has a ticket with one
 * job, and a `map` has one with many. Times are in seconds. */
#pragma once

#include "holdall.h"

typedef struct queue queue;
typedef struct ticket ticket;

typedef struct job {
    ticket *ticket;
    double label;             /* tells the jobs of a ticket apart */
    holdall_message *routine; /* the ticket's, or null */
    holdall_message *request;
    /* The worker stores one of these, and the job then owns it. With neither, the worker ran out of memory. */
    holdall_message *outcome;
    holdall_error *fault;
    /* The rest is the queue's own. */
    size_t weight;
    struct job *earlier, *later; /* among all waiting jobs */
    struct job *sibling;         /* the next in its ticket's list */
} job;

/* A queue is full when `jobs` wait, or when at least `light_jobs` wait and hold more than `bytes`. */
typedef struct queue_limits {
    size_t jobs;
    size_t light_jobs;
    size_t bytes;
} queue_limits;

/* The caller releases `*made`. */
holdall_status queue_new(const queue_limits *limits, queue **made, holdall_error *error);
queue *queue_retain(queue *jobs);
void queue_release(queue *jobs);

/* For the owner */

/* Whether this process is a forked copy of the queue's. It has no workers, and must then call nothing else here. */
bool queue_was_forked(const queue *jobs);

/* If not, queue_wait_for_room would return at once. */
bool queue_may_be_full(const queue *jobs);

/* Each returns false if the time ran out first, or backpressure began. */
bool queue_wait_for_room(queue *jobs, double seconds);
bool queue_wait_until_idle(queue *jobs, double seconds);

/* Cancels the waiting jobs, refuses new ones, closes the descriptor, and lets each worker go when its job ends. */
void queue_close(queue *jobs);

/* Fails with HOLDALL_CLOSED after queue_close. */
holdall_status queue_check_open(const queue *jobs, holdall_error *error);

/* Lends a descriptor that is readable while queue_poll would not return 0. Fails with HOLDALL_CLOSED or HOLDALL_IO. */
holdall_status queue_descriptor(queue *jobs, int *descriptor, holdall_error *error);

/* How many jobs have ended or were cancelled since the last call. */
size_t queue_poll(queue *jobs);

/* Backpressure on results: once unread results pass 8 MiB, a wait on an open queue returns early, so that the owner can
 * collect those that nobody will read. Returns their bytes and starts to count anew; or returns 0 below that size. */
size_t queue_take_backpressure(queue *jobs);

/* Leaves a message that any worker may read at any time, in place of the last. It is retained. */
void queue_post_notice(queue *jobs, holdall_message *notice);

/* Retains the queue, and `routine`, which may be null. The caller closes `*made`, then releases it. */
holdall_status ticket_new(queue *jobs, holdall_message *routine, ticket **made, holdall_error *error);
ticket *ticket_retain(ticket *held);
void ticket_release(ticket *held);
queue *ticket_queue(const ticket *held);

/* Retains `request`, and never blocks, even if the queue is full. Fails with HOLDALL_CLOSED or HOLDALL_NO_MEMORY.
 * If `started` is not null, the job skips the queue and is returned there, as if by queue_take. */
holdall_status ticket_submit(ticket *held, holdall_message *request, double label, job **started, holdall_error *error);

/* Waits until ticket_peek has a job to give, or never will. Returns false if the time ran out, or backpressure began.
 */
bool ticket_wait(ticket *held, double seconds);

/* Lends the job that ended first, or returns null. */
const job *ticket_peek(ticket *held);

/* Frees that job, if it is still there. */
void ticket_pop(ticket *held);

/* Drops the jobs that have not started, and returns whether there were any. */
bool ticket_cancel(ticket *held);

/* Drops the routine and every outcome, also those yet to come. Jobs that wait still run. May be called twice. */
void ticket_close(ticket *held);
bool ticket_is_closed(const ticket *held);

/* For the workers */

typedef enum queue_event {
    QUEUE_JOB,
    QUEUE_ROUTINE_DROPPED, /* a ticket with a routine was closed */
    QUEUE_DEADLINE,
    QUEUE_CLOSED
} queue_event;

/* Waits for something to do, or until `deadline` on clock_now. `*drops_seen` is the worker's own count, from 0.
 * After QUEUE_JOB the worker passes `*taken` to queue_finish. */
queue_event queue_take(queue *jobs, size_t *drops_seen, double deadline, job **taken);

/* The latest notice, which the caller releases; or null. */
holdall_message *queue_read_notice(queue *jobs);

/* Lets go of the request and the routine, then hands the job to its ticket. */
void queue_finish(queue *jobs, job *ended);
