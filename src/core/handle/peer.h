/* Opens the shared messages of other processes. */
#pragma once

#include "core/handle/handle.h"

/* Gets the message of a handle that has a shared message. It opens only regular files that are exactly as described,
 * and never blocks on one. The caller releases `*message`. */
holdall_status peer_fetch(const handle *named, holdall_message **message, holdall_error *error);
