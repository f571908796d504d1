#include "core/os/available_memory.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "core/os/system_text.h"

enum {
    CHECK_EVERY = 32 << 20 /* bytes; so much must also be left over */
};

#define UNKNOWN UINT64_MAX
#define GROUPS "/sys/fs/cgroup"

static uint64_t available_on_machine(void)
{
    uint64_t kibibytes = system_number_after("/proc", "meminfo", "MemAvailable:", UNKNOWN);
    return kibibytes == UNKNOWN ? UNKNOWN
                                : (kibibytes + system_number_after("/proc", "meminfo", "SwapFree:", 0)) * 1024;
}

/* The page cache counts as used, but can be reclaimed. */
static uint64_t available_in_group(const char *folder)
{
    uint64_t limit = system_number_after(folder, "memory.max", "", UNKNOWN);
    if (limit == UNKNOWN) return UNKNOWN;
    limit += system_number_after(folder, "memory.stat", "\nactive_file ", 0);
    limit += system_number_after(folder, "memory.stat", "\ninactive_file ", 0);
    uint64_t used = system_number_after(folder, "memory.current", "", 0);
    return used < limit ? limit - used : 0;
}

/* The limit of a control group (version 2) holds for all groups below it. */
static bool groups_allow(uint64_t size)
{
    char text[SYSTEM_TEXT_SIZE], folder[sizeof GROUPS + SYSTEM_TEXT_SIZE];
    const char *group = system_text_after("/proc/self", "cgroup", "0::", text);
    if (!group) return true;
    (void)snprintf(folder, sizeof folder, GROUPS "%.*s", (int)strcspn(group, "\n"), group);
    for (; strlen(folder) >= strlen(GROUPS); *strrchr(folder, '/') = '\0')
        if (available_in_group(folder) < size) return false;
    return true;
}

bool available_memory_allows(size_t size)
{
    static atomic_size_t unchecked;
    if (size > PTRDIFF_MAX) return false;
    if (size < CHECK_EVERY && atomic_fetch_add(&unchecked, size) + size < CHECK_EVERY) return true;
    uint64_t wanted = (uint64_t)size + CHECK_EVERY;
    if (available_on_machine() < wanted || !groups_allow(wanted)) return false;
    atomic_store(&unchecked, 0);
    return true;
}
