/* Fills a holdall_error. Each function returns the status, so that a failure is one `return` statement. */
#pragma once

#include <stdarg.h>

#include "core/compiler.h"
#include "holdall.h"

/* The CODE of "holdall: CODE: ...". */
const char *error_code(holdall_status status);

/* Writes "holdall: CODE: " and the formatted text. `error` may be null. */
COLD PRINTF_LIKE(3, 0) void error_format(holdall_error *error, holdall_status status, const char *format, va_list list);

COLD PRINTF_LIKE(3, 4) holdall_status error_set(holdall_error *error, holdall_status status, const char *format, ...);

COLD holdall_status error_no_memory(holdall_error *error);

/* The text after "holdall: CODE: ". */
const char *error_detail(const holdall_error *error);
