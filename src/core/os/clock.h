/* Time that only goes forward, and waiting for a condition by it. */
#ifndef HOLDALL_CORE_OS_CLOCK_H
#define HOLDALL_CORE_OS_CLOCK_H

#include <pthread.h>
#include <stdbool.h>

/* Seconds since some moment in the past. */
double clock_now(void);

/* Makes a condition for clock_wait. Returns false if resources are short. */
bool clock_init_condition(pthread_cond_t *condition);

/* Waits once for a signal, as pthread_cond_wait does. Returns false if `deadline`, which may be infinite, has come. */
bool clock_wait(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline);

#endif
