/* Tensors to and from DLPack, in both its forms, whichever version of its header the build has. */
#include <dlpack/dlpack.h>
#include <stdlib.h>

#include "core/error.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor.h"

#ifndef DLPACK_MAJOR_VERSION
struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
};
#endif

/* Numbers of DLPack 1.1 that older headers lack. */
enum {
    MAJOR_VERSION = 1,
    MINOR_VERSION = 1,
    FLAG_READ_ONLY = 1,
    CODE_BOOL = 6,
    CODE_FLOAT8_E4M3FN = 10,
    CODE_FLOAT8_E5M2 = 12
};

static DLDataType type_of(holdall_dtype dtype)
{
    static const uint8_t codes[DTYPE_COUNT] = {
        [HOLDALL_BOOL] = CODE_BOOL,
        [HOLDALL_INT8] = kDLInt,
        [HOLDALL_INT16] = kDLInt,
        [HOLDALL_INT32] = kDLInt,
        [HOLDALL_INT64] = kDLInt,
        [HOLDALL_UINT8] = kDLUInt,
        [HOLDALL_UINT16] = kDLUInt,
        [HOLDALL_UINT32] = kDLUInt,
        [HOLDALL_UINT64] = kDLUInt,
        [HOLDALL_FLOAT8_E4M3] = CODE_FLOAT8_E4M3FN,
        [HOLDALL_FLOAT8_E5M2] = CODE_FLOAT8_E5M2,
        [HOLDALL_FLOAT16] = kDLFloat,
        [HOLDALL_BFLOAT16] = kDLBfloat,
        [HOLDALL_FLOAT32] = kDLFloat,
        [HOLDALL_FLOAT64] = kDLFloat,
        [HOLDALL_COMPLEX64] = kDLComplex,
        [HOLDALL_COMPLEX128] = kDLComplex,
    };
    return (DLDataType){.code = codes[dtype], .bits = (uint8_t)(8 * holdall_dtype_size(dtype)), .lanes = 1};
}

static bool find_dtype(DLDataType type, holdall_dtype *dtype)
{
    for (int i = 0; i < DTYPE_COUNT; i++) {
        *dtype = (holdall_dtype)i;
        DLDataType known = type_of(*dtype);
        if (known.code == type.code && known.bits == type.bits && known.lanes == type.lanes) return true;
    }
    return false;
}

/* Import */

/* How imported memory is given back. Empty until the import has succeeded. */
typedef struct lender {
    struct DLManagedTensor *unversioned;
    struct DLManagedTensorVersioned *versioned;
} lender;

static void give_back(void *context)
{
    lender *from = context;
    if (from->unversioned && from->unversioned->deleter) from->unversioned->deleter(from->unversioned);
    if (from->versioned && from->versioned->deleter) from->versioned->deleter(from->versioned);
    free(from);
}

static holdall_status check_supported(const DLTensor *source, holdall_dtype *dtype, holdall_error *error)
{
    int device = (int)source->device.device_type;
    if (!find_dtype(source->dtype, dtype))
        return error_set(error, HOLDALL_INCOMPATIBLE, "no dtype is DLPack's code %d with %d bits and %d lanes",
                         source->dtype.code, source->dtype.bits, source->dtype.lanes);
    if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost)
        return error_set(error, HOLDALL_INCOMPATIBLE, "the DLPack tensor is on device type %d; move it to the CPU",
                         device);
    return HOLDALL_OK;
}

static holdall_status import(const DLTensor *source, bool read_only, lender owner, holdall_tensor **tensor,
                             holdall_error *error)
{
    holdall_dtype dtype;
    size_t offset, size;
    holdall_status status = check_supported(source, &dtype, error);
    if (status == HOLDALL_OK)
        status = tensor_measure_view(dtype, source->ndim, source->shape, source->strides, &offset, &size, error);
    if (status != HOLDALL_OK) return status;

    lender *context = calloc(1, sizeof *context);
    if (!context) return error_no_memory(error);
    uint8_t *lowest = source->data && size ? (uint8_t *)source->data + source->byte_offset - offset : NULL;
    holdall_storage *storage;
    status = read_only ? holdall_storage_wrap_read_only(lowest, size, give_back, context, &storage, error)
                       : holdall_storage_wrap(lowest, size, give_back, context, &storage, error);
    if (status != HOLDALL_OK) {
        free(context);
        return status;
    }
    status =
        holdall_tensor_new_view(storage, dtype, offset, source->ndim, source->shape, source->strides, tensor, error);
    if (status == HOLDALL_OK) *context = owner;
    holdall_storage_release(storage);
    return status;
}

holdall_status holdall_tensor_from_dlpack(struct DLManagedTensor *managed, holdall_tensor **tensor,
                                          holdall_error *error)
{
    return import(&managed->dl_tensor, false, (lender){.unversioned = managed}, tensor, error);
}

holdall_status holdall_tensor_from_dlpack_versioned(struct DLManagedTensorVersioned *managed, holdall_tensor **tensor,
                                                    holdall_error *error)
{
    if (managed->version.major != MAJOR_VERSION)
        return error_set(error, HOLDALL_INCOMPATIBLE, "the tensor is of DLPack %u, and holdall reads DLPack %d",
                         (unsigned)managed->version.major, MAJOR_VERSION);
    return import(&managed->dl_tensor, managed->flags & FLAG_READ_ONLY, (lender){.versioned = managed}, tensor, error);
}

/* Export */

/* The shape and strides are a copy, as DLPack lets its users write to them. */
typedef struct loan {
    union {
        struct DLManagedTensor unversioned;
        struct DLManagedTensorVersioned versioned;
    };
    holdall_tensor *tensor;
    int64_t sizes[];
} loan;

static loan *lend(holdall_tensor *tensor, DLTensor *description)
{
    int rank = holdall_tensor_rank(tensor);
    loan *made = malloc(sizeof *made + 2 * (size_t)rank * sizeof(int64_t));
    if (!made) return NULL;
    made->tensor = holdall_tensor_retain(tensor);
    for (int i = 0; i < rank; i++) {
        made->sizes[i] = holdall_tensor_shape(tensor)[i];
        made->sizes[rank + i] = holdall_tensor_strides(tensor)[i];
    }
    *description = (DLTensor){.data = holdall_tensor_count(tensor) ? holdall_tensor_data(tensor) : NULL,
                              .device = {kDLCPU, 0},
                              .ndim = rank,
                              .dtype = type_of(holdall_tensor_dtype(tensor)),
                              .shape = made->sizes,
                              .strides = made->sizes + rank};
    return made;
}

static void end_loan(loan *ended)
{
    holdall_tensor_release(ended->tensor);
    free(ended);
}

static void delete_unversioned(struct DLManagedTensor *managed)
{
    end_loan(managed->manager_ctx);
}

static void delete_versioned(struct DLManagedTensorVersioned *managed)
{
    end_loan(managed->manager_ctx);
}

holdall_status holdall_tensor_to_dlpack(holdall_tensor *tensor, struct DLManagedTensor **managed, holdall_error *error)
{
    if (holdall_storage_is_read_only(holdall_tensor_storage(tensor)))
        return error_set(error, HOLDALL_INVALID,
                         "only versioned DLPack can say that a tensor is read-only; use that, "
                         "or export a clone");
    DLTensor description;
    loan *made = lend(tensor, &description);
    if (!made) return error_no_memory(error);
    made->unversioned =
        (struct DLManagedTensor){.dl_tensor = description, .manager_ctx = made, .deleter = delete_unversioned};
    *managed = &made->unversioned;
    return HOLDALL_OK;
}

holdall_status holdall_tensor_to_dlpack_versioned(holdall_tensor *tensor, struct DLManagedTensorVersioned **managed,
                                                  holdall_error *error)
{
    DLTensor description;
    loan *made = lend(tensor, &description);
    if (!made) return error_no_memory(error);
    bool read_only = holdall_storage_is_read_only(holdall_tensor_storage(tensor));
    made->versioned = (struct DLManagedTensorVersioned){.version = {MAJOR_VERSION, MINOR_VERSION},
                                                        .manager_ctx = made,
                                                        .deleter = delete_versioned,
                                                        .flags = read_only ? FLAG_READ_ONLY : 0,
                                                        .dl_tensor = description};
    *managed = &made->versioned;
    return HOLDALL_OK;
}
