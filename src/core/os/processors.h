/* How many threads can work at once. */
#pragma once

#include "core/os/control_group.h"

/* The processors that this process may run on, or its control group's quota if that is less; at least 1. */
int processors_count(void);

/* That quota in processors, rounded up, or INT_MAX. */
int processors_quota(control_groups groups);
