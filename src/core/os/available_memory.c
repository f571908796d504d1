#include "core/os/available_memory.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CHECK_EVERY = 32 << 20, /* bytes; so much must also be left over */
    TEXT_SIZE = 4096
};

#define UNKNOWN UINT64_MAX
#define GROUPS "/sys/fs/cgroup"

/* Reads the start of a file, and returns what follows `label` in it, or null. */
static char *text_after(const char *folder, const char *name, const char *label, char text[TEXT_SIZE])
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) return NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return NULL;
    ssize_t size = read(descriptor, text, TEXT_SIZE - 1);
    (void)close(descriptor);
    if (size < 0) return NULL;
    text[size] = '\0';
    char *found = strstr(text, label);
    return found ? found + strlen(label) : NULL;
}

static uint64_t number_after(const char *folder, const char *name, const char *label, uint64_t otherwise)
{
    char text[TEXT_SIZE], *end, *start = text_after(folder, name, label, text);
    if (!start) return otherwise;
    uint64_t number = strtoull(start, &end, 10);
    return end == start ? otherwise : number;
}

static uint64_t available_on_machine(void)
{
    uint64_t kibibytes = number_after("/proc", "meminfo", "MemAvailable:", UNKNOWN);
    return kibibytes == UNKNOWN ? UNKNOWN : (kibibytes + number_after("/proc", "meminfo", "SwapFree:", 0)) * 1024;
}

/* The page cache counts as used, but can be reclaimed. */
static uint64_t available_in_group(const char *folder)
{
    uint64_t limit = number_after(folder, "memory.max", "", UNKNOWN);
    if (limit == UNKNOWN) return UNKNOWN;
    limit += number_after(folder, "memory.stat", "\nactive_file ", 0);
    limit += number_after(folder, "memory.stat", "\ninactive_file ", 0);
    uint64_t used = number_after(folder, "memory.current", "", 0);
    return used < limit ? limit - used : 0;
}

/* The limit of a control group (version 2) holds for all groups below it. */
static bool groups_allow(uint64_t size)
{
    char text[TEXT_SIZE], folder[sizeof GROUPS + TEXT_SIZE];
    const char *group = text_after("/proc/self", "cgroup", "0::", text);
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
