/* Signals on holdall's own threads, which block them: interrupting such a thread, and starting programs from one. */
#pragma once

#include <signal.h>

#include "core/os/thread.h"

typedef sigset_t signal_mask;

/* The mask for programs that this thread starts: its own, unless signals_set_program_mask gave another. */
void signals_get_program_mask(signal_mask *mask);

/* Borrows `mask` for the rest of this thread's life. A child that the thread forks gets it at once. */
void signals_set_program_mask(const signal_mask *mask);

/* Puts that mask in force, for a call that starts a program, until signals_restore. */
void signals_use_program_mask(signal_mask *before);
void signals_restore(const signal_mask *before);

typedef struct interrupt_target {
    void (*handle)(void *context); /* runs as a signal handler */
    void *context;
    thread_id thread;
} interrupt_target;

/* Makes this thread the target's, and borrows that until it is called with null. */
void signals_accept_interrupts(interrupt_target *target);

/* Sends SIGURG. The first call installs a handler, which passes every other SIGURG on to the one before it. */
void signals_interrupt(void *target);
