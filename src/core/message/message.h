/* A message: graph bytes, and the tensors and channels that they refer to by index. Bytes never hold a pointer or own a
 * reference, so decoding twice, or never, is safe. */
#pragma once

#include "holdall.h"

typedef struct channel channel;

/* What a message consists of. It borrows everything. */
typedef struct message_parts {
    const uint8_t *graph;
    size_t graph_size;
    holdall_tensor *const *tensors; /* a bare storage is here as a tensor of rank 1 that covers it */
    size_t tensor_count;
    channel *const *channels;
    size_t channel_count;
} message_parts;

/* Copies the graph and retains the rest. The caller releases `*message`. */
holdall_status message_new(const message_parts *parts, holdall_message **message, holdall_error *error);

/* Replaces `*message`, which has no channels, with one that has these. On failure it releases it, and leaves null. */
holdall_status message_add_channels(holdall_message **message, channel *const *channels, size_t count,
                                    holdall_error *error);

/* Valid while the message lives. */
const message_parts *message_contents(const holdall_message *message);

/* For the census; other threads may change it at any time. */
size_t message_references(const holdall_message *message);
