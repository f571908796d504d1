#include "lua/vm/collisions.h"

#include <stdlib.h>

#include "core/os/clock.h"
#include "lua/vm/access.h"

static uint64_t power_of_two_from(uint64_t number)
{
    return UINT64_C(1) << (64 - __builtin_clzll(number - 1));
}

/* All tables share one array of counters, each from a place of its own. A pair takes two bytes of input or more, so
 * there are no more keys than counters, and other tables add about one to a count. */
static bool start(collision_guard *guard)
{
    size_t counters = (size_t)power_of_two_from(guard->input_size / 2 + COLLISIONS_SAFE_PAIRS);
    guard->chain_lengths = calloc(counters, 1);
    guard->mask = counters - 1;
    guard->seed = (uint64_t)(clock_now() * 1e9) << 24 ^ (uintptr_t)guard;
    return guard->chain_lengths != NULL;
}

holdall_status collision_guard_add(collision_guard *guard, uint64_t table, uint64_t pairs, double key)
{
    if (pairs <= COLLISIONS_SAFE_PAIRS) return HOLDALL_OK;
    if (!guard->chain_lengths && !start(guard)) return HOLDALL_NO_MEMORY;
    uint64_t chain = vm_number_hash(word_from_double(key)) & (power_of_two_from(pairs) - 1);
    uint64_t place = (table ^ guard->seed) * UINT64_C(0x9e3779b97f4a7c15) >> 24;
    uint8_t *length = &guard->chain_lengths[(place + chain) & guard->mask];
    if (*length == UINT8_MAX) return HOLDALL_TOO_LARGE;
    ++*length;
    return HOLDALL_OK;
}

void collision_guard_free(collision_guard *guard)
{
    free(guard->chain_lengths);
    *guard = (collision_guard){0};
}
