#include "core/os/signals.h"

#include <errno.h>
#include <stddef.h>

static _Thread_local const signal_mask *program_mask;

/* A key, as the first use of a thread-local variable may allocate, which a handler must not. */
static pthread_key_t target_key;
static bool has_key;
static struct sigaction earlier_action;

static void unblock_in_child(void)
{
    if (program_mask) pthread_sigmask(SIG_SETMASK, program_mask, NULL);
}

__attribute__((constructor)) static void prepare(void)
{
    has_key = pthread_key_create(&target_key, NULL) == 0;
    (void)pthread_atfork(NULL, NULL, unblock_in_child);
}

void signals_get_program_mask(signal_mask *mask)
{
    if (program_mask)
        *mask = *program_mask;
    else
        pthread_sigmask(SIG_SETMASK, NULL, mask);
}

void signals_set_program_mask(const signal_mask *mask)
{
    program_mask = mask;
}

void signals_use_program_mask(signal_mask *before)
{
    pthread_sigmask(SIG_SETMASK, program_mask, before);
}

void signals_restore(const signal_mask *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

static void on_urgent(int number, siginfo_t *facts, void *machine)
{
    int code = errno;
    const interrupt_target *target = has_key ? pthread_getspecific(target_key) : NULL;
    if (target) target->handle(target->context);
    bool is_ours = target != NULL;
#ifdef SI_TKILL
    is_ours &= facts->si_code == SI_TKILL;
#endif
    if (!is_ours && earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN) {
        if (earlier_action.sa_flags & SA_SIGINFO)
            earlier_action.sa_sigaction(number, facts, machine);
        else
            earlier_action.sa_handler(number);
    }
    errno = code;
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_urgent, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigemptyset(&action.sa_mask);
    sigaction(SIGURG, NULL, &earlier_action);
    sigaction(SIGURG, &action, NULL);
}

void signals_accept_interrupts(interrupt_target *target)
{
    if (target) target->thread = pthread_self();
    if (has_key) pthread_setspecific(target_key, target);
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    pthread_sigmask(target ? SIG_UNBLOCK : SIG_BLOCK, &urgent, NULL);
}

void signals_interrupt(void *target)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    pthread_kill(((const interrupt_target *)target)->thread, SIGURG);
}
