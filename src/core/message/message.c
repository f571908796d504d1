#include "core/message/message.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/message/channel.h"

struct holdall_message {
    atomic_size_t references;
    message_parts parts;
    holdall_tensor *tensors[]; /* the channels follow them, and then the graph */
};

holdall_status message_new(const message_parts *parts, holdall_message **message, holdall_error *error)
{
    size_t pointers = parts->tensor_count + parts->channel_count;
    holdall_message *made = malloc(sizeof *made + pointers * sizeof(void *) + parts->graph_size);
    if (!made) return error_no_memory(error);
    atomic_init(&made->references, 1);
    for (size_t i = 0; i < parts->tensor_count; i++)
        made->tensors[i] = holdall_tensor_retain(parts->tensors[i]);
    channel **channels = (channel **)(made->tensors + parts->tensor_count);
    for (size_t i = 0; i < parts->channel_count; i++)
        channels[i] = channel_retain(parts->channels[i]);
    uint8_t *graph = (uint8_t *)(channels + parts->channel_count);
    memcpy(graph, parts->graph, parts->graph_size);
    made->parts =
        (message_parts){graph, parts->graph_size, made->tensors, parts->tensor_count, channels, parts->channel_count};
    *message = made;
    return HOLDALL_OK;
}

holdall_status message_add_channels(holdall_message **message, channel *const *channels, size_t count,
                                    holdall_error *error)
{
    if (count == 0) return HOLDALL_OK;
    holdall_message *bare = *message;
    message_parts parts = bare->parts;
    parts.channels = channels;
    parts.channel_count = count;
    *message = NULL;
    holdall_status status = message_new(&parts, message, error);
    holdall_message_release(bare);
    return status;
}

const message_parts *message_contents(const holdall_message *message)
{
    return &message->parts;
}

size_t message_references(const holdall_message *message)
{
    return atomic_load(&message->references);
}

holdall_message *holdall_message_retain(holdall_message *message)
{
    atomic_fetch_add_explicit(&message->references, 1, memory_order_relaxed);
    return message;
}

void holdall_message_release(holdall_message *message)
{
    if (!message || atomic_fetch_sub_explicit(&message->references, 1, memory_order_acq_rel) != 1) return;
    for (size_t i = 0; i < message->parts.tensor_count; i++)
        holdall_tensor_release(message->tensors[i]);
    for (size_t i = 0; i < message->parts.channel_count; i++)
        channel_release(message->parts.channels[i]);
    free(message);
}
