/* How much of the C heap is in use, in the whole process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns false if the allocator does not tell: only glibc's does, and the sanitizers'. */
bool c_heap_measure(uint64_t *bytes);
