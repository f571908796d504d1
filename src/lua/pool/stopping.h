/* Stops a job on a thread. The owner signals the thread, whose handler sets a hook, as Ctrl-C does in luajit: another
 * thread could not do that safely. The hook raises at every instruction of the job's code, and so gets through pcall.
 */
#pragma once

#include <lua.h>

#include "core/os/signals.h"
#include "core/pool/worker.h"
#include "lua/vm/signal_hook.h"

typedef struct stopper {
    worker *record;
    signal_hook hook;
    const void *own_globals; /* the environment of holdall's own functions, which are never interrupted */
    interrupt_target target;
    waiter sleep;
} stopper;

/* From now until stopping_end, the jobs of this thread can be stopped. Returns false if resources are short. */
bool stopping_begin(stopper *self, worker *record);
void stopping_end(stopper *self);

/* Call it before the first job, with one of holdall's own Lua functions at `index`. */
void stopping_attach(stopper *self, lua_State *L, bool tuned, int index);

/* Whether this thread runs a job that is to stop. An int, for the FFI. */
int stopping_is_due(void);

/* Raises `cancelled` if so. */
void stopping_check(lua_State *L);

/* Lends the waiter that a stop of this thread's job wakes; null on any other thread. */
waiter *stopping_waiter(void);
