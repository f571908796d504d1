/* Reads strided memory as one stream of bytes, in parts of any size. */
#pragma once

#include "holdall.h"

typedef struct gather_axis {
    int64_t count; /* at least 1 */
    int64_t pitch; /* in bytes */
} gather_axis;

/* It borrows the memory. A zeroed one is at its end. */
typedef struct gather {
    const uint8_t *run; /* the bytes in a row that are being read; null at the end */
    size_t run_size, run_read;
    int rank;
    gather_axis axes[HOLDALL_MAX_RANK]; /* innermost first */
    int64_t indices[HOLDALL_MAX_RANK];
} gather;

/* Starts on the runs of `run_size` bytes at `first` and at each step along the axes, which come outermost first. */
void gather_start(gather *stream, const void *first, size_t run_size, const gather_axis *axes, int rank);

/* Starts on a tensor's elements, in row-major order. */
void gather_start_tensor(gather *stream, const holdall_tensor *tensor);

/* Returns the number of bytes put in `out`, which is less than `room` only at the end. */
size_t gather_read(gather *stream, uint8_t *out, size_t room);
