#include "core/os/c_heap.h"

#include <stdlib.h>

#include "core/os/process.h"

#ifdef __APPLE__

#include <malloc/malloc.h>

static bool ask_c_library(uint64_t *bytes)
{
    malloc_statistics_t of_all_zones;
    malloc_zone_statistics(NULL, &of_all_zones);
    *bytes = of_all_zones.size_in_use;
    return true;
}

#else

/* glibc's struct mallinfo2. It is found at run time, as it came with version 2.33. */
typedef struct malloc_statistics {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
} malloc_statistics;

enum {
    CACHED_SIZES = 64,  /* TCACHE_MAX_BINS */
    CACHED_BLOCKS = 32, /* more than TCACHE_FILL_COUNT */
    PROBE_BYTES = 100000
};

/* The free blocks in a thread's cache count as used. A full cache counts the same each time. */
static void fill_thread_cache(void)
{
    for (size_t size = 0; size < CACHED_SIZES; size++) {
        void *volatile blocks[CACHED_BLOCKS];
        for (int i = 0; i < CACHED_BLOCKS; i++)
            blocks[i] = malloc(24 + 16 * size);
        for (int i = 0; i < CACHED_BLOCKS; i++)
            free(blocks[i]);
    }
}

static size_t bytes_in_use(malloc_statistics (*statistics)(void))
{
    malloc_statistics now = statistics();
    return now.uordblks + now.hblkhd;
}

/* Another allocator may stand in front of glibc's. The probe is repeated, as other threads free memory meanwhile. */
static bool counts_malloc(malloc_statistics (*statistics)(void))
{
    bool counts = false;
    for (int attempt = 0; attempt < 8 && !counts; attempt++) {
        size_t before = bytes_in_use(statistics);
        void *volatile probe = malloc(PROBE_BYTES);
        counts = bytes_in_use(statistics) >= before + PROBE_BYTES;
        free(probe);
    }
    return counts;
}

static bool ask_c_library(uint64_t *bytes)
{
    malloc_statistics (*statistics)(void);
    if (!process_find_function("mallinfo2", (void *)&statistics) || !counts_malloc(statistics)) return false;
    fill_thread_cache();
    *bytes = bytes_in_use(statistics);
    return true;
}

#endif

bool c_heap_measure(uint64_t *bytes)
{
    size_t (*sanitizer)(void);
    if (!process_find_function("__sanitizer_get_current_allocated_bytes", (void *)&sanitizer))
        return ask_c_library(bytes);
    *bytes = sanitizer();
    return true;
}
