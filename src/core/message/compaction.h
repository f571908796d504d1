/* Finds the parts of one storage that its views reach, and where each view lies once those parts are packed together.
 *
 * Views are told apart by their spans. Those whose spans overlap are tried as rows and columns of some pitch, and told
 * apart by their columns, and so on inwards. Views that stay together get the smallest box around them. Where that
 * saves nothing they get their span: a row and a column that cross keep their whole matrix. No element is ever visited.
 */
#pragma once

#include "core/collections/buffer.h"
#include "core/tensor/gather.h"

/* A strided box of the storage, which is copied with `padding` zeros before it. */
typedef struct compaction_piece {
    size_t padding;
    size_t source; /* an offset */
    size_t run_size;
    size_t first_axis; /* an index into `compaction.axes` */
    int rank;
} compaction_piece;

/* A zeroed one is empty and valid. Its owner frees both buffers. */
typedef struct compaction {
    buffer pieces; /* compaction_piece */
    buffer axes;   /* gather_axis */
} compaction;

typedef struct compaction_view {
    const holdall_tensor *tensor; /* not empty */
    uint64_t *offset;             /* these two receive the view's place in the packed storage */
    int64_t *strides;

    /* The rest is working space. The view covers `extent` bytes from `position` on, within a row of the axes so far. */
    int64_t position, extent;
    int64_t row;        /* its number among all the rows of the box */
    int64_t key;        /* what the views are being sorted by */
    uint32_t unsettled; /* a bit for each dimension that moves within a row */
} compaction_view;

/* Appends the pieces for `count` views of one storage, at least one, and gives their packed size. Reorders the views.
 * Returns false if memory is short. */
bool compaction_add(compaction *plan, compaction_view *views, size_t count, uint64_t *packed_size);

/* Appends one piece: the first `size` bytes as they are. Returns false if memory is short. */
bool compaction_add_whole(compaction *plan, size_t size);
