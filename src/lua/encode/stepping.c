#include "lua/encode/stepping.h"

enum {
    MOST_FUNCTIONS = 16 /* that are examined for one iterator */
};

static bool calls_next(const coroutine_state *state, heap *values, word function, const call_site *site)
{
    for (uint32_t i = slot_set_next(&site->keyed.upvalues, 0); i < (uint32_t)coroutine_upvalue_count(function);
         i = slot_set_next(&site->keyed.upvalues, i + 1))
        if (coroutine_is_next(&state->facts, heap_upvalue(values, function, (int)i + 1))) return true;
    return site->keyed.has_global_next;
}

/* Whether it is `next`, or passes that a key which it did not get from `next` itself. */
static bool takes_a_step(const coroutine_state *state, heap *values, word callee)
{
    if (!heap_is_lua_function(values, callee)) return coroutine_is_next(&state->facts, callee);
    const call_site *entry = coroutine_state_site(state, values, callee, SITE_ENTRY);
    return entry && calls_next(state, values, callee, entry);
}

/* An iterator that maps or filters another has that one as an upvalue. */
static bool iterator_steps(const coroutine_state *state, heap *values, word iterator)
{
    word found[MOST_FUNCTIONS];
    size_t count = 0;
    if (heap_is_lua_function(values, iterator)) found[count++] = iterator;
    for (size_t i = 0; i < count; i++) {
        if (takes_a_step(state, values, found[i])) return true;
        for (int slot = 1; slot <= coroutine_upvalue_count(found[i]) && count < MOST_FUNCTIONS; slot++) {
            word upvalue = heap_upvalue(values, found[i], slot);
            if (upvalue != found[i] && heap_is_lua_function(values, upvalue)) found[count++] = upvalue;
        }
    }
    return false;
}

bool stepping_is_in_frame(const coroutine_state *state, heap *values, const coroutine_call *call, const call_site *site)
{
    for (uint32_t slot = slot_set_next(&site->keyed.slots, 0); slot < call->extent;
         slot = slot_set_next(&site->keyed.slots, slot + 1))
        if (takes_a_step(state, values, call->slots[slot])) return true;
    for (uint32_t i = slot_set_next(&site->keyed.upvalues, 0); i < (uint32_t)coroutine_upvalue_count(call->function);
         i = slot_set_next(&site->keyed.upvalues, i + 1))
        if (takes_a_step(state, values, heap_upvalue(values, call->function, (int)i + 1))) return true;
    for (uint32_t slot = slot_set_next(&site->iterators, 0); slot < call->extent;
         slot = slot_set_next(&site->iterators, slot + 1))
        if (iterator_steps(state, values, call->slots[slot])) return true;
    return site->keyed.has_global_next;
}
