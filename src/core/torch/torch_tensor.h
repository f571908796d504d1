/* Converts the headers of tensors between Torch7 and holdall. No element is copied. */
#pragma once

#include "core/torch/torch_storage.h"

/* Makes a tensor of ours on the same elements; an empty one has the shape {0}. A header that reaches outside its
 * storage is HOLDALL_INVALID. The caller releases `*tensor`. */
holdall_status torch_tensor_lend(const torch_runtime *runtime, const th_tensor *source, holdall_dtype dtype,
                                 torch_purpose purpose, holdall_tensor **tensor, holdall_error *error);

/* Makes the view that `source` is of its own storage, but of `storage`. If that has become too short, the status is
 * HOLDALL_EXPIRED. The caller releases `*tensor`. */
holdall_status torch_tensor_move(const holdall_tensor *source, holdall_storage *storage, holdall_tensor **tensor,
                                 holdall_error *error);

/* Makes the new, empty `tensor` a view of the elements of `source`, which must be writable; rank 0 becomes rank 1.
 * A negative stride is HOLDALL_INCOMPATIBLE, and an origin that has become too short HOLDALL_EXPIRED. The runtime may
 * raise. Whatever happens, `tensor` owns all that was made. */
holdall_status torch_tensor_borrow(const torch_runtime *runtime, const holdall_tensor *source, torch_purpose purpose,
                                   th_tensor *tensor, holdall_error *error);
