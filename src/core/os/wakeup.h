/* A wakeup descriptor, for an event loop to watch. It costs no system call until someone asks for it, and then one for
 * each time that it is cleared. Its user does the locking. A zeroed one is valid. */
#pragma once

#include "holdall.h"

typedef struct wakeup {
    size_t signals;
    bool is_open;
    int pipe[2];
} wakeup;

/* Lends the descriptor, which is readable from a signal, even an earlier one, until the next clear. */
holdall_status wakeup_descriptor(wakeup *self, int *descriptor, holdall_error *error);

void wakeup_signal(wakeup *self);

/* Returns the number of signals since the last call. */
size_t wakeup_clear(wakeup *self);

/* Closes the descriptor. Signals are still counted. */
void wakeup_close(wakeup *self);
