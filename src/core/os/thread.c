#include "core/os/thread.h"

#include <math.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

enum {
    STACK_SIZE = 8 << 20
};

bool condition_init(condition *signal)
{
    pthread_condattr_t attributes;
    if (pthread_condattr_init(&attributes) != 0) return false;
    bool made =
        pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC) == 0 && pthread_cond_init(signal, &attributes) == 0;
    pthread_condattr_destroy(&attributes);
    return made;
}

bool condition_wait(condition *signal, mutex *lock, double deadline)
{
    if (isinf(deadline)) return pthread_cond_wait(signal, lock) == 0;
    struct timespec until = {.tv_sec = (time_t)deadline};
    until.tv_nsec = (long)((deadline - (double)until.tv_sec) * 1e9);
    return pthread_cond_timedwait(signal, lock, &until) == 0;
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
