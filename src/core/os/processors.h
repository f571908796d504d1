/* How many threads can work at once. */
#pragma once

/* The processors that this process may run on, or its control group's quota if that is less; at least 1. */
int processors_count(void);

/* That quota in processors, rounded up, or INT_MAX. The folders stand for /proc/self and /sys/fs/cgroup. */
int processors_quota(const char *process, const char *groups);
