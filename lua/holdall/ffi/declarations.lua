-- include/holdall.h as the FFI reads it, in two parts: types, which a state may define only once, and the rest.

local declarations = {}

declarations.types = [[
enum holdall_status {
  HOLDALL_OK, HOLDALL_INVALID, HOLDALL_NO_MEMORY, HOLDALL_UNSENDABLE, HOLDALL_TOO_LARGE, HOLDALL_CORRUPT,
  HOLDALL_UNTRUSTED, HOLDALL_MISSING, HOLDALL_INCOMPATIBLE, HOLDALL_EXPIRED, HOLDALL_IO, HOLDALL_CLOSED,
  HOLDALL_CANCELLED, HOLDALL_TIMEOUT, HOLDALL_CRASHED
};
enum holdall_dtype {
  HOLDALL_BOOL, HOLDALL_INT8, HOLDALL_INT16, HOLDALL_INT32, HOLDALL_INT64, HOLDALL_UINT8, HOLDALL_UINT16,
  HOLDALL_UINT32, HOLDALL_UINT64, HOLDALL_FLOAT8_E4M3, HOLDALL_FLOAT8_E5M2, HOLDALL_FLOAT16, HOLDALL_BFLOAT16,
  HOLDALL_FLOAT32, HOLDALL_FLOAT64, HOLDALL_COMPLEX64, HOLDALL_COMPLEX128
};
struct holdall_error { enum holdall_status status; char message[1020]; };
]]

declarations.functions = [[
typedef enum holdall_status holdall_status;
typedef enum holdall_dtype holdall_dtype;
typedef struct holdall_error holdall_error;
typedef struct holdall_storage holdall_storage;
typedef struct holdall_tensor holdall_tensor;
typedef struct holdall_message holdall_message;
typedef void (*holdall_release)(void *context);

holdall_status holdall_storage_new(size_t size, holdall_storage **storage, holdall_error *error);
holdall_status holdall_storage_new_shared(size_t size, holdall_storage **storage, holdall_error *error);
holdall_status holdall_storage_wrap(void *data, size_t size, holdall_release release, void *context,
  holdall_storage **storage, holdall_error *error);
holdall_status holdall_storage_wrap_read_only(const void *data, size_t size, holdall_release release, void *context,
  holdall_storage **storage, holdall_error *error);
holdall_storage *holdall_storage_retain(holdall_storage *storage);
void holdall_storage_release(holdall_storage *storage);
void *holdall_storage_data(const holdall_storage *storage);
size_t holdall_storage_size(const holdall_storage *storage);
bool holdall_storage_is_read_only(const holdall_storage *storage);
size_t holdall_dtype_size(holdall_dtype dtype);
const char *holdall_dtype_name(holdall_dtype dtype);
holdall_status holdall_tensor_new(holdall_dtype dtype, int rank, const int64_t *shape, holdall_tensor **tensor,
  holdall_error *error);
holdall_status holdall_tensor_new_shared(holdall_dtype dtype, int rank, const int64_t *shape, holdall_tensor **tensor,
  holdall_error *error);
holdall_status holdall_tensor_new_view(holdall_storage *storage, holdall_dtype dtype, size_t offset, int rank,
  const int64_t *shape, const int64_t *strides, holdall_tensor **tensor, holdall_error *error);
holdall_status holdall_tensor_new_select(const holdall_tensor *tensor, int dimension, int64_t index,
  holdall_tensor **made, holdall_error *error);
holdall_status holdall_tensor_new_narrow(const holdall_tensor *tensor, int dimension, int64_t first, int64_t length,
  holdall_tensor **made, holdall_error *error);
holdall_status holdall_tensor_new_transpose(const holdall_tensor *tensor, int a, int b, holdall_tensor **made,
  holdall_error *error);
holdall_status holdall_tensor_new_reshape(const holdall_tensor *tensor, int rank, const int64_t *shape,
  holdall_tensor **made, holdall_error *error);
holdall_status holdall_tensor_new_clone(const holdall_tensor *tensor, holdall_tensor **made, holdall_error *error);
holdall_status holdall_tensor_copy(holdall_tensor *to, const holdall_tensor *from, holdall_error *error);
holdall_status holdall_tensor_fill(holdall_tensor *tensor, double value, holdall_error *error);
holdall_tensor *holdall_tensor_retain(holdall_tensor *tensor);
void holdall_tensor_release(holdall_tensor *tensor);
holdall_storage *holdall_tensor_storage(const holdall_tensor *tensor);
void *holdall_tensor_data(const holdall_tensor *tensor);
const int64_t *holdall_tensor_shape(const holdall_tensor *tensor);
const int64_t *holdall_tensor_strides(const holdall_tensor *tensor);
holdall_dtype holdall_tensor_dtype(const holdall_tensor *tensor);
int holdall_tensor_rank(const holdall_tensor *tensor);
int64_t holdall_tensor_count(const holdall_tensor *tensor);
size_t holdall_tensor_offset(const holdall_tensor *tensor);
holdall_status holdall_tensor_from_dlpack(struct DLManagedTensor *managed, holdall_tensor **tensor,
  holdall_error *error);
holdall_status holdall_tensor_from_dlpack_versioned(struct DLManagedTensorVersioned *managed, holdall_tensor **tensor,
  holdall_error *error);
holdall_status holdall_tensor_to_dlpack(holdall_tensor *tensor, struct DLManagedTensor **managed,
  holdall_error *error);
holdall_status holdall_tensor_to_dlpack_versioned(holdall_tensor *tensor, struct DLManagedTensorVersioned **managed,
  holdall_error *error);
holdall_message *holdall_message_retain(holdall_message *message);
void holdall_message_release(holdall_message *message);
]]

return declarations
