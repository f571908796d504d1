/* Counts the bytes of long work, and tells a listener now and then. A zeroed one tells nobody. */
#pragma once

#include "core/error.h"

enum {
    PROGRESS_STEP = 4 << 20
};

typedef struct progress progress;

struct progress {
    bool (*listener)(const progress *work); /* returns false to stop the work */
    void *context;
    uint64_t done, total; /* a total of 0 is not known */
};

/* Returns HOLDALL_CANCELLED if the listener says so. */
static inline holdall_status progress_add(progress *work, uint64_t bytes, holdall_error *error)
{
    uint64_t before = work->done;
    work->done += bytes;
    if (work->total != 0 && work->done > work->total) work->done = work->total;
    if (!work->listener || before / PROGRESS_STEP == work->done / PROGRESS_STEP || work->listener(work))
        return HOLDALL_OK;
    return error_set(error, HOLDALL_CANCELLED, "the progress callback stopped the work");
}
