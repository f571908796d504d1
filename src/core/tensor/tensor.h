/* What the library's own modules may ask of a tensor, beyond holdall.h. The caller releases every `*tensor`. */
#pragma once

#include "core/tensor/element.h"
#include "holdall.h"

/* No size, stride or element count is larger, so each is exact as a Lua number. In an empty tensor this holds for the
 * product of the other sizes. */
#define TENSOR_MAX_COUNT (INT64_C(1) << 53)

/* Checks a shape as the constructor does, and gives the bytes of a row-major tensor that has it. */
holdall_status tensor_measure(holdall_dtype dtype, int rank, const int64_t *shape, size_t *size, holdall_error *error);

/* The same for any strides: the bytes that a view reaches, and its first element's offset in them. */
holdall_status tensor_measure_view(holdall_dtype dtype, int rank, const int64_t *shape, const int64_t *strides,
                                   size_t *offset, size_t *size, holdall_error *error);

typedef holdall_status (*storage_maker)(size_t size, holdall_storage **storage, holdall_error *error);

/* A row-major tensor on a storage from `make`, such as storage_new_uninitialised. */
holdall_status tensor_new_on(storage_maker make, holdall_dtype dtype, int rank, const int64_t *shape,
                             holdall_tensor **tensor, holdall_error *error);

/* A tensor of rank 1 over all whole elements of a storage. */
holdall_status tensor_new_covering(holdall_storage *storage, holdall_dtype dtype, holdall_tensor **tensor,
                                   holdall_error *error);

/* Whether the elements lie in row-major order with no gap. An empty tensor's do. */
bool tensor_is_contiguous(const holdall_tensor *tensor);

/* The bytes of a storage from a tensor's lowest element to the end of its highest. Empty for an empty tensor. */
typedef struct tensor_span {
    size_t begin, end;
} tensor_span;

tensor_span tensor_span_of(const holdall_tensor *tensor);

/* For the census; other threads may change it at any time. */
size_t tensor_references(const holdall_tensor *tensor);

/* HOLDALL_INVALID if the storage is read-only. */
holdall_status tensor_check_writable(const holdall_tensor *tensor, holdall_error *error);

/* Sets every element. Fails, and writes nothing, as holdall_tensor_copy does. */
holdall_status tensor_fill(holdall_tensor *tensor, const element *value, holdall_error *error);

/* Copies the slices of one of `from`'s dimensions at `indices`, which have rank 1 and count from 1. They go into `*to`
 * as by holdall_tensor_copy; or, if that is null, into a new tensor, which the caller releases. */
holdall_status tensor_take(const holdall_tensor *from, int dimension, const holdall_tensor *indices,
                           holdall_tensor **to, holdall_error *error);

/* Writes "60000x784" or, for rank 0, "". Returns `text`. */
enum {
    SHAPE_TEXT_SIZE = HOLDALL_MAX_RANK * 21
};
const char *tensor_shape_text(int rank, const int64_t *shape, char text[SHAPE_TEXT_SIZE]);

/* Whether the tensor has rank 1, and is all of its storage. */
bool tensor_covers_storage(const holdall_tensor *tensor);
