/* A message: graph bytes, and the tensors that they refer to by index. Bytes never hold a pointer or own a reference,
 * so decoding twice, or never, is safe. */
#pragma once

#include "holdall.h"

/* What a message consists of. It borrows everything. */
typedef struct message_parts {
    const uint8_t *graph;
    size_t graph_size;
    holdall_tensor *const *tensors; /* a bare storage is here as a tensor of rank 1 that covers it */
    size_t tensor_count;
} message_parts;

/* Copies the graph and retains the tensors. The caller releases `*message`. */
holdall_status message_new(const message_parts *parts, holdall_message **message, holdall_error *error);

/* Valid while the message lives. */
const message_parts *message_contents(const holdall_message *message);

/* For the census; other threads may change it at any time. */
size_t message_references(const holdall_message *message);
