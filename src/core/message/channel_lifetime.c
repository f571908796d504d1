/* Counts a channel's references, and collects cycles. A carrier is a channel whose queue refers to channels. One that
 * has a reference from outside all queues is a root, and one that no root leads to is garbage. */
#include "core/message/channel_record.h"

FORK_SAFE_MUTEX(lock)

static channel *carriers;

/* What this thread has yet to empty and free. A list, as a chain of channels may be too long to recurse over. */
static _Thread_local channel *unreachable;
static _Thread_local bool is_emptying;

void channel_lock_all(void)
{
    mutex_lock(&lock);
}

void channel_unlock_all(void)
{
    mutex_unlock(&lock);
}

void channel_count_carried(channel *self, const holdall_message *message, bool has_entered)
{
    const message_parts *parts = message_contents(message);
    if (parts->channel_count == 0) return;
    for (size_t i = 0; i < parts->channel_count; i++)
        has_entered ? parts->channels[i]->queued_references++ : parts->channels[i]->queued_references--;
    if (self->carried == 0) {
        self->next_carrier = carriers;
        self->carrier_link = &carriers;
        if (carriers) carriers->carrier_link = &self->next_carrier;
        carriers = self;
    }
    self->carried = has_entered ? self->carried + parts->channel_count : self->carried - parts->channel_count;
    if (self->carried > 0) return;
    *self->carrier_link = self->next_carrier;
    if (self->next_carrier) self->next_carrier->carrier_link = self->carrier_link;
}

static void reach(channel *found, channel **pending)
{
    if (found->carried == 0 || found->is_reached || channel_was_forked(found)) return;
    found->is_reached = true;
    found->next_reached = *pending;
    *pending = found;
}

static void reach_from_roots(void)
{
    channel *pending = NULL;
    for (channel *each = carriers; each; each = each->next_carrier) {
        each->is_reached = false;
        if (each->references > each->queued_references) reach(each, &pending);
    }
    while (pending) {
        channel *carrier = pending;
        pending = carrier->next_reached;
        mutex_lock(&carrier->lock);
        for (size_t i = 0; i < carrier->count; i++) {
            const message_parts *parts = message_contents(*channel_slot(carrier, i));
            for (size_t j = 0; j < parts->channel_count; j++)
                reach(parts->channels[j], &pending);
        }
        mutex_unlock(&carrier->lock);
    }
}

/* The list has a reference, which keeps other threads from finding the channel too. */
static void list_as_unreachable(channel *self)
{
    self->next_unreachable = unreachable;
    unreachable = channel_retain(self);
}

static void drop_reference(channel *self)
{
    mutex_lock(&lock);
    size_t left = --self->references;
    bool is_freed = left == 0 && self->count == 0;
    if (left == 0 && !is_freed) {
        list_as_unreachable(self);
    } else if (left == self->queued_references && self->carried > 0) {
        reach_from_roots();
        for (channel *each = carriers; each; each = each->next_carrier)
            if (!each->is_reached && !channel_was_forked(each)) list_as_unreachable(each);
    }
    mutex_unlock(&lock);
    if (is_freed) channel_free(self);
}

channel *channel_retain(channel *self)
{
    self->references++;
    return self;
}

void channel_release(channel *self)
{
    if (!self || channel_was_forked(self)) return; /* another thread may have had its lock */
    drop_reference(self);
    if (is_emptying) return;
    is_emptying = true;
    while (unreachable) {
        channel *ended = unreachable;
        unreachable = ended->next_unreachable;
        channel_call call = {.operation = CHANNEL_RECEIVE};
        while (channel_try(ended, &call, NULL) == HOLDALL_OK && call.result == CHANNEL_DONE)
            holdall_message_release(call.message);
        drop_reference(ended);
    }
    is_emptying = false;
}
