/* Large blocks of memory, and advice to the kernel about them. */
#pragma once

#include <stddef.h>

enum {
    PAGES_WORTH_HUGE = 4 << 20
};

/* Zeroed memory that takes no page until it is touched, or null; and its end. */
void *pages_map(size_t size);
void pages_unmap(void *data, size_t size);

/* Asks for huge pages under a block that is about to be filled: the first touch of small pages costs several times
 * the copy itself. Does nothing for a small block, or where the system has no such pages. */
void pages_prefer_huge(void *data, size_t size);

/* For a fresh mapping that is about to be filled: huge pages if it is large, and else all its pages in one call, which
 * is quicker than a fault for each. */
void pages_prepare(void *data, size_t size);

/* Like realloc to a larger size, and free, for a caller that knows the block's size. A large block is a mapping of its
 * own with huge pages: it grows without a copy, and goes straight back to the system. */
void *pages_grow(void *block, size_t size, size_t new_size);
void pages_free(void *block, size_t size);
