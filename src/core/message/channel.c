#include <stdlib.h>

#include "core/error.h"
#include "core/message/channel_record.h"
#include "core/os/process.h"

enum {
    FIRST_ROOM = 8
};

static const channel_host *host;

/* The host does not say which channel changed, so the hosted ones have one list of watches. */
FORK_SAFE_MUTEX(hosted_lock)
static watch *hosted_watches;

static holdall_status make(size_t capacity, uint64_t number, channel **made, holdall_error *error)
{
    *made = malloc(sizeof **made);
    if (!*made) return error_no_memory(error);
    **made = (channel){.references = 1,
                       .forks = process_fork_count(),
                       .number = number,
                       .lock = MUTEX_INITIALIZER,
                       .capacity = capacity};
    return HOLDALL_OK;
}

holdall_status channel_new(size_t capacity, channel **made, holdall_error *error)
{
    if (!host) return make(capacity, 0, made, error);
    uint64_t number;
    holdall_status status = host->open(capacity, &number, error);
    return status != HOLDALL_OK ? status : channel_adopt(number, made, error);
}

holdall_status channel_adopt(uint64_t number, channel **made, holdall_error *error)
{
    holdall_status status = make(0, number, made, error);
    if (status != HOLDALL_OK) host->release(number);
    return status;
}

void channel_free(channel *self)
{
    if (self->relay.notify) channel_unwatch(self, &self->relay);
    if (self->number) host->release(self->number);
    wakeup_close(&self->readable);
    mutex_destroy(&self->lock);
    free((void *)self->ring);
    free(self);
}

void channel_set_host(const channel_host *keeper)
{
    host = keeper;
}

bool channel_has_host(void)
{
    return host != NULL;
}

void channel_host_changed(void)
{
    mutex_lock(&hosted_lock);
    watch_notify_all(hosted_watches);
    mutex_unlock(&hosted_lock);
}

bool channel_was_forked(const channel *self)
{
    return self->forks != process_fork_count();
}

uint64_t channel_identity(const channel *self)
{
    return self->number ? self->number : (uintptr_t)self & ((UINT64_C(1) << 53) - 1);
}

static bool grow(channel *self)
{
    size_t room = self->room ? 2 * self->room : FIRST_ROOM;
    holdall_message **ring = (holdall_message **)malloc(room * sizeof(holdall_message *));
    if (!ring) return false;
    for (size_t i = 0; i < self->count; i++)
        ring[i] = *channel_slot(self, i);
    free((void *)self->ring);
    self->ring = ring;
    self->room = room;
    self->first = 0;
    return true;
}

static channel_result result_of(const channel *self, channel_operation operation)
{
    if (operation == CHANNEL_CLOSE) return CHANNEL_DONE;
    if (operation != CHANNEL_SEND && self->count > 0) return CHANNEL_DONE;
    if (self->is_closed) return CHANNEL_IS_CLOSED;
    return operation == CHANNEL_SEND && self->count < self->capacity ? CHANNEL_DONE : CHANNEL_WOULD_WAIT;
}

bool channel_is_full(channel *self)
{
    mutex_lock(&self->lock);
    bool is_full = !self->number && result_of(self, CHANNEL_SEND) == CHANNEL_WOULD_WAIT;
    mutex_unlock(&self->lock);
    return is_full;
}

/* Returns false if memory is short. */
static bool perform(channel *self, channel_call *call)
{
    if (call->operation == CHANNEL_SEND) {
        if (self->count == self->room && !grow(self)) return false;
        *channel_slot(self, self->count++) = holdall_message_retain(call->message);
    } else if (call->operation == CHANNEL_RECEIVE) {
        call->message = *channel_slot(self, 0);
        self->first++;
        self->count--;
    } else {
        self->is_closed = true;
    }
    if (self->count > 0 || self->is_closed)
        wakeup_signal(&self->readable);
    else
        wakeup_clear(&self->readable);
    watch_notify_all(self->watches);
    return true;
}

static void set_readable(void *context)
{
    channel *self = context;
    mutex_lock(&self->lock);
    wakeup_signal(&self->readable);
    mutex_unlock(&self->lock);
}

/* The descriptor is cleared before the call, so that no change after it is missed. */
static holdall_status try_at_host(channel *self, channel_call *call, holdall_error *error)
{
    if (call->operation != CHANNEL_RECEIVE) return host->call(self->number, call, error);
    mutex_lock(&self->lock);
    wakeup_clear(&self->readable);
    mutex_unlock(&self->lock);
    holdall_status status = host->call(self->number, call, error);
    if (status != HOLDALL_OK || call->result != CHANNEL_WOULD_WAIT) set_readable(self);
    return status;
}

holdall_status channel_try(channel *self, channel_call *call, holdall_error *error)
{
    if (self->number) return try_at_host(self, call, error);
    bool sends = call->operation == CHANNEL_SEND;
    mutex_lock(&self->lock);
    bool moves_channels = sends ? message_contents(call->message)->channel_count > 0
                                : call->operation == CHANNEL_RECEIVE && self->carried > 0;
    if (moves_channels) {
        mutex_unlock(&self->lock);
        channel_lock_all();
        mutex_lock(&self->lock);
    }
    call->result = result_of(self, call->operation);
    bool changes = call->result == CHANNEL_DONE && call->operation != CHANNEL_LOOK;
    bool has_failed = changes && !perform(self, call);
    if (moves_channels && changes && !has_failed) channel_count_carried(self, call->message, sends);
    call->count = self->count;
    mutex_unlock(&self->lock);
    if (moves_channels) channel_unlock_all();
    return has_failed ? error_no_memory(error) : HOLDALL_OK;
}

void channel_watch(channel *self, watch *added)
{
    mutex *lock = self->number ? &hosted_lock : &self->lock;
    mutex_lock(lock);
    watch_add(self->number ? &hosted_watches : &self->watches, added);
    mutex_unlock(lock);
}

void channel_unwatch(channel *self, watch *added)
{
    mutex *lock = self->number ? &hosted_lock : &self->lock;
    mutex_lock(lock);
    watch_remove(added);
    mutex_unlock(lock);
}

holdall_status channel_descriptor(channel *self, int *descriptor, holdall_error *error)
{
    mutex_lock(&self->lock);
    holdall_status status = wakeup_descriptor(&self->readable, descriptor, error);
    bool needs_relay = self->number && !self->relay.notify;
    if (needs_relay) self->relay = (watch){.notify = set_readable, .context = self};
    mutex_unlock(&self->lock);
    if (needs_relay) {
        channel_watch(self, &self->relay);
        set_readable(self); /* until a receive has asked the host */
    }
    return status;
}
