#include "core/torch/torch_tensor.h"

#include "core/error.h"

static holdall_status view_of(const th_tensor *source, holdall_storage *storage, holdall_dtype dtype,
                              holdall_tensor **tensor, holdall_error *error)
{
    int64_t shape[HOLDALL_MAX_RANK], strides[HOLDALL_MAX_RANK];
    shape[0] = 0;
    strides[0] = 1;
    for (int axis = 0; axis < source->rank; axis++) {
        shape[axis] = source->shape[axis];
        strides[axis] = source->strides[axis];
    }
    size_t offset = (size_t)source->offset * holdall_dtype_size(dtype);
    if (source->rank == 0 && offset > holdall_storage_size(storage)) offset = 0;
    holdall_status status =
        holdall_tensor_new_view(storage, dtype, offset, source->rank ? source->rank : 1, shape, strides, tensor, error);
    return status == HOLDALL_INVALID ? error_set(error, status, "it reaches outside its storage") : status;
}

holdall_status torch_tensor_lend(const torch_runtime *runtime, const th_tensor *source, holdall_dtype dtype,
                                 torch_purpose purpose, holdall_tensor **tensor, holdall_error *error)
{
    if (source->rank > HOLDALL_MAX_RANK)
        return error_set(error, HOLDALL_INVALID, "it has more than %d dimensions", HOLDALL_MAX_RANK);
    holdall_storage *storage;
    holdall_status status = source->storage
                                ? torch_storage_lend(runtime, source->storage, dtype, purpose, &storage, error)
                                : holdall_storage_new(0, &storage, error);
    if (status != HOLDALL_OK) return status;
    status = view_of(source, storage, dtype, tensor, error);
    holdall_storage_release(storage);
    return status;
}

static holdall_status has_shrunk(holdall_error *error)
{
    return error_set(error, HOLDALL_EXPIRED,
                     "a Torch7 storage was made too short for its tensor after it was shared; share the value again");
}

holdall_status torch_tensor_move(const holdall_tensor *source, holdall_storage *storage, holdall_tensor **tensor,
                                 holdall_error *error)
{
    holdall_status status = holdall_tensor_new_view(
        storage, holdall_tensor_dtype(source), holdall_tensor_offset(source), holdall_tensor_rank(source),
        holdall_tensor_shape(source), holdall_tensor_strides(source), tensor, error);
    return status == HOLDALL_INVALID ? has_shrunk(error) : status;
}

static holdall_status copy_shape(const torch_runtime *runtime, const holdall_tensor *source, th_tensor *tensor,
                                 holdall_error *error)
{
    int rank = holdall_tensor_rank(source);
    ptrdiff_t size = (rank ? rank : 1) * (ptrdiff_t)sizeof(long);
    tensor->shape = runtime->allocate(size);
    tensor->strides = runtime->allocate(size);
    tensor->shape[0] = tensor->strides[0] = 1;

    const int64_t *shape = holdall_tensor_shape(source), *strides = holdall_tensor_strides(source);
    int64_t last = tensor->offset;
    for (int axis = 0; axis < rank; axis++) {
        if (strides[axis] < 0 && shape[axis] > 1)
            return error_set(error, HOLDALL_INCOMPATIBLE, "Torch7 has no negative strides; clone the tensor first");
        tensor->shape[axis] = shape[axis];
        tensor->strides[axis] = strides[axis] < 0 ? 1 : strides[axis];
        last += (shape[axis] - 1) * strides[axis];
    }
    if (last >= tensor->storage->count) return has_shrunk(error);
    tensor->rank = rank ? rank : 1;
    return HOLDALL_OK;
}

holdall_status torch_tensor_borrow(const torch_runtime *runtime, const holdall_tensor *source, torch_purpose purpose,
                                   th_tensor *tensor, holdall_error *error)
{
    holdall_storage *storage = holdall_tensor_storage(source);
    holdall_dtype dtype = holdall_tensor_dtype(source);
    if (holdall_storage_size(storage) == 0 && !torch_storage_origin(storage, dtype)) return HOLDALL_OK;
    holdall_status status = torch_storage_borrow(runtime, storage, dtype, purpose, &tensor->storage, error);
    if (status != HOLDALL_OK) return status;
    tensor->offset = (ptrdiff_t)(holdall_tensor_offset(source) / holdall_dtype_size(dtype));
    return holdall_tensor_count(source) ? copy_shape(runtime, source, tensor, error) : HOLDALL_OK;
}
