#include "core/os/available_memory.h"

#include <math.h>
#include <stdatomic.h>
#include <stdint.h>

#ifdef __APPLE__
#include <mach/mach.h>
#include <sys/mount.h>
#endif

#include "core/os/system_text.h"

enum {
    CHECK_EVERY = 32 << 20 /* bytes; so much must also be left over */
};

#define UNKNOWN UINT64_MAX

#ifdef __APPLE__

/* Swap files grow as they are needed, until their volume is full. */
static double available_on_machine(void)
{
    vm_statistics64_data_t pages;
    mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
    mach_port_t host = mach_host_self();
    kern_return_t result = host_statistics64(host, HOST_VM_INFO64, (host_info64_t)&pages, &count);
    mach_port_deallocate(mach_task_self(), host);
    struct statfs swap;
    if (result != KERN_SUCCESS || statfs("/System/Volumes/VM", &swap) != 0) return INFINITY;
    return ((double)pages.free_count + pages.external_page_count + pages.purgeable_count) *
               (double)vm_kernel_page_size +
           (double)swap.f_bavail * swap.f_bsize;
}

#else

static double available_on_machine(void)
{
    uint64_t kibibytes = system_number_after("/proc", "meminfo", "MemAvailable:", UNKNOWN);
    if (kibibytes == UNKNOWN) return INFINITY;
    return 1024 * (double)(kibibytes + system_number_after("/proc", "meminfo", "SwapFree:", 0));
}

#endif

/* The page cache counts as used, but can be reclaimed. No limit is "max" in version 2, and nearly 2^63 in version 1. */
static double available_in(const char *folder, bool is_version_1)
{
    static const struct {
        const char *limit, *used, *active_cache, *inactive_cache;
    } versions[] = {
        {"memory.max", "memory.current", "\nactive_file ", "\ninactive_file "},
        {"memory.limit_in_bytes", "memory.usage_in_bytes", "\ntotal_active_file ", "\ntotal_inactive_file "},
    };
    uint64_t limit = system_number_after(folder, versions[is_version_1].limit, "", UNKNOWN);
    if (limit > INT64_MAX / 2) return INFINITY;
    limit += system_number_after(folder, "memory.stat", versions[is_version_1].active_cache, 0);
    limit += system_number_after(folder, "memory.stat", versions[is_version_1].inactive_cache, 0);
    uint64_t used = system_number_after(folder, versions[is_version_1].used, "", 0);
    return used < limit ? (double)(limit - used) : 0;
}

double available_memory_in_groups(control_groups groups)
{
    return control_group_least(groups, "memory", available_in);
}

bool available_memory_allows(size_t size)
{
    static atomic_size_t unchecked;
    if (size > PTRDIFF_MAX) return false;
    if (size < CHECK_EVERY && atomic_fetch_add(&unchecked, size) + size < CHECK_EVERY) return true;
    double wanted = (double)size + CHECK_EVERY;
    if (available_on_machine() < wanted || available_memory_in_groups(CONTROL_GROUPS) < wanted) return false;
    atomic_store(&unchecked, 0);
    return true;
}
