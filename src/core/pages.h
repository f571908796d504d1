/* Advice to the kernel about large blocks of memory. */
#ifndef HOLDALL_CORE_PAGES_H
#define HOLDALL_CORE_PAGES_H

#include <stddef.h>

enum {
    PAGES_WORTH_HUGE = 4 << 20
};

/* Asks for huge pages under a block that is about to be filled: the first touch of small pages costs several times
 * the copy itself. Does nothing for a small block, or where the system has no such pages. */
void pages_prefer_huge(void *data, size_t size);

#endif
