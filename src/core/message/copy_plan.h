/* Plans the copy of a message's storages: which bytes are written, and where each tensor then finds its elements. */
#ifndef HOLDALL_CORE_MESSAGE_COPY_PLAN_H
#define HOLDALL_CORE_MESSAGE_COPY_PLAN_H

#include "core/message/directory.h"
#include "core/message/message.h"
#include "core/tensor/gather.h"

typedef struct layout layout;

/* Reads no element. With `compact`, bytes that no view reaches are left out. The plan borrows the tensors, and the
 * caller frees `*plan`. */
holdall_status layout_new(const message_parts *parts, bool compact, layout **plan, holdall_error *error);

/* Accepts null. */
void layout_free(layout *plan);

/* Storages are numbered in the order of their first views. */
const directory *layout_directory(const layout *plan);

/* Lends the storage that the one with this index is copied from. */
holdall_storage *layout_source(const layout *plan, size_t storage);

/* The sum of the planned storages' sizes. */
uint64_t layout_storage_bytes(const layout *plan);

/* The bytes of one planned storage, to be read in parts of any size. It borrows the plan. */
typedef struct layout_stream {
    const layout *plan;
    size_t storage, next_piece, padding;
    gather piece;
} layout_stream;

void layout_stream_start(layout_stream *stream, const layout *plan, size_t storage);

/* Returns the number of bytes put in `out`, which is less than `room` only at the end. */
size_t layout_stream_read(layout_stream *stream, uint8_t *out, size_t room);

/* Copies one planned storage whole. `out` has room for the size that the directory gives. */
void layout_copy(const layout *plan, size_t storage, uint8_t *out);

#endif
