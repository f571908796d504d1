#include "core/os/pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *pages_map(size_t size)
{
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return data == MAP_FAILED ? NULL : data;
}

void pages_unmap(void *data, size_t size)
{
    (void)munmap(data, size);
}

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

void pages_prepare(void *data, size_t size)
{
    pages_prefer_huge(data, size);
#ifdef MADV_POPULATE_WRITE
    if (size < PAGES_WORTH_HUGE) (void)madvise(data, size, MADV_POPULATE_WRITE);
#endif
}

/* The sanitizers see the bounds of malloc's blocks only, and lose track of a mapping that moves. */
#if defined MREMAP_MAYMOVE && !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__

/* Whole huge pages, which is when the kernel aligns a mapping to them. */
static size_t mapped_size(size_t size)
{
    const size_t huge_page = 2 << 20;
    return (size + huge_page - 1) / huge_page * huge_page;
}

void *pages_grow(void *block, size_t size, size_t new_size)
{
    if (new_size < PAGES_WORTH_HUGE) return realloc(block, new_size);
    if (size >= PAGES_WORTH_HUGE) {
        void *moved = mremap(block, mapped_size(size), mapped_size(new_size), MREMAP_MAYMOVE);
        return moved == MAP_FAILED ? NULL : moved;
    }
    void *mapped = pages_map(mapped_size(new_size));
    if (!mapped) return NULL;
    pages_prefer_huge(mapped, mapped_size(new_size));
    if (size > 0) memcpy(mapped, block, size);
    free(block);
    return mapped;
}

void pages_free(void *block, size_t size)
{
    if (size < PAGES_WORTH_HUGE)
        free(block);
    else
        munmap(block, mapped_size(size));
}

#else

void *pages_grow(void *block, size_t size, size_t new_size)
{
    (void)size;
    void *grown = realloc(block, new_size);
    if (grown) pages_prefer_huge(grown, new_size);
    return grown;
}

void pages_free(void *block, size_t size)
{
    (void)size;
    free(block);
}

#endif
