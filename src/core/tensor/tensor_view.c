/* Views made from other views. */
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/tensor/tensor.h"

typedef struct view {
    size_t offset;
    int rank;
    int64_t shape[HOLDALL_MAX_RANK], strides[HOLDALL_MAX_RANK];
} view;

/* Starts from the tensor's own view, if it has the dimension. */
static holdall_status view_along(const holdall_tensor *tensor, int dimension, view *draft, holdall_error *error)
{
    draft->offset = holdall_tensor_offset(tensor);
    draft->rank = holdall_tensor_rank(tensor);
    memcpy(draft->shape, holdall_tensor_shape(tensor), (size_t)draft->rank * sizeof(int64_t));
    memcpy(draft->strides, holdall_tensor_strides(tensor), (size_t)draft->rank * sizeof(int64_t));
    if (dimension >= 0 && dimension < draft->rank) return HOLDALL_OK;
    return error_set(error, HOLDALL_INVALID, "a tensor of rank %d has no dimension %d", draft->rank, dimension);
}

static holdall_status view_finish(const holdall_tensor *tensor, const view *draft, holdall_tensor **made,
                                  holdall_error *error)
{
    return holdall_tensor_new_view(holdall_tensor_storage(tensor), holdall_tensor_dtype(tensor), draft->offset,
                                   draft->rank, draft->shape, draft->strides, made, error);
}

static holdall_status view_range(const holdall_tensor *tensor, int dimension, int64_t first, int64_t length,
                                 view *draft, holdall_error *error)
{
    holdall_status status = view_along(tensor, dimension, draft, error);
    if (status != HOLDALL_OK) return status;
    int64_t size = draft->shape[dimension];
    if (first < 0 || length < 0 || first > size || length > size - first)
        return error_set(error, HOLDALL_INVALID,
                         "a length of %" PRId64 " from index %" PRId64 " is outside dimension %d, of size %" PRId64,
                         length, first, dimension, size);
    draft->shape[dimension] = length;
    /* An empty view has no first element to move to. */
    if (length > 0 && holdall_tensor_count(tensor) > 0)
        draft->offset += (size_t)(first * draft->strides[dimension]) * holdall_dtype_size(holdall_tensor_dtype(tensor));
    return HOLDALL_OK;
}

holdall_status holdall_tensor_new_narrow(const holdall_tensor *tensor, int dimension, int64_t first, int64_t length,
                                         holdall_tensor **made, holdall_error *error)
{
    view draft;
    holdall_status status = view_range(tensor, dimension, first, length, &draft, error);
    return status != HOLDALL_OK ? status : view_finish(tensor, &draft, made, error);
}

holdall_status holdall_tensor_new_select(const holdall_tensor *tensor, int dimension, int64_t index,
                                         holdall_tensor **made, holdall_error *error)
{
    view draft;
    holdall_status status = view_range(tensor, dimension, index, 1, &draft, error);
    if (status != HOLDALL_OK) return status;
    draft.rank--;
    for (int i = dimension; i < draft.rank; i++) {
        draft.shape[i] = draft.shape[i + 1];
        draft.strides[i] = draft.strides[i + 1];
    }
    return view_finish(tensor, &draft, made, error);
}

holdall_status holdall_tensor_new_transpose(const holdall_tensor *tensor, int a, int b, holdall_tensor **made,
                                            holdall_error *error)
{
    view draft;
    holdall_status status = view_along(tensor, a, &draft, error);
    if (status == HOLDALL_OK) status = view_along(tensor, b, &draft, error);
    if (status != HOLDALL_OK) return status;
    const int64_t *shape = holdall_tensor_shape(tensor), *strides = holdall_tensor_strides(tensor);
    draft.shape[a] = shape[b];
    draft.shape[b] = shape[a];
    draft.strides[a] = strides[b];
    draft.strides[b] = strides[a];
    return view_finish(tensor, &draft, made, error);
}

/* Finds strides that visit the same elements in the same order. From the last dimension on, each new one is cut from a
 * run of evenly spaced elements, which takes in the next old dimension when it does not divide. */
static bool restride(const holdall_tensor *tensor, int rank, const int64_t *shape, int64_t *strides)
{
    const int64_t *old_shape = holdall_tensor_shape(tensor), *old_strides = holdall_tensor_strides(tensor);
    int old = holdall_tensor_rank(tensor);
    int64_t run = 1, step = 1;
    for (int i = rank - 1; i >= 0; i--) {
        while (run % shape[i] != 0) {
            if (old_shape[--old] == 1) continue;
            if (run == 1) step = old_strides[old];
            if (old_strides[old] != step * run) return false;
            run *= old_shape[old];
        }
        strides[i] = step;
        run /= shape[i];
        step *= shape[i];
    }
    return true;
}

holdall_status holdall_tensor_new_reshape(const holdall_tensor *tensor, int rank, const int64_t *shape,
                                          holdall_tensor **made, holdall_error *error)
{
    holdall_dtype dtype = holdall_tensor_dtype(tensor);
    int64_t count = holdall_tensor_count(tensor), strides[HOLDALL_MAX_RANK];
    char text[SHAPE_TEXT_SIZE];
    size_t size;
    holdall_status status = tensor_measure(dtype, rank, shape, &size, error);
    if (status != HOLDALL_OK) return status;
    if (size / holdall_dtype_size(dtype) != (uint64_t)count)
        return error_set(error, HOLDALL_INVALID, "the shape [%s] does not have the tensor's %" PRId64 " elements",
                         tensor_shape_text(rank, shape, text), count);
    bool contiguous = tensor_is_contiguous(tensor);
    if (!contiguous && !restride(tensor, rank, shape, strides))
        return error_set(error, HOLDALL_INVALID, "no view of this tensor has the shape [%s]; reshape a clone",
                         tensor_shape_text(rank, shape, text));
    return holdall_tensor_new_view(holdall_tensor_storage(tensor), dtype, holdall_tensor_offset(tensor), rank, shape,
                                   contiguous ? NULL : strides, made, error);
}
