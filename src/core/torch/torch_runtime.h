/* What holdall knows of TH, Torch7's C library: the layout of three structs, and a few functions that are found at run
 * time, as Torch7 is never linked. The structs are the same for every element type. */
#pragma once

#include <stdatomic.h>

#include "holdall.h"

typedef struct th_allocator {
    void *(*allocate)(void *context, ptrdiff_t size);
    void *(*reallocate)(void *context, void *data, ptrdiff_t size); /* may be null */
    void (*release)(void *context, void *data);
} th_allocator;

enum {
    TH_COUNTS_REFERENCES = 1,
    TH_RESIZES = 2,
    TH_RELEASES_DATA = 4,
    TH_IS_PART = 8
};

typedef struct th_storage {
    void *data;
    ptrdiff_t count;
    atomic_int references;
    char flags;
    const th_allocator *allocator;
    void *context;
    struct th_storage *whole; /* set only with TH_IS_PART */
} th_storage;

typedef struct th_tensor {
    long *shape;
    long *strides;
    int rank;            /* 0 for an empty tensor */
    th_storage *storage; /* may be null at rank 0 */
    ptrdiff_t offset;    /* in elements */
    atomic_int references;
    char flags;
} th_tensor;

/* All but `release_storage` may run the collector of this thread's Lua state, and fail by raising an error there. */
typedef struct torch_runtime {
    void *(*allocate)(ptrdiff_t size);
    th_tensor *(*new_tensor)(void);
    th_storage *(*new_storage)(void);
    void (*release_storage)(th_storage *storage);
    void (*raise)(const char *file, int line, const char *format, ...);
} torch_runtime;

/* Finds TH among the loaded libraries and keeps it loaded, or returns null. The result is valid for ever. */
const torch_runtime *torch_runtime_find(void);
