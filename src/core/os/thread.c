#include "core/os/thread.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

#include "core/os/clock.h"

enum {
    STACK_SIZE = 8 << 20
};

static struct timespec to_timespec(double seconds)
{
    time_t whole = (time_t)seconds;
    return (struct timespec){.tv_sec = whole, .tv_nsec = (long)((seconds - (double)whole) * 1e9)};
}

#ifdef __APPLE__

/* Here a condition has no monotonic clock, but can wait for a span of time. */
bool condition_init(condition *signal)
{
    return pthread_cond_init(signal, NULL) == 0;
}

static int wait_until(condition *signal, mutex *lock, double deadline)
{
    const double longest = 86400; /* the kernel counts a span in nanoseconds, which could overflow */
    double left = deadline - clock_now();
    if (left <= 0) return ETIMEDOUT;
    struct timespec span = to_timespec(fmin(left, longest));
    int result = pthread_cond_timedwait_relative_np(signal, lock, &span);
    return result == ETIMEDOUT ? 0 : result; /* the next call tells by our own clock */
}

#else

bool condition_init(condition *signal)
{
    pthread_condattr_t attributes;
    if (pthread_condattr_init(&attributes) != 0) return false;
    bool made =
        pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC) == 0 && pthread_cond_init(signal, &attributes) == 0;
    pthread_condattr_destroy(&attributes);
    return made;
}

static int wait_until(condition *signal, mutex *lock, double deadline)
{
    struct timespec until = to_timespec(deadline);
    return pthread_cond_timedwait(signal, lock, &until);
}

#endif

bool condition_wait(condition *signal, mutex *lock, double deadline)
{
    return (isinf(deadline) ? pthread_cond_wait(signal, lock) : wait_until(signal, lock, deadline)) == 0;
}

/* The host's handlers expect its own threads. Faults stay unblocked, so that debuggers and sanitizers see them. */
const char *thread_start(thread_id *started, void *(*run)(void *context), void *context)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);

    pthread_attr_t attributes;
    int failure = pthread_attr_init(&attributes);
    if (failure) return strerror(failure);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    failure = pthread_create(started, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return failure ? strerror(failure) : NULL;
}

void thread_release(thread_id started, bool waits)
{
    (void)(waits ? pthread_join(started, NULL) : pthread_detach(started));
}

void thread_yield(void)
{
    sched_yield();
}
