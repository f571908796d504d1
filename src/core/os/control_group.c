#include "core/os/control_group.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/os/system_text.h"

/* In a container, the topmost folder may be the only one that is there. */
static double least_up_from(const char *group, const char *root, const char *hierarchy, control_group_limit limit)
{
    char folder[PATH_MAX];
    size_t top = strlen(root) + 1 + strlen(hierarchy);
    if (snprintf(folder, sizeof folder, "%s/%s%s", root, hierarchy, group) >= (int)sizeof folder) return INFINITY;
    double least = INFINITY;
    for (char *end = folder + strlen(folder); end && end >= folder + top; end = strrchr(folder, '/')) {
        *end = '\0';
        least = fmin(least, limit(folder, hierarchy[0] != '\0'));
    }
    return least;
}

static bool is_listed(const char *controller, char *list)
{
    for (const char *name; (name = strsep(&list, ","));)
        if (strcmp(name, controller) == 0) return true;
    return false;
}

/* A line is "4:cpu,cpuacct:/group" in version 1, and "0::/group" in version 2. A system may have both. */
double control_group_least(control_groups groups, const char *controller, control_group_limit limit)
{
    char text[SYSTEM_TEXT_SIZE], *lines = system_text_after(groups.process, "cgroup", "", text);
    double least = INFINITY;
    for (char *rest; (rest = strsep(&lines, "\n"));) {
        (void)strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (!rest) continue;
        const char *hierarchy = *controllers == '\0' ? "" : is_listed(controller, controllers) ? controller : NULL;
        if (hierarchy) least = fmin(least, least_up_from(rest, groups.root, hierarchy, limit));
    }
    return least;
}
