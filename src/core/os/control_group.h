/* The limits of Linux's control groups, in both versions. Other systems have none. */
#pragma once

#include <stdbool.h>

/* Where the system tells of them. Tests give folders of their own. */
typedef struct control_groups {
    const char *process, *root;
} control_groups;

#define CONTROL_GROUPS ((control_groups){"/proc/self", "/sys/fs/cgroup"})

/* Reads one group's limit from its folder, which may not be there. INFINITY if it has none. */
typedef double (*control_group_limit)(const char *folder, bool is_version_1);

/* The least limit of this process's group and of those above it. `controller` is "cpu" or "memory". */
double control_group_least(control_groups groups, const char *controller, control_group_limit limit);
