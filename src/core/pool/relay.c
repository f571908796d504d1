#include "core/pool/relay.h"

#include <stdlib.h>

#include "core/pool/scheduler_record.h"

struct relay {
    scheduler *pool;
    watch work;
    wakeup changes;  /* under the pool's lock */
    buffer routines; /* retained tickets */
    holdall_message *notice;
};

static void wake(void *context)
{
    wakeup_signal(&((relay *)context)->changes);
}

static job_source *source_of(const relay *self, int slot)
{
    return worker_source(worker_of(self->pool, slot));
}

relay *relay_new(scheduler *pool)
{
    relay *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (relay){.pool = pool, .work = {.notify = wake, .context = self}};
    for (int slot = 1; slot <= RELAY_SLOTS; slot++)
        worker_set_interrupt(worker_of(pool, slot), wake, self);
    mutex_lock(&pool->lock);
    watch_add(&pool->relays, &self->work);
    mutex_unlock(&pool->lock);
    return self;
}

void relay_end(relay *self, const holdall_error *reason)
{
    for (int slot = 1; slot <= RELAY_SLOTS; slot++) {
        if (!relay_job(self, slot)) continue;
        job_set_fault(relay_job(self, slot), reason);
        relay_finish(self, slot, false);
    }
    job_source_refuse(source_of(self, 1), reason);
    mutex_lock(&self->pool->lock);
    watch_remove(&self->work);
    mutex_unlock(&self->pool->lock);
    for (size_t i = 0; i < BUFFER_COUNT(ticket *, &self->routines); i++)
        ticket_release(BUFFER_ITEMS(ticket *, &self->routines)[i]);
    buffer_free(&self->routines);
    wakeup_close(&self->changes);
    holdall_message_release(self->notice);
    free(self);
}

holdall_status relay_descriptor(relay *self, int *descriptor, holdall_error *error)
{
    mutex_lock(&self->pool->lock);
    holdall_status status = wakeup_descriptor(&self->changes, descriptor, error);
    mutex_unlock(&self->pool->lock);
    return status;
}

bool relay_poll(relay *self)
{
    mutex_lock(&self->pool->lock);
    wakeup_clear(&self->changes);
    bool is_open = !self->pool->is_closed;
    mutex_unlock(&self->pool->lock);
    return is_open;
}

/* Jobs */

/* Only this thread changes `running`. */
job *relay_job(const relay *self, int slot)
{
    return worker_of(self->pool, slot)->running;
}

/* Without memory for it, a routine is kept until the pool is closed. */
static void keep_routine(relay *self, ticket *held)
{
    for (size_t i = 0; i < BUFFER_COUNT(ticket *, &self->routines); i++)
        if (BUFFER_ITEMS(ticket *, &self->routines)[i] == held) return;
    if (buffer_append(&self->routines, (const void *)&held, sizeof(ticket *))) ticket_retain(held);
}

job *relay_take(relay *self, int slot)
{
    job_source *source = source_of(self, slot);
    job *taken;
    double series;
    if (self->pool->waiting.count == 0 || source->take(source, 0, &taken, &series) != EVENT_JOB) return NULL;
    if (taken->routine) keep_routine(self, taken->ticket);
    return taken;
}

relay_wish relay_wish_for(const relay *self, int slot)
{
    const ticket *held = relay_job(self, slot)->ticket;
    if (worker_is_stopping(worker_of(self->pool, slot))) return WISH_STOP;
    mutex_lock(&self->pool->lock);
    bool is_unwanted = self->pool->is_closed || (held->kind == JOB_APPLY && held->is_closed);
    mutex_unlock(&self->pool->lock);
    return is_unwanted ? WISH_CANCEL : WISH_OUTCOME;
}

void relay_finish(relay *self, int slot, bool is_cancelled)
{
    if (is_cancelled) {
        mutex_lock(&self->pool->lock);
        scheduler_stop_job(worker_of(self->pool, slot));
        mutex_unlock(&self->pool->lock);
    }
    job_source *source = source_of(self, slot);
    source->finish(source, relay_job(self, slot));
}

bool relay_drop_routine(relay *self, double *series)
{
    ticket **kept = BUFFER_ITEMS(ticket *, &self->routines);
    for (size_t i = 0, count = BUFFER_COUNT(ticket *, &self->routines); i < count; i++) {
        if (!kept[i]->is_closed) continue;
        *series = kept[i]->series;
        ticket_release(kept[i]);
        kept[i] = kept[count - 1];
        self->routines.size -= sizeof(ticket *);
        return true;
    }
    return false;
}

const holdall_message *relay_new_notice(relay *self)
{
    job_source *source = source_of(self, 1);
    holdall_message *last = self->notice;
    self->notice = source->read_notice(source);
    bool is_new = self->notice != last;
    holdall_message_release(last);
    return is_new ? self->notice : NULL;
}
