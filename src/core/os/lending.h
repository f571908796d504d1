/* How a process gets at a region of another. On Linux it opens the descriptor in /proc. Elsewhere, or if
 * HOLDALL_NO_PROC is defined, it asks a thread of the other process, on a socket in a folder of the user's alone. */
#pragma once

#include "core/os/file.h"

/* Lets the user's other processes borrow from this one, for the rest of its life. */
holdall_status lending_start(holdall_error *error);

/* Opens a region's file, for writing too if it is a memfd. HOLDALL_EXPIRED, with no message, says that the process no
 * longer has it. The caller closes `*descriptor`. */
holdall_status lending_borrow(uint64_t process, const file_identity *file, int *descriptor, holdall_error *error);
