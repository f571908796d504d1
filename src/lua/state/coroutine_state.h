/* What the codec keeps in each Lua state for coroutines. It is made when the first one is met. Nothing here runs Lua
 * code or the collector, so no word needs an anchor. */
#pragma once

#include "lua/vm/coroutines.h"
#include "lua/vm/heap.h"

typedef struct coroutine_state {
    bool was_tested, is_known;
    coroutine_facts facts;
    word builtins[BUILTIN_WRAPPER]; /* those that stand in frames */
    word iterator;                  /* loop_next_listed_key */
    word notes;                     /* a weak table: by prototype, then by instruction, a call_site in a string */
} coroutine_state;

/* Whether coroutines can travel: the heap is tuned, and their own self-test passes. */
bool coroutine_state_open(coroutine_state *state, heap *values);

/* What a Lua function's frame needs at an instruction; null if none can wait there. It lives as long as the function.
 */
const call_site *coroutine_state_site(const coroutine_state *state, heap *values, word function, uint32_t instruction);

/* Keeps a function's code out of the compiler for good. That takes the cells of one upvalue to have one origin in all
 * closures, and a trace would miss writes to a cell that has another. */
void coroutine_state_interpret(const coroutine_state *state, heap *values, word function);
