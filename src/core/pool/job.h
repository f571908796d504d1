/* A job, and what a worker's Lua state sees of the pool that gives it jobs. lua/holdall/pool/protocol.lua says what the
 * messages hold. */
#pragma once

#include "holdall.h"

typedef struct ticket ticket;

typedef enum job_kind {
    JOB_SETUP, /* a worker's first */
    JOB_CALL,
    JOB_APPLY /* runs its routine on items */
} job_kind;

/* WAITING -> RUNNING -> DONE, WAITING -> CANCELLED, or RUNNING -> STOPPING -> CANCELLED. */
typedef enum job_state {
    JOB_WAITING,
    JOB_RUNNING,
    JOB_STOPPING,
    JOB_DONE,
    JOB_CANCELLED
} job_state;

typedef struct job {
    job_kind kind;
    double series;            /* names its ticket, alike in every run; never 0 */
    double label;             /* tells the jobs of a ticket apart; a setup's is its worker's number */
    holdall_message *routine; /* the ticket's; a worker that keeps it decoded needs it only once */
    holdall_message *request;
    bool has_tensors; /* in either */
    /* Whether the worker has done its setup, or keeps this routine: set when the job starts, and by the worker. */
    bool is_prepared;
    /* The worker stores one of these, and the job then owns it. With neither, the worker ran out of memory. */
    holdall_message *outcome;
    holdall_error *fault;

    /* The rest is the scheduler's own. */
    job_state state;
    ticket *ticket;
    size_t weight;
    struct job *earlier, *later; /* in its lane */
    struct job *sibling;         /* the next in its ticket's list */
} job;

/* Gives the job a copy of the error, if there is memory for that. */
void job_set_fault(job *failed, const holdall_error *error);

/* Releases the messages and the fault. */
void job_empty(job *ended);

typedef enum job_event {
    EVENT_JOB,
    EVENT_ROUTINE_DROPPED,
    EVENT_DEADLINE,
    EVENT_CLOSED
} job_event;

typedef struct job_source job_source;

/* One for each worker: its scheduler's on a thread, and its line to the owner in a process. */
struct job_source {
    /* Waits for something to do, or until `deadline` on clock_now. Gives a job, which goes to `finish` before the next
     * call; or the series of a routine that is needed no more. */
    job_event (*take)(job_source *self, double deadline, job **taken, double *series);
    void (*finish)(job_source *self, job *ended);
    /* What the owner posted last, which the caller releases; or null. */
    holdall_message *(*read_notice)(job_source *self);
};

/* Fails each job until the source is closed: for a transport that cannot run any. */
void job_source_refuse(job_source *source, const holdall_error *error);
