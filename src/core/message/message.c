#include "core/message/message.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"

struct holdall_message {
    atomic_size_t references;
    message_parts parts;
    holdall_tensor *tensors[]; /* the graph follows them */
};

holdall_status message_new(const message_parts *parts, holdall_message **message, holdall_error *error)
{
    holdall_message *made = malloc(sizeof *made + parts->tensor_count * sizeof(holdall_tensor *) + parts->graph_size);
    if (!made) return error_no_memory(error);
    atomic_init(&made->references, 1);
    for (size_t i = 0; i < parts->tensor_count; i++)
        made->tensors[i] = holdall_tensor_retain(parts->tensors[i]);
    uint8_t *graph = (uint8_t *)(made->tensors + parts->tensor_count);
    memcpy(graph, parts->graph, parts->graph_size);
    made->parts = (message_parts){graph, parts->graph_size, made->tensors, parts->tensor_count};
    *message = made;
    return HOLDALL_OK;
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
    free(message);
}
