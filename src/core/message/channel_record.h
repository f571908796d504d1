/* The inside of a channel, for channel.c and channel_lifetime.c. */
#pragma once

#include "core/message/channel.h"
#include "core/os/wakeup.h"

struct channel {
    atomic_size_t references;
    unsigned forks;
    uint64_t number; /* at its host, or 0 */
    watch relay;     /* of a hosted channel that has a descriptor */

    mutex lock;
    holdall_message **ring;
    size_t capacity, room, first, count; /* `room` is the ring's size, a power of two */
    bool is_closed;
    watch *watches;
    wakeup readable;

    /* Under the lock of all channels, which is taken first. */
    size_t queued_references; /* those of its references that messages in queues have */
    size_t carried;           /* the references that its own queue has to channels; changes under both locks */
    channel *next_carrier, **carrier_link;
    bool is_reached;
    channel *next_reached, *next_unreachable;
};

static inline holdall_message **channel_slot(const channel *self, size_t index)
{
    return &self->ring[(self->first + index) & (self->room - 1)];
}

void channel_lock_all(void);
void channel_unlock_all(void);

/* Under both locks: notes that a message has entered the queue, or has left it. */
void channel_count_carried(channel *self, const holdall_message *message, bool has_entered);

/* Frees an empty channel. */
void channel_free(channel *self);
