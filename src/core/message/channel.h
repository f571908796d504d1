/* A channel: a bounded queue of messages, which messages may refer to in turn. It is reference-counted, and safe to use
 * from any thread. Nothing here waits: a caller who wants to, watches the channel and tries again. */
#pragma once

#include "core/message/message.h"
#include "core/os/waiter.h"

typedef enum channel_operation {
    CHANNEL_SEND,    /* retains `message` */
    CHANNEL_RECEIVE, /* gives `message`, which the caller releases */
    CHANNEL_LOOK,    /* has the result that CHANNEL_RECEIVE would */
    CHANNEL_CLOSE
} channel_operation;

typedef enum channel_result {
    CHANNEL_DONE,
    CHANNEL_WOULD_WAIT,
    CHANNEL_IS_CLOSED
} channel_result;

typedef struct channel_call {
    channel_operation operation;
    holdall_message *message;
    channel_result result;
    size_t count; /* of the messages that it has afterwards */
} channel_call;

/* The caller releases `*made`. */
holdall_status channel_new(size_t capacity, channel **made, holdall_error *error);
channel *channel_retain(channel *self);

/* Also frees the channels that nothing holds any more but each other's queues, or their own. */
void channel_release(channel *self);

/* Whether this process is a forked copy of the channel's. It may then only release it. */
bool channel_was_forked(const channel *self);

/* Equal for two references to one queue, and below 2^53. */
uint64_t channel_identity(const channel *self);

holdall_status channel_try(channel *self, channel_call *call, holdall_error *error);

/* Whether sending would wait now. A channel that a host keeps is never known to be full. */
bool channel_is_full(channel *self);

/* After a call that would have waited, the watch is notified of the next change, and perhaps at other times too. */
void channel_watch(channel *self, watch *added);
void channel_unwatch(channel *self, watch *added);

/* Lends a descriptor that is readable while receiving would not wait. */
holdall_status channel_descriptor(channel *self, int *descriptor, holdall_error *error);

/* A process may have its channels kept by another, their host, which knows each by a number. */
typedef struct channel_host {
    holdall_status (*open)(size_t capacity, uint64_t *number, holdall_error *error);
    holdall_status (*call)(uint64_t number, channel_call *call, holdall_error *error);
    void (*release)(uint64_t number);
} channel_host;

/* Call it before the process has a channel, or a second thread. */
void channel_set_host(const channel_host *keeper);
bool channel_has_host(void);

/* Takes over one of the host's references, even on failure. The identity of `*made` is that number. */
holdall_status channel_adopt(uint64_t number, channel **made, holdall_error *error);

/* Says that one of the host's channels has changed. */
void channel_host_changed(void);
