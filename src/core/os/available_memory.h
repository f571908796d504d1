/* How much memory is left. Linux promises pages that it may not have, and kills a process that then touches them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the machine, and this process's control group, have `size` more bytes now. True where that is not known.
 * Small requests are added up, so that the system is asked only once in many megabytes. */
bool available_memory_allows(size_t size);
