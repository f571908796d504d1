/* Plans the copy of a message's storages: which bytes are written, and where each tensor then finds its elements. */
#pragma once

#include "core/message/directory.h"
#include "core/message/message.h"
#include "core/tensor/gather.h"

typedef struct copy_plan copy_plan;

/* Reads no element. With `compact`, bytes that no view reaches are left out. The plan borrows the tensors, and the
 * caller frees `*plan`. */
holdall_status copy_plan_new(const message_parts *parts, bool compact, copy_plan **plan, holdall_error *error);

/* Accepts null. */
void copy_plan_free(copy_plan *plan);

/* Storages are numbered in the order of their first views. */
const directory *copy_plan_directory(const copy_plan *plan);

/* Lends the storage that the one with this index is copied from. */
holdall_storage *copy_plan_source(const copy_plan *plan, size_t storage);

/* The sum of the planned storages' sizes. */
uint64_t copy_plan_storage_bytes(const copy_plan *plan);

/* The bytes of one planned storage, to be read in parts of any size. It borrows the plan. */
typedef struct copy_plan_stream {
    const copy_plan *plan;
    size_t storage, next_piece, padding;
    gather piece;
} copy_plan_stream;

void copy_plan_stream_start(copy_plan_stream *stream, const copy_plan *plan, size_t storage);

/* Returns the number of bytes put in `out`, which is less than `room` only at the end. */
size_t copy_plan_stream_read(copy_plan_stream *stream, uint8_t *out, size_t room);

/* Copies one planned storage whole. `out` has room for the size that the directory gives. */
void copy_plan_write(const copy_plan *plan, size_t storage, uint8_t *out);

/* A directory_source for the plan's directory, which copies each into a new private storage. */
holdall_status copy_plan_make_storage(void *plan, size_t index, uint64_t size, holdall_storage **storage,
                                      holdall_error *error);

/* Makes a message of the same value that shares no storage with the original. With `compact`, only the bytes that its
 * views reach are copied. The caller releases `*copy`. */
holdall_status message_copy(holdall_message *original, bool compact, holdall_message **copy, holdall_error *error);
