/* Moves elements from strided memory into a tensor, in an order that suits the cache, and converts them on the way. */
#pragma once

#include "holdall.h"

/* Elements in the shape of the target. */
typedef struct transfer_source {
    holdall_dtype dtype;
    const void *data;
    const int64_t *strides;
    const int64_t *picks; /* if not null, the offset in bytes of each slice of `dimension`, in place of its stride */
    int dimension;
} transfer_source;

/* The source does not overlap the target. If an element is refused, nothing is written. Where the target overlaps
 * itself, the last element in row-major order stays, unless there are picks. */
holdall_status transfer_run(const holdall_tensor *to, const transfer_source *from, holdall_error *error);
