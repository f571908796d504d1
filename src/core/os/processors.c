#include "core/os/processors.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* A group's limit holds for all below it. In a container, the topmost folder may be the only one that is there. */
static double least_quota(const char *process, const char *label, const char *groups, const char *controller)
{
    char text[SYSTEM_TEXT_SIZE], folder[PATH_MAX];
    const char *group = system_text_after(process, "cgroup", label, text);
    double least = INFINITY;
    if (!group) return least;
    (void)snprintf(folder, sizeof folder, "%s%s%.*s", groups, controller, (int)strcspn(group, "\n"), group);
    for (char *slash;; *slash = '\0') {
        least = fmin(least, quota_in(folder, controller[0] != '\0'));
        slash = strrchr(folder, '/');
        if (!slash || (size_t)(slash - folder) < strlen(groups) + strlen(controller)) return least;
    }
}

int processors_quota(const char *process, const char *groups)
{
    static const char *const labels[] = {":cpu:", ":cpu,cpuacct:", ":cpuacct,cpu:"};
    double least = least_quota(process, "0::", groups, "");
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++)
        least = fmin(least, least_quota(process, labels[i], groups, "/cpu"));
    return (int)fmin(ceil(least), INT_MAX);
}

int processors_count(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
    int quota = processors_quota("/proc/self", "/sys/fs/cgroup");
    return count < 1 ? 1 : count < quota ? (int)count : quota;
}
