/* The directory of a message's tensors as they are stored: the size of each storage, and each tensor as a view of one.
 * Strings, files and handles between processes all write it the same way, and differ in where the storages go. */
#ifndef HOLDALL_CORE_DIRECTORY_H
#define HOLDALL_CORE_DIRECTORY_H

#include "core/buffer.h"
#include "holdall.h"

typedef struct directory_view {
    size_t storage;  /* an index */
    uint64_t offset; /* in bytes */
    holdall_dtype dtype;
    int rank;
    size_t dimensions;   /* where in `directory.dimensions` its shape starts; its strides follow */
    size_t written_size; /* of this entry, in the directory's bytes */
} directory_view;

/* A zeroed directory is empty and valid. */
typedef struct directory {
    buffer storage_sizes; /* uint64_t */
    buffer views;         /* directory_view, in the order of the message's tensors */
    buffer dimensions;    /* int64_t */
    size_t written_size;  /* of the whole directory */
} directory;

void directory_free(directory *contents);

#endif
