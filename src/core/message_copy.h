/* Messages with storages of their own. */
#ifndef HOLDALL_CORE_MESSAGE_COPY_H
#define HOLDALL_CORE_MESSAGE_COPY_H

#include "core/directory.h"

/* Makes a message of a graph and of the tensors that a directory describes. The caller releases `*message`. */
holdall_status message_from_directory(const uint8_t *graph, size_t graph_size, const directory *contents,
                                      directory_source source, void *context, holdall_message **message,
                                      holdall_error *error);

/* Makes a message of the same value that shares no storage with the original. With `compact`, only the bytes that its
 * views reach are copied. The caller releases `*copy`. */
holdall_status message_copy(holdall_message *original, bool compact, holdall_message **copy, holdall_error *error);

#endif
