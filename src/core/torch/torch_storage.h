/* Lets a Torch7 storage, which may move when it is resized, and a storage of ours, which never moves, have the same
 * bytes.
 *
 * A Torch7 storage that crosses gets a proxy in the place of its allocator, which from then on sees each resize. If
 * a view of ours has the bytes, the resize is refused. If only a message has them, the Torch7 storage moves to a copy
 * and the message keeps the old block. So nothing of ours ever points at freed memory.
 *
 * All functions may be called from any thread, but not while another thread resizes the same storage. */
#pragma once

#include "core/torch/torch_runtime.h"

/* What the bytes cross for. */
typedef enum torch_purpose {
    TORCH_TO_SHARE, /* to ride in a message, and arrive as the very same Torch7 storage */
    TORCH_TO_COPY,  /* to be read at once, together with any tensors of ours that have the same bytes */
    TORCH_TO_VIEW   /* to be used on both sides, so that a resize is refused while ours exists */
} torch_purpose;

/* Gives a storage of ours on the bytes of `source`; for one purpose, it is the same one for as long as it lives. The
 * caller releases `*storage`. A part of a storage that has moved since is HOLDALL_INVALID. */
holdall_status torch_storage_lend(const torch_runtime *runtime, th_storage *source, holdall_dtype dtype,
                                  torch_purpose purpose, holdall_storage **storage, holdall_error *error);

/* Lends the Torch7 storage of this dtype that `storage` was lent by, or returns null. It may have been resized. */
th_storage *torch_storage_origin(const holdall_storage *storage, holdall_dtype dtype);

/* Lends an origin once more, to be viewed. */
holdall_status torch_storage_pin(th_storage *origin, holdall_storage **storage, holdall_error *error);

/* Gives the origin of `source`, or else a resizable Torch7 storage on its bytes, which must be writable: the same one
 * for as long as that lives and has not moved. The caller releases `*storage`.
 * The runtime may raise, and nothing is held then. */
holdall_status torch_storage_borrow(const torch_runtime *runtime, holdall_storage *source, holdall_dtype dtype,
                                    torch_purpose purpose, th_storage **storage, holdall_error *error);

/* The size in bytes of an origin that this thread has not met before, or else 0. Torch7 counts a storage only towards
 * the collector of the thread that allocates, and a storage that arrives again adds nothing to what a state holds. */
size_t torch_storage_count_arrival(th_storage *origin);

/* How many of a Torch7 storage's references belong to storages of ours. */
int torch_storage_loan_count(const th_storage *storage);

/* Whether its bytes came from malloc, and are its own. */
bool torch_storage_is_in_c_heap(const th_storage *storage);
