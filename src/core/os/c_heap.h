/* How much of the C heap is in use, in the whole process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns false if the allocator does not tell: only those of glibc, macOS and the sanitizers do. */
bool c_heap_measure(uint64_t *bytes);
