/* A descriptor that an event loop can watch. It costs no system call until someone asks for it, and then one for each
 * time that it is cleared. Its user does the locking. A zeroed doorbell is valid. */
#ifndef HOLDALL_CORE_OS_WAKEUP_H
#define HOLDALL_CORE_OS_WAKEUP_H

#include "holdall.h"

typedef struct doorbell {
    size_t rings;
    bool is_open;
    int pipe[2];
} doorbell;

/* Lends the descriptor, which is readable from a ring, even an earlier one, until the next clear. */
holdall_status doorbell_descriptor(doorbell *bell, int *descriptor, holdall_error *error);

void doorbell_ring(doorbell *bell);

/* Returns the number of rings since the last call. */
size_t doorbell_clear(doorbell *bell);

/* Closes the descriptor. Rings are still counted. */
void doorbell_close(doorbell *bell);

#endif
