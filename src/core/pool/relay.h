/* What a transport sees of a pool whose jobs go to a queue: many are under way at once, and no one worker has them.
 * The pool's records of workers serve as slots, numbered from 1, for a job each. One thread uses a relay. */
#pragma once

#include "core/pool/scheduler.h"

enum {
    RELAY_SLOTS = 2048 /* the workers that such a pool is made with */
};

typedef struct relay relay;

/* What the owner wants of a job that is under way. */
typedef enum relay_wish {
    WISH_OUTCOME,
    WISH_CANCEL, /* unless it has started: its pool or its `map` was closed */
    WISH_STOP
} relay_wish;

/* Borrows the pool. Returns null if memory is short. */
relay *relay_new(scheduler *pool);

/* Fails the jobs that are under way, and all that come until the pool is closed; then frees the relay. */
void relay_end(relay *self, const holdall_error *reason);

/* Lends a descriptor that is readable once the owner has submitted, stopped or closed something. */
holdall_status relay_descriptor(relay *self, int *descriptor, holdall_error *error);

/* Clears that descriptor, and says whether the pool is still open. */
bool relay_poll(relay *self);

/* Lends the job in a slot, or returns null. */
job *relay_job(const relay *self, int slot);

/* Moves the next job that waits into an empty slot, and lends it; or returns null at once. Slot 1 gets the setup. */
job *relay_take(relay *self, int slot);

/* These two take a slot that has a job. A cancelled job needs no outcome. */
relay_wish relay_wish_for(const relay *self, int slot);
void relay_finish(relay *self, int slot, bool is_cancelled);

/* Gives, once, the series of a routine that a job had and that no further job will have. */
bool relay_drop_routine(relay *self, double *series);

/* Lends what the owner posted last, if no earlier call did; or returns null. */
const holdall_message *relay_new_notice(relay *self);
