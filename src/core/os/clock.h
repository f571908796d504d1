/* Time that only goes forward. */
#ifndef HOLDALL_CORE_OS_CLOCK_H
#define HOLDALL_CORE_OS_CLOCK_H

/* Seconds since some moment in the past. */
double clock_now(void);

#endif
