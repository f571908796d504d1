/* How much memory is left. The system promises pages that it may not have, and kills a process that then touches them.
 */
#pragma once

#include <stddef.h>

#include "core/os/control_group.h"

/* Whether the machine, and this process's control group, have `size` more bytes now. True where that is not known.
 * Small requests are added up, so that the system is asked only once in many megabytes. */
bool available_memory_allows(size_t size);

/* The bytes that control groups leave this process, or INFINITY. */
double available_memory_in_groups(control_groups groups);
