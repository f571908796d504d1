/* Builds a container that holds one tensor, a row at a time, in bounded memory. */
#pragma once

#include "holdall.h"

typedef struct appender appender;

/* Puts an unclosed container at `path`, at once. `name` is for errors. The caller frees `*rows`. */
holdall_status appender_new(const char *path, const char *name, holdall_dtype dtype, int row_rank,
                            const int64_t *row_shape, appender **rows, holdall_error *error);

/* Leaves the file as it is, closed or not. Accepts null. */
void appender_free(appender *rows);

/* Adds one row, or the rows of a tensor with one more dimension. Any other tensor is HOLDALL_INVALID, which changes
 * nothing. After any other failure, the appender can only be freed. */
holdall_status appender_add(appender *rows, const holdall_tensor *tensor, holdall_error *error);

/* Completes the file. The appender can then only be freed. */
holdall_status appender_close(appender *rows, holdall_error *error);
