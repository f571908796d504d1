#include "core/error.h"

#include <stdio.h>
#include <string.h>

const char *error_code(holdall_status status)
{
    static const char *const codes[] = {
        [HOLDALL_OK] = "ok",
        [HOLDALL_INVALID] = "invalid",
        [HOLDALL_NO_MEMORY] = "too_large",
        [HOLDALL_UNSENDABLE] = "unsendable",
        [HOLDALL_TOO_LARGE] = "too_large",
        [HOLDALL_CORRUPT] = "corrupt",
        [HOLDALL_UNTRUSTED] = "untrusted",
        [HOLDALL_MISSING] = "missing",
        [HOLDALL_INCOMPATIBLE] = "incompatible",
        [HOLDALL_EXPIRED] = "expired",
        [HOLDALL_IO] = "io",
        [HOLDALL_CLOSED] = "closed",
        [HOLDALL_CANCELLED] = "cancelled",
        [HOLDALL_TIMEOUT] = "timeout",
        [HOLDALL_CRASHED] = "crashed",
    };
    return (size_t)status < sizeof codes / sizeof *codes ? codes[status] : "failed";
}

void error_format(holdall_error *error, holdall_status status, const char *format, va_list list)
{
    if (!error) return;
    error->status = status;
    size_t prefix = (size_t)snprintf(error->message, sizeof error->message, "holdall: %s: ", error_code(status));
    (void)vsnprintf(error->message + prefix, sizeof error->message - prefix, format, list);
}

holdall_status error_set(holdall_error *error, holdall_status status, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    error_format(error, status, format, list);
    va_end(list);
    return status;
}

holdall_status error_no_memory(holdall_error *error)
{
    return error_set(error, HOLDALL_NO_MEMORY, "not enough memory");
}

const char *error_detail(const holdall_error *error)
{
    return error->message + strlen("holdall: : ") + strlen(error_code(error->status));
}
