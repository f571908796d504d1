#include "core/os/processors.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/os/system_text.h"

/* No limit is "max" in version 2 of control groups, and -1 in version 1. */
static double quota_in(const char *folder, bool is_version_1)
{
    char text[SYSTEM_TEXT_SIZE], *rest;
    if (!system_text_after(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", "", text)) return INFINITY;
    double time = strtod(text, &rest);
    double period = is_version_1 ? (double)system_number_after(folder, "cpu.cfs_period_us", "", 0) : strtod(rest, NULL);
    return time > 0 && period > 0 ? time / period : INFINITY;
}

int processors_quota(control_groups groups)
{
    return (int)fmin(ceil(control_group_least(groups, "cpu", quota_in)), INT_MAX);
}

int processors_count(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
    int quota = processors_quota(CONTROL_GROUPS);
    return count < 1 ? 1 : count < quota ? (int)count : quota;
}
