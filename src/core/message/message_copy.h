/* Messages with storages of their own. */
#ifndef HOLDALL_CORE_MESSAGE_MESSAGE_COPY_H
#define HOLDALL_CORE_MESSAGE_MESSAGE_COPY_H

#include "holdall.h"

/* Makes a message of the same value that shares no storage with the original. With `compact`, only the bytes that its
 * views reach are copied. The caller releases `*copy`. */
holdall_status message_copy(holdall_message *original, bool compact, holdall_message **copy, holdall_error *error);

#endif
