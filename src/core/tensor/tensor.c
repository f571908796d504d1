/* The one checked constructor of tensors, and what they say about themselves. */
#include "core/tensor/tensor.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/error.h"
#include "core/tensor/dtype.h"

struct holdall_tensor {
    atomic_size_t references;
    holdall_storage *storage;
    size_t offset;
    int64_t count;
    holdall_dtype dtype;
    int rank;
    int64_t shape[]; /* the strides follow it */
};

const char *tensor_shape_text(int rank, const int64_t *shape, char text[SHAPE_TEXT_SIZE])
{
    size_t used = 0;
    text[0] = '\0';
    for (int i = 0; i < rank; i++)
        used += (size_t)snprintf(text + used, SHAPE_TEXT_SIZE - used, "%s%" PRId64, i ? "x" : "", shape[i]);
    return text;
}

static COLD holdall_status bad_shape(int rank, const int64_t *shape, const char *fault, holdall_error *error)
{
    char text[SHAPE_TEXT_SIZE];
    return error_set(error, HOLDALL_INVALID, "the shape [%s] %s", tensor_shape_text(rank, shape, text), fault);
}

static holdall_status count_elements(holdall_dtype dtype, int rank, const int64_t *shape, int64_t *count,
                                     holdall_error *error)
{
    *count = 0;
    if (!holdall_dtype_size(dtype)) return error_set(error, HOLDALL_INVALID, "%d is not a dtype", (int)dtype);
    if (rank < 0 || rank > HOLDALL_MAX_RANK)
        return error_set(error, HOLDALL_INVALID, "the rank %d is not from 0 to %d", rank, HOLDALL_MAX_RANK);
    if (rank > 0 && !shape) return error_set(error, HOLDALL_INVALID, "the shape is null");
    int64_t product = 1;
    bool empty = false;
    for (int i = 0; i < rank; i++) {
        if (shape[i] < 0) return bad_shape(rank, shape, "has a negative size", error);
        if (shape[i] == 0)
            empty = true;
        else if (__builtin_mul_overflow(product, shape[i], &product) || product > TENSOR_MAX_COUNT)
            return bad_shape(rank, shape, "has more than 2^53 elements", error);
    }
    *count = empty ? 0 : product;
    return HOLDALL_OK;
}

holdall_status tensor_measure(holdall_dtype dtype, int rank, const int64_t *shape, size_t *size, holdall_error *error)
{
    int64_t count;
    holdall_status status = count_elements(dtype, rank, shape, &count, error);
    return __builtin_mul_overflow(count, holdall_dtype_size(dtype), size) ? error_no_memory(error) : status;
}

/* The bytes that a view with elements reaches, and how many of them lie before its first. False if they overflow. */
static bool find_reach(holdall_dtype dtype, int rank, const int64_t *shape, const int64_t *strides, size_t *before,
                       size_t *size)
{
    size_t element_size = holdall_dtype_size(dtype);
    *before = 0;
    *size = element_size;
    for (int i = 0; i < rank; i++) {
        uint64_t step = strides[i] < 0 ? -(uint64_t)strides[i] : (uint64_t)strides[i];
        size_t distance;
        if (__builtin_mul_overflow(step, (uint64_t)(shape[i] - 1) * element_size, &distance) ||
            __builtin_add_overflow(*size, distance, size))
            return false;
        if (strides[i] < 0) *before += distance;
    }
    return true;
}

holdall_status tensor_measure_view(holdall_dtype dtype, int rank, const int64_t *shape, const int64_t *strides,
                                   size_t *offset, size_t *size, holdall_error *error)
{
    *offset = 0;
    holdall_status status = tensor_measure(dtype, rank, shape, size, error);
    if (status != HOLDALL_OK || !strides || *size == 0 || find_reach(dtype, rank, shape, strides, offset, size))
        return status;
    return bad_shape(rank, shape, "has strides that reach beyond any memory", error);
}

static bool find_own_reach(const holdall_tensor *tensor, size_t *before, size_t *size)
{
    *before = *size = 0;
    return tensor->count == 0 ||
           find_reach(tensor->dtype, tensor->rank, tensor->shape, holdall_tensor_strides(tensor), before, size);
}

static bool lies_in_storage(const holdall_tensor *tensor)
{
    size_t available = holdall_storage_size(tensor->storage), before, size;
    return tensor->offset <= available && find_own_reach(tensor, &before, &size) && before <= tensor->offset &&
           size - before <= available - tensor->offset;
}

static holdall_status check_placement(const holdall_tensor *tensor, holdall_error *error)
{
    const int64_t *strides = holdall_tensor_strides(tensor);
    const char *name = holdall_dtype_name(tensor->dtype);
    for (int i = 0; i < tensor->rank; i++)
        if (strides[i] < -TENSOR_MAX_COUNT || strides[i] > TENSOR_MAX_COUNT)
            return error_set(error, HOLDALL_INVALID, "the stride %" PRId64 " is beyond 2^53", strides[i]);
    if (tensor->offset % holdall_dtype_size(tensor->dtype) != 0 ||
        (uintptr_t)holdall_storage_data(tensor->storage) % dtype_alignment(tensor->dtype) != 0)
        return error_set(error, HOLDALL_INVALID, "a view of %s at byte %zu is misaligned", name, tensor->offset);
    if (lies_in_storage(tensor)) return HOLDALL_OK;
    char text[SHAPE_TEXT_SIZE];
    return error_set(error, HOLDALL_INVALID, "a view of %s[%s] at byte %zu reaches outside its storage of %zu bytes",
                     name, tensor_shape_text(tensor->rank, tensor->shape, text), tensor->offset,
                     holdall_storage_size(tensor->storage));
}

holdall_status holdall_tensor_new_view(holdall_storage *storage, holdall_dtype dtype, size_t offset, int rank,
                                       const int64_t *shape, const int64_t *strides, holdall_tensor **tensor,
                                       holdall_error *error)
{
    if (!storage) return error_set(error, HOLDALL_INVALID, "the storage is null");
    int64_t count;
    holdall_status status = count_elements(dtype, rank, shape, &count, error);
    if (status != HOLDALL_OK) return status;
    holdall_tensor *made = malloc(sizeof *made + 2 * (size_t)rank * sizeof *shape);
    if (!made) return error_no_memory(error);
    *made = (holdall_tensor){1, storage, offset, count, dtype, rank};
    int64_t row_major = 1;
    for (int i = rank - 1; i >= 0; i--) {
        made->shape[i] = shape[i];
        made->shape[rank + i] = strides ? strides[i] : row_major;
        if (shape[i] > 0) row_major *= shape[i];
    }
    status = check_placement(made, error);
    if (status != HOLDALL_OK) {
        free(made);
        return status;
    }
    holdall_storage_retain(storage);
    *tensor = made;
    return HOLDALL_OK;
}

holdall_status tensor_new_on(storage_maker make, holdall_dtype dtype, int rank, const int64_t *shape,
                             holdall_tensor **tensor, holdall_error *error)
{
    size_t size;
    holdall_storage *storage;
    holdall_status status = tensor_measure(dtype, rank, shape, &size, error);
    if (status == HOLDALL_OK) status = make(size, &storage, error);
    if (status != HOLDALL_OK) return status;
    status = holdall_tensor_new_view(storage, dtype, 0, rank, shape, NULL, tensor, error);
    holdall_storage_release(storage);
    return status;
}

holdall_status holdall_tensor_new(holdall_dtype dtype, int rank, const int64_t *shape, holdall_tensor **tensor,
                                  holdall_error *error)
{
    return tensor_new_on(holdall_storage_new, dtype, rank, shape, tensor, error);
}

holdall_status holdall_tensor_new_shared(holdall_dtype dtype, int rank, const int64_t *shape, holdall_tensor **tensor,
                                         holdall_error *error)
{
    return tensor_new_on(holdall_storage_new_shared, dtype, rank, shape, tensor, error);
}

holdall_status tensor_new_covering(holdall_storage *storage, holdall_dtype dtype, holdall_tensor **tensor,
                                   holdall_error *error)
{
    int64_t count = (int64_t)(holdall_storage_size(storage) / holdall_dtype_size(dtype));
    return holdall_tensor_new_view(storage, dtype, 0, 1, &count, NULL, tensor, error);
}

holdall_tensor *holdall_tensor_retain(holdall_tensor *tensor)
{
    atomic_fetch_add_explicit(&tensor->references, 1, memory_order_relaxed);
    return tensor;
}

void holdall_tensor_release(holdall_tensor *tensor)
{
    if (!tensor || atomic_fetch_sub_explicit(&tensor->references, 1, memory_order_acq_rel) != 1) return;
    holdall_storage_release(tensor->storage);
    free(tensor);
}

size_t tensor_references(const holdall_tensor *tensor)
{
    return atomic_load(&tensor->references);
}

holdall_storage *holdall_tensor_storage(const holdall_tensor *tensor)
{
    return tensor->storage;
}

void *holdall_tensor_data(const holdall_tensor *tensor)
{
    return (uint8_t *)holdall_storage_data(tensor->storage) + tensor->offset;
}

const int64_t *holdall_tensor_shape(const holdall_tensor *tensor)
{
    return tensor->shape;
}

const int64_t *holdall_tensor_strides(const holdall_tensor *tensor)
{
    return tensor->shape + tensor->rank;
}

holdall_dtype holdall_tensor_dtype(const holdall_tensor *tensor)
{
    return tensor->dtype;
}

int holdall_tensor_rank(const holdall_tensor *tensor)
{
    return tensor->rank;
}

int64_t holdall_tensor_count(const holdall_tensor *tensor)
{
    return tensor->count;
}

size_t holdall_tensor_offset(const holdall_tensor *tensor)
{
    return tensor->offset;
}

bool tensor_is_contiguous(const holdall_tensor *tensor)
{
    const int64_t *strides = holdall_tensor_strides(tensor);
    int64_t row_major = 1;
    for (int i = tensor->rank - 1; i >= 0 && tensor->count > 0; i--) {
        if (tensor->shape[i] > 1 && strides[i] != row_major) return false;
        row_major *= tensor->shape[i];
    }
    return true;
}

tensor_span tensor_span_of(const holdall_tensor *tensor)
{
    size_t before, size;
    (void)find_own_reach(tensor, &before, &size);
    return (tensor_span){tensor->offset - before, tensor->offset - before + size};
}

holdall_status tensor_check_writable(const holdall_tensor *tensor, holdall_error *error)
{
    if (!holdall_storage_is_read_only(tensor->storage)) return HOLDALL_OK;
    return error_set(error, HOLDALL_INVALID, "the tensor's storage is read-only; write to a clone");
}

bool tensor_covers_storage(const holdall_tensor *tensor)
{
    size_t size = holdall_dtype_size(holdall_tensor_dtype(tensor));
    return holdall_tensor_rank(tensor) == 1 && holdall_tensor_offset(tensor) == 0 &&
           (holdall_tensor_strides(tensor)[0] == 1 || holdall_tensor_count(tensor) <= 1) &&
           (size_t)holdall_tensor_count(tensor) == holdall_storage_size(holdall_tensor_storage(tensor)) / size;
}
