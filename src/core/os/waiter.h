/* Lets one thread sleep until any of several things changes. Each thing has a list of watches under its own lock. */
#pragma once

#include <stdatomic.h>

#include "core/os/thread.h"

typedef struct watch {
    void (*notify)(void *context); /* runs under the lock of what is watched */
    void *context;
    struct watch *next, **link;
} watch;

void watch_add(watch **list, watch *added);
void watch_remove(watch *added);

static inline void watch_notify_all(const watch *list)
{
    for (; list; list = list->next)
        list->notify(list->context);
}

typedef struct waiter {
    atomic_bool is_woken;
    mutex lock;
    condition woken;
} waiter;

/* Returns false if resources are short. */
bool waiter_init(waiter *self);
void waiter_destroy(waiter *self);

/* A watch's `notify`. Ends the waiter's sleep, or else its next one. */
void waiter_wake(void *self);

/* Sleeps until it is woken, or until `deadline` on clock_now. */
void waiter_sleep(waiter *self, double deadline);
