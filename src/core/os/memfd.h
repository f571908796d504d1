/* Anonymous files of a fixed size: shared memory that ends with its last process, and that no peer can truncate.
 * They are sealed memfds on Linux, and POSIX shared memory on macOS. Where the system has neither, or HOLDALL_NO_MEMFD
 * is defined, each call fails and says so. */
#pragma once

#include "core/os/file.h"

/* The caller closes `*descriptor`, and touches only the bytes that it has reserved. */
holdall_status memfd_new(size_t size, int *descriptor, holdall_error *error);

/* Takes the pages of a range now, so that a lack of them is an error and not a signal later. */
holdall_status memfd_reserve(int descriptor, size_t offset, size_t size, holdall_error *error);

/* As file_identify. Returns false for a file whose size could still change. */
bool memfd_identify(int descriptor, file_identity *file);
