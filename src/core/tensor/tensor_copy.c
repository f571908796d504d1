/* The operations that write a tensor's elements: fill, copy, clone and take. They check, and transfer.c moves. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/os/available_memory.h"
#include "core/os/pages.h"
#include "core/tensor/dtype.h"
#include "core/tensor/storage.h"
#include "core/tensor/tensor.h"
#include "core/tensor/transfer.h"

enum {
    MOST_REPEATED_WRITES = 1 << 28 /* a tiny view that overlaps itself can have years' worth of elements */
};

/* Refuses endless work, and readies a storage that is about to be written whole. */
static holdall_status prepare_writes(const holdall_tensor *tensor, int64_t count, holdall_error *error)
{
    const holdall_storage *storage = holdall_tensor_storage(tensor);
    size_t size = holdall_dtype_size(holdall_tensor_dtype(tensor)), total = holdall_storage_size(storage);
    tensor_span span = tensor_span_of(tensor);
    int64_t places = (int64_t)((span.end - span.begin) / size);
    if (count - places > MOST_REPEATED_WRITES)
        return error_set(error, HOLDALL_TOO_LARGE,
                         "%" PRId64 " writes to a view that overlaps itself in %" PRId64 " elements; narrow it first",
                         count, places);
    if (storage_kind_of(storage) == STORAGE_PRIVATE && (uint64_t)count >= total / size)
        pages_prefer_huge(holdall_storage_data(storage), total);
    return HOLDALL_OK;
}

holdall_status tensor_fill(holdall_tensor *tensor, const element *value, holdall_error *error)
{
    static const int64_t no_strides[HOLDALL_MAX_RANK];
    holdall_dtype dtype = holdall_tensor_dtype(tensor);
    uint8_t pattern[DTYPE_MAX_SIZE];
    holdall_status status = tensor_check_writable(tensor, error);
    if (status != HOLDALL_OK) return status;
    if (!element_store(dtype, pattern, value)) return element_refusal(dtype, value, error);
    int64_t count = holdall_tensor_count(tensor);
    for (int i = 0; count > 0 && i < holdall_tensor_rank(tensor); i++)
        if (holdall_tensor_strides(tensor)[i] == 0) count /= holdall_tensor_shape(tensor)[i]; /* written once */
    status = prepare_writes(tensor, count, error);
    transfer_source source = {.dtype = dtype, .data = pattern, .strides = no_strides};
    return status != HOLDALL_OK ? status : transfer_run(tensor, &source, error);
}

holdall_status holdall_tensor_fill(holdall_tensor *tensor, double value, holdall_error *error)
{
    return tensor_fill(tensor, &(element){ELEMENT_REAL, .real = value}, error);
}

static transfer_source source_of(const holdall_tensor *tensor)
{
    return (transfer_source){holdall_tensor_dtype(tensor), holdall_tensor_data(tensor), holdall_tensor_strides(tensor),
                             NULL, 0};
}

static holdall_status transfer_to_new(holdall_dtype dtype, int rank, const int64_t *shape, transfer_source source,
                                      holdall_tensor **made, holdall_error *error)
{
    holdall_tensor *fresh = NULL;
    holdall_status status = tensor_new_on(storage_new_uninitialised, dtype, rank, shape, &fresh, error);
    if (status == HOLDALL_OK) status = transfer_run(fresh, &source, error);
    if (status == HOLDALL_OK)
        *made = fresh;
    else
        holdall_tensor_release(fresh);
    return status;
}

holdall_status holdall_tensor_new_clone(const holdall_tensor *tensor, holdall_tensor **made, holdall_error *error)
{
    return transfer_to_new(holdall_tensor_dtype(tensor), holdall_tensor_rank(tensor), holdall_tensor_shape(tensor),
                           source_of(tensor), made, error);
}

/* By address, as two storages may wrap the same memory. */
static bool may_overlap(const holdall_tensor *a, const holdall_tensor *b)
{
    uintptr_t a_base = (uintptr_t)holdall_storage_data(holdall_tensor_storage(a));
    uintptr_t b_base = (uintptr_t)holdall_storage_data(holdall_tensor_storage(b));
    tensor_span a_span = tensor_span_of(a), b_span = tensor_span_of(b);
    return a_base + a_span.begin < b_base + b_span.end && b_base + b_span.begin < a_base + a_span.end;
}

/* `source` reads from `from`. */
static holdall_status transfer_between(const holdall_tensor *to, const holdall_tensor *from, transfer_source source,
                                       holdall_error *error)
{
    if (!may_overlap(to, from)) return transfer_run(to, &source, error);
    holdall_tensor *aside = NULL;
    holdall_status status = transfer_to_new(holdall_tensor_dtype(to), holdall_tensor_rank(to), holdall_tensor_shape(to),
                                            source, &aside, error);
    if (!aside) return status;
    source = source_of(aside);
    status = transfer_run(to, &source, error);
    holdall_tensor_release(aside);
    return status;
}

/* Checks that elements in this shape may be written to `to`. */
static holdall_status prepare_target(const holdall_tensor *to, int rank, const int64_t *shape, holdall_error *error)
{
    holdall_status status = tensor_check_writable(to, error);
    if (status != HOLDALL_OK) return status;
    if (holdall_tensor_rank(to) == rank && memcmp(holdall_tensor_shape(to), shape, (size_t)rank * sizeof *shape) == 0)
        return prepare_writes(to, holdall_tensor_count(to), error);
    char to_text[SHAPE_TEXT_SIZE], from_text[SHAPE_TEXT_SIZE];
    return error_set(error, HOLDALL_INVALID, "cannot copy the shape [%s] into the shape [%s]",
                     tensor_shape_text(rank, shape, from_text),
                     tensor_shape_text(holdall_tensor_rank(to), holdall_tensor_shape(to), to_text));
}

holdall_status holdall_tensor_copy(holdall_tensor *to, const holdall_tensor *from, holdall_error *error)
{
    holdall_dtype dtype = holdall_tensor_dtype(to);
    size_t size = (size_t)holdall_tensor_count(to) * holdall_dtype_size(dtype);
    holdall_status status = prepare_target(to, holdall_tensor_rank(from), holdall_tensor_shape(from), error);
    if (status != HOLDALL_OK || size == 0) return status;
    if (dtype != holdall_tensor_dtype(from) || !tensor_is_contiguous(to) || !tensor_is_contiguous(from))
        return transfer_between(to, from, source_of(from), error);
    memmove(holdall_tensor_data(to), holdall_tensor_data(from), size); /* which needs no copy for an overlap */
    return HOLDALL_OK;
}

/* Gives the offset of each slice. An index is read once, as `take` itself or another thread may write to it. */
static holdall_status find_slices(const holdall_tensor *from, int dimension, const holdall_tensor *indices,
                                  int64_t *picks, holdall_error *error)
{
    int64_t count = holdall_tensor_count(indices), stride = holdall_tensor_strides(indices)[0];
    int64_t size = holdall_tensor_shape(from)[dimension];
    uint64_t step = (uint64_t)holdall_tensor_strides(from)[dimension] * holdall_dtype_size(holdall_tensor_dtype(from));
    const volatile int64_t *list = holdall_tensor_data(indices);
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        uint64_t index = (uint64_t)list[i * stride] - 1;
        if (UNLIKELY(index >= (uint64_t)size))
            return error_set(error, HOLDALL_INVALID, "index %" PRId64 " at [%" PRId64 "] is out of range 1 to %" PRId64,
                             (int64_t)(index + 1), i + 1, size);
        picks[i] = (int64_t)(index * step); /* it wraps only for an empty tensor, of which nothing is read */
    }
    return HOLDALL_OK;
}

static holdall_status take_by_int64(const holdall_tensor *from, int dimension, const holdall_tensor *indices,
                                    holdall_tensor **to, holdall_error *error)
{
    int rank = holdall_tensor_rank(from);
    int64_t shape[HOLDALL_MAX_RANK];
    memcpy(shape, holdall_tensor_shape(from), (size_t)rank * sizeof *shape);
    shape[dimension] = holdall_tensor_count(indices);
    holdall_status status = *to ? prepare_target(*to, rank, shape, error) : HOLDALL_OK;
    if (status != HOLDALL_OK) return status;

    size_t size = ((size_t)shape[dimension] + 1) * sizeof(int64_t);
    int64_t *picks = available_memory_allows(size) ? malloc(size) : NULL;
    if (!picks) return error_no_memory(error);
    transfer_source source = source_of(from);
    source.picks = picks;
    source.dimension = dimension;
    status = find_slices(from, dimension, indices, picks, error);
    if (status == HOLDALL_OK)
        status = *to ? transfer_between(*to, from, source, error)
                     : transfer_to_new(source.dtype, rank, shape, source, to, error);
    free(picks);
    return status;
}

holdall_status tensor_take(const holdall_tensor *from, int dimension, const holdall_tensor *indices,
                           holdall_tensor **to, holdall_error *error)
{
    if (holdall_tensor_dtype(indices) == HOLDALL_INT64) return take_by_int64(from, dimension, indices, to, error);
    holdall_tensor *converted = NULL;
    holdall_status status =
        transfer_to_new(HOLDALL_INT64, 1, holdall_tensor_shape(indices), source_of(indices), &converted, error);
    if (converted) status = take_by_int64(from, dimension, converted, to, error);
    holdall_tensor_release(converted);
    return status;
}
