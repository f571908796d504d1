/* Sets a count hook from a signal handler. lua_sethook aborts the trace that is being recorded, and if the signal came
 * just as that was complete, the VM goes on with half a trace. While it records it looks for a hook at every
 * instruction anyway, so then it is enough to store the hook's fields. Where those are not known, the hook is put off
 * until the compiler reports that the trace has ended. */
#pragma once

#include <lua.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct signal_hook {
    lua_State *L;
    lua_Hook function;
    /* In LuaJIT's global_State; null if they were not found. */
    volatile uint8_t *mask;    /* hookmask, which dispatchmode follows */
    volatile int32_t *counts;  /* hookcount and hookcstart, which hookf follows */
    uint8_t every_instruction; /* DISPMODE_INS */
    /* Without them. */
    atomic_bool is_recording, is_put_off;
} signal_hook;

/* For a state that has no hook. On the tuned path, it finds the fields by what lua_sethook changes. `hook` is
 * zeroed, and must last while the state runs Lua code. It may raise. */
void signal_hook_prepare(signal_hook *hook, lua_State *L, bool tuned, lua_Hook function);

/* On the state's own thread: has the function called before each instruction. */
void signal_hook_set(signal_hook *hook);
