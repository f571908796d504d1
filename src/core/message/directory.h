/* The directory of a message's tensors as they are stored: the size of each storage, and each tensor as a view of one.
 * Strings, files and handles between processes all write it the same way, and differ in where the storages go. */
#pragma once

#include "core/collections/buffer.h"
#include "core/message/message.h"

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

static inline size_t directory_storage_count(const directory *contents)
{
    return BUFFER_COUNT(uint64_t, &contents->storage_sizes);
}

static inline uint64_t directory_storage_size(const directory *contents, size_t storage)
{
    return BUFFER_ITEMS(const uint64_t, &contents->storage_sizes)[storage];
}

static inline size_t directory_view_count(const directory *contents)
{
    return BUFFER_COUNT(directory_view, &contents->views);
}

/* The view's shape, and then its strides; null at rank 0. */
static inline int64_t *directory_dimensions(const directory *contents, const directory_view *view)
{
    return view->rank ? BUFFER_ITEMS(int64_t, &contents->dimensions) + view->dimensions : NULL;
}

/* Appends a view, with copies of `view.rank` sizes and strides. Returns false if memory is short. */
bool directory_add_view(directory *contents, directory_view view, const int64_t *shape, const int64_t *strides);

/* Sets each `written_size`. Call it once the directory is complete. */
void directory_measure(directory *contents);

/* `bytes` has room for `written_size`. */
void directory_write(const directory *contents, uint8_t *bytes);

/* Reads exactly `size` bytes that nobody vouches for into an empty directory, which the caller frees, also after a
 * failure. Whether a view fits its storage is left to the tensors. `origin` is the offset of `bytes`, for errors. */
holdall_status directory_read(const uint8_t *bytes, size_t size, uint64_t origin, directory *contents,
                              holdall_error *error);

/* Takes what the storages and tensors will need off `*budget`, or returns HOLDALL_TOO_LARGE. `with_elements` counts
 * the storages' own bytes too. */
holdall_status directory_charge(const directory *contents, bool with_elements, uint64_t *budget, holdall_error *error);

/* Gives the storage with an index, of exactly `size` bytes, for the caller to release. Called once each, in order. */
typedef holdall_status (*directory_source)(void *context, size_t index, uint64_t size, holdall_storage **storage,
                                           holdall_error *error);

/* Appends a holdall_tensor pointer for each view to `tensors`. The caller releases those, also after a failure. */
holdall_status directory_make_tensors(const directory *contents, directory_source source, void *context,
                                      buffer *tensors, holdall_error *error);

/* Makes a message of those tensors and a copy of the graph. The caller releases `*message`. */
holdall_status directory_make_message(const directory *contents, directory_source source, void *context,
                                      const uint8_t *graph, size_t graph_size, holdall_message **message,
                                      holdall_error *error);
