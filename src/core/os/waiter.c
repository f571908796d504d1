#include "core/os/waiter.h"

void watch_add(watch **list, watch *added)
{
    added->next = *list;
    added->link = list;
    if (*list) (*list)->link = &added->next;
    *list = added;
}

void watch_remove(watch *added)
{
    *added->link = added->next;
    if (added->next) added->next->link = added->link;
}

bool waiter_init(waiter *self)
{
    *self = (waiter){.lock = MUTEX_INITIALIZER};
    return condition_init(&self->woken);
}

void waiter_destroy(waiter *self)
{
    condition_destroy(&self->woken);
    mutex_destroy(&self->lock);
}

void waiter_wake(void *self)
{
    waiter *sleeper = self;
    if (atomic_exchange(&sleeper->is_woken, true)) return;
    mutex_lock(&sleeper->lock); /* so that it is not between its check and its sleep */
    mutex_unlock(&sleeper->lock);
    condition_signal(&sleeper->woken);
}

void waiter_sleep(waiter *self, double deadline)
{
    mutex_lock(&self->lock);
    while (!self->is_woken && condition_wait(&self->woken, &self->lock, deadline))
        continue;
    self->is_woken = false;
    mutex_unlock(&self->lock);
}
