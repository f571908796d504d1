/* Threads, locks and conditions. Times are seconds on clock_now. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

typedef pthread_t thread_id;
typedef pthread_mutex_t mutex;
typedef pthread_cond_t condition;

/* holdall holds its locks briefly, so it pays to spin for one before sleeping. */
#ifdef PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
#define MUTEX_INITIALIZER PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
#else
#define MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#endif

#define mutex_lock pthread_mutex_lock
#define mutex_unlock pthread_mutex_unlock
#define mutex_destroy pthread_mutex_destroy
#define condition_signal pthread_cond_signal
#define condition_destroy pthread_cond_destroy

/* Defines a static mutex that a forked child never inherits from a thread which it does not have. */
#define FORK_SAFE_MUTEX(name)                                                                                          \
    static mutex name = MUTEX_INITIALIZER;                                                                             \
    static void name##_before_fork(void)                                                                               \
    {                                                                                                                  \
        mutex_lock(&(name));                                                                                           \
    }                                                                                                                  \
    static void name##_after_fork(void)                                                                                \
    {                                                                                                                  \
        mutex_unlock(&(name));                                                                                         \
    }                                                                                                                  \
    __attribute__((constructor)) static void name##_watch_forks(void)                                                  \
    {                                                                                                                  \
        (void)pthread_atfork(name##_before_fork, name##_after_fork, name##_after_fork);                                \
    }

/* Returns false if resources are short. */
bool condition_init(condition *signal);

/* Waits once for a signal. Returns false if `deadline`, which may be infinite, has come. */
bool condition_wait(condition *signal, mutex *lock, double deadline);

/* Starts a thread to which no signal is delivered but faults. Returns null, or the reason for a failure. */
const char *thread_start(thread_id *started, void *(*run)(void *context), void *context);

/* Waits for the thread to end, or else leaves it to itself. */
void thread_release(thread_id started, bool waits);

void thread_yield(void);
