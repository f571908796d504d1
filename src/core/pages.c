#include "core/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

void pages_prefer_huge(void *data, size_t size)
{
    if (size < PAGES_WORTH_HUGE) return;
#ifdef MADV_HUGEPAGE
    /* Rounded outwards: advice on part of a mapping splits it, and realloc could then no longer move it whole. */
    size_t lead = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
    (void)madvise((char *)data - lead, size + lead, MADV_HUGEPAGE);
#else
    (void)data;
#endif
}
