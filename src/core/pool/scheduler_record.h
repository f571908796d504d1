/* The inside of a pool, for scheduler.c, ticket.c and worker.c. One lock guards it, but the owner takes ended jobs
 * without that. No message is released under it: that may run a foreign callback. */
#pragma once

#include "core/collections/buffer.h"
#include "core/os/wakeup.h"
#include "core/pool/ticket.h"
#include "core/pool/worker.h"

enum {
    MOST_SPENT_REQUESTS = 64
};

typedef bool (*predicate)(const void *subject);

typedef struct job_list {
    job *first, *last; /* linked by `sibling` */
} job_list;

struct worker {
    job_source source; /* first, so that its functions find the worker */
    scheduler *pool;
    lane inbox;
    job *running;
    atomic_bool is_stopping;
    bool is_asleep, sleeps_at_once;
    condition work_came;
    void (*interrupt)(void *context);
    void *context;
    buffer routines; /* retained tickets whose routine it keeps; its transport's thread alone uses this */
    double tickets;  /* how many were for it alone */
};

struct scheduler {
    unsigned forks;
    int worker_count;
    bool is_closed;   /* only the owner writes it, and so needs no lock to read it */
    bool may_be_full; /* only the owner fills the backlog, and so knows when it is not */
    atomic_bool has_backpressure;
    backlog waiting;
    mutex lock;
    size_t running, stopping, asleep, arrived_bytes;
    predicate awaited; /* what the owner sleeps for, so that nothing less wakes it; or null */
    const void *awaited_subject;
    wakeup finished;
    watch *watches;
    watch *relays; /* notified whenever a worker would be roused */
    /* Light requests go back for the owner to free, or the threads would contend for the allocator's lock. */
    size_t spent_count;
    holdall_message *spent[MOST_SPENT_REQUESTS];
    atomic_size_t references;
    double tickets; /* how many were for any worker */
    holdall_message *notice;
    condition awaited_came;
    worker workers[];
};

struct ticket {
    atomic_size_t references;
    atomic_bool is_closed;
    job_kind kind;
    double series;
    scheduler *pool;
    worker *addressee; /* or null */
    holdall_message *routine;
    job_list waiting;
    _Atomic(job *) arrived; /* jobs that have ended, the latest first */
    job *ended;             /* those that the owner has taken from there, the earliest first */
    size_t pending;
    job first_job; /* most tickets have no other */
};

/* scheduler.c, under the lock */

/* Marks the worker, or with null any, as awake. Returns the condition to signal after unlocking, or null. */
condition *scheduler_rouse(scheduler *self, worker *wanted);

/* Marks the worker's job as stopping, unless it is already. */
void scheduler_stop_job(worker *busy);

/* Stops the running jobs of a ticket, or with null all. Returns whether any was not stopping yet. */
bool scheduler_stop_jobs(scheduler *self, const ticket *of);

bool scheduler_wait_and_unlock(scheduler *self, predicate awaited, const void *subject, double seconds);
void scheduler_unlock_and_notify(scheduler *self);

/* ticket.c */

/* Under the lock: takes the ticket's first waiting job out of the backlog. */
job *ticket_dequeue(ticket *self);

/* Under the lock: gives an ended job to its ticket, from when on the owner may free both. Returns false if nobody wants
 * it, and the caller then calls ticket_free_job after unlocking. */
bool ticket_hand_over(job *ended);
void ticket_free_job(job *ended);

/* worker.c */

bool worker_init(worker *self, scheduler *pool);
void worker_destroy(worker *self);
