/* holdall's C interface: storages, tensors and messages. holdall_lua.h adds what needs a Lua state.
 *
 * One ownership rule: a call never takes over the caller's reference. What a `_new`, `_wrap`, `_from` or
 * `_retain` function gave, the caller releases. No function here jumps or aborts, and all may be called from any
 * thread; to order reads and writes of the same elements is the caller's job. A pointer may be null only where
 * that is said. */
#ifndef HOLDALL_H
#define HOLDALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HOLDALL_VERSION "0.1.0"
#define HOLDALL_API __attribute__((visibility("default")))

/* Errors */

typedef enum holdall_status {
    HOLDALL_OK = 0,
    HOLDALL_INVALID,   /* a wrong argument */
    HOLDALL_NO_MEMORY, /* its message carries the code `too_large` */
    HOLDALL_UNSENDABLE,
    HOLDALL_TOO_LARGE,
    HOLDALL_CORRUPT,
    HOLDALL_UNTRUSTED,
    HOLDALL_MISSING,
    HOLDALL_INCOMPATIBLE,
    HOLDALL_EXPIRED,
    HOLDALL_IO,
    HOLDALL_CLOSED,
    HOLDALL_CANCELLED,
    HOLDALL_TIMEOUT,
    HOLDALL_CRASHED
} holdall_status;

/* Filled by a call that fails, and untouched by one that succeeds. Every `error` parameter may be null. */
typedef struct holdall_error {
    holdall_status status;
    char message[1020]; /* "holdall: CODE: what, where, and what to do" */
} holdall_error;

/* Storages: reference-counted blocks of bytes, whose size and address never change. */

typedef struct holdall_storage holdall_storage;
typedef void (*holdall_release)(void *context);

/* Makes `size` zeroed bytes, aligned to 64. The caller releases `*storage`. */
HOLDALL_API holdall_status holdall_storage_new(size_t size, holdall_storage **storage, holdall_error *error);

/* The same in memory that other processes can map, which is reserved at once. HOLDALL_INCOMPATIBLE where the system
 * has no memfd. The caller releases `*storage`. */
HOLDALL_API holdall_status holdall_storage_new_shared(size_t size, holdall_storage **storage, holdall_error *error);

/* Wraps memory that the caller allocated. `release(context)` runs once, on the thread that drops the last reference;
 * it may be null. On failure it does not run, and the memory is still the caller's. The caller releases `*storage`. */
HOLDALL_API holdall_status holdall_storage_wrap(void *data, size_t size, holdall_release release, void *context,
                                                holdall_storage **storage, holdall_error *error);

/* The same for memory that must not be written. The caller releases `*storage`. */
HOLDALL_API holdall_status holdall_storage_wrap_read_only(const void *data, size_t size, holdall_release release,
                                                          void *context, holdall_storage **storage,
                                                          holdall_error *error);

/* Adds a reference, which the caller releases. Returns `storage`. */
HOLDALL_API holdall_storage *holdall_storage_retain(holdall_storage *storage);

/* Drops one of the caller's references. Accepts null. */
HOLDALL_API void holdall_storage_release(holdall_storage *storage);

/* Lends the bytes, for as long as the storage lives. Never null. */
HOLDALL_API void *holdall_storage_data(const holdall_storage *storage);
HOLDALL_API size_t holdall_storage_size(const holdall_storage *storage);
HOLDALL_API bool holdall_storage_is_read_only(const holdall_storage *storage);

/* Tensors: reference-counted strided views of a storage. A view never changes; its elements may. */

#define HOLDALL_MAX_RANK 32

/* The numbers are part of the stored format. */
typedef enum holdall_dtype {
    HOLDALL_BOOL = 0,
    HOLDALL_INT8 = 1,
    HOLDALL_INT16 = 2,
    HOLDALL_INT32 = 3,
    HOLDALL_INT64 = 4,
    HOLDALL_UINT8 = 5,
    HOLDALL_UINT16 = 6,
    HOLDALL_UINT32 = 7,
    HOLDALL_UINT64 = 8,
    HOLDALL_FLOAT8_E4M3 = 9,
    HOLDALL_FLOAT8_E5M2 = 10,
    HOLDALL_FLOAT16 = 11,
    HOLDALL_BFLOAT16 = 12,
    HOLDALL_FLOAT32 = 13,
    HOLDALL_FLOAT64 = 14,
    HOLDALL_COMPLEX64 = 15,
    HOLDALL_COMPLEX128 = 16
} holdall_dtype;

/* Bytes in one element; 0 for a number that is no dtype. */
HOLDALL_API size_t holdall_dtype_size(holdall_dtype dtype);

/* The name that Lua uses, such as "float32"; null for a number that is no dtype. */
HOLDALL_API const char *holdall_dtype_name(holdall_dtype dtype);

typedef struct holdall_tensor holdall_tensor;

/* Makes a zeroed row-major tensor on a storage of its own. The caller releases `*tensor`. */
HOLDALL_API holdall_status holdall_tensor_new(holdall_dtype dtype, int rank, const int64_t *shape,
                                              holdall_tensor **tensor, holdall_error *error);

/* The same on a storage from holdall_storage_new_shared. The caller releases `*tensor`. */
HOLDALL_API holdall_status holdall_tensor_new_shared(holdall_dtype dtype, int rank, const int64_t *shape,
                                                     holdall_tensor **tensor, holdall_error *error);

/* Makes a view whose first element is `offset` bytes into `storage`. `strides` count elements and may be zero or
 * negative; null means row-major. A view that is misaligned or reaches outside the storage is HOLDALL_INVALID.
 * The tensor takes a reference of its own to the storage. The caller releases `*tensor`. */
HOLDALL_API holdall_status holdall_tensor_new_view(holdall_storage *storage, holdall_dtype dtype, size_t offset,
                                                   int rank, const int64_t *shape, const int64_t *strides,
                                                   holdall_tensor **tensor, holdall_error *error);

/* Views of the storage of `tensor`, which outlive it. Dimensions and indices count from 0. The caller releases `*made`.
 * `select` drops a dimension, `narrow` keeps a range of one, and `transpose` swaps two. `reshape` keeps the elements
 * and their order, and is HOLDALL_INVALID where only a copy could. */
HOLDALL_API holdall_status holdall_tensor_new_select(const holdall_tensor *tensor, int dimension, int64_t index,
                                                     holdall_tensor **made, holdall_error *error);
HOLDALL_API holdall_status holdall_tensor_new_narrow(const holdall_tensor *tensor, int dimension, int64_t first,
                                                     int64_t length, holdall_tensor **made, holdall_error *error);
HOLDALL_API holdall_status holdall_tensor_new_transpose(const holdall_tensor *tensor, int a, int b,
                                                        holdall_tensor **made, holdall_error *error);
HOLDALL_API holdall_status holdall_tensor_new_reshape(const holdall_tensor *tensor, int rank, const int64_t *shape,
                                                      holdall_tensor **made, holdall_error *error);

/* Makes a row-major copy on a storage of its own. The caller releases `*made`. */
HOLDALL_API holdall_status holdall_tensor_new_clone(const holdall_tensor *tensor, holdall_tensor **made,
                                                    holdall_error *error);

/* Copies between tensors of one shape, which may overlap and differ in dtype. Floats are rounded to the nearest. A
 * read-only target, or a value that its dtype cannot hold, is HOLDALL_INVALID; a failure writes nothing.
 * Keeps no reference. */
HOLDALL_API holdall_status holdall_tensor_copy(holdall_tensor *to, const holdall_tensor *from, holdall_error *error);

/* Sets every element, and fails as holdall_tensor_copy does. Keeps no reference. */
HOLDALL_API holdall_status holdall_tensor_fill(holdall_tensor *tensor, double value, holdall_error *error);

/* Adds a reference, which the caller releases. Returns `tensor`. */
HOLDALL_API holdall_tensor *holdall_tensor_retain(holdall_tensor *tensor);

/* Drops one of the caller's references. Accepts null. */
HOLDALL_API void holdall_tensor_release(holdall_tensor *tensor);

/* These lend what they return, for as long as the tensor lives. */
HOLDALL_API holdall_storage *holdall_tensor_storage(const holdall_tensor *tensor);
HOLDALL_API void *holdall_tensor_data(const holdall_tensor *tensor);
HOLDALL_API const int64_t *holdall_tensor_shape(const holdall_tensor *tensor);
HOLDALL_API const int64_t *holdall_tensor_strides(const holdall_tensor *tensor);

HOLDALL_API holdall_dtype holdall_tensor_dtype(const holdall_tensor *tensor);
HOLDALL_API int holdall_tensor_rank(const holdall_tensor *tensor);
HOLDALL_API int64_t holdall_tensor_count(const holdall_tensor *tensor);
HOLDALL_API size_t holdall_tensor_offset(const holdall_tensor *tensor); /* in bytes */

/* DLPack: exchange with other array libraries, without a copy. Only code that looks inside these needs dlpack.h. */

struct DLManagedTensor;          /* every version of DLPack */
struct DLManagedTensorVersioned; /* DLPack 1.x, which can mark memory as read-only */

/* Wraps memory on the CPU as holdall_storage_wrap does, with the deleter as its release callback: that runs once, when
 * the storage ends. On failure it does not run, and `managed` is still the caller's. A device, dtype or major version
 * that holdall lacks is HOLDALL_INCOMPATIBLE. The caller releases `*tensor`. */
HOLDALL_API holdall_status holdall_tensor_from_dlpack(struct DLManagedTensor *managed, holdall_tensor **tensor,
                                                      holdall_error *error);
HOLDALL_API holdall_status holdall_tensor_from_dlpack_versioned(struct DLManagedTensorVersioned *managed,
                                                                holdall_tensor **tensor, holdall_error *error);

/* `*managed` takes a reference of its own, which its deleter drops: the caller, or the library that it is handed to,
 * calls that once. A read-only tensor needs the versioned form, and is HOLDALL_INVALID in the other. */
HOLDALL_API holdall_status holdall_tensor_to_dlpack(holdall_tensor *tensor, struct DLManagedTensor **managed,
                                                    holdall_error *error);
HOLDALL_API holdall_status holdall_tensor_to_dlpack_versioned(holdall_tensor *tensor,
                                                              struct DLManagedTensorVersioned **managed,
                                                              holdall_error *error);

/* Messages: an encoded value that refers to its storages. A message never changes, and may be decoded many times. */

typedef struct holdall_message holdall_message;

/* Adds a reference, which the caller releases. Returns `message`. */
HOLDALL_API holdall_message *holdall_message_retain(holdall_message *message);

/* Drops one of the caller's references. Accepts null. */
HOLDALL_API void holdall_message_release(holdall_message *message);

#ifdef __cplusplus
}
#endif

#endif
