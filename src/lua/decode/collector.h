/* Holds the collector back while a decoder builds, as all that it builds is live. That costs the collector one step,
 * however much it is. So that a loop which only decodes stays bounded, the bytes are counted while the collector is
 * behind, and once they are many it catches up. */
#pragma once

#include "lua/state/codec_state.h"
#include "lua/tensor/pressure.h"
#include "lua/vm/heap.h"

enum {
    COLLECTOR_MOST_UNPAID_BYTES = 32 << 20
};

/* Inside a protected call. May run the collector first. */
static inline void collector_pause(heap *values, codec_state *state)
{
    if (!values->tuned || !heap_collector_is_behind(values)) {
        state->unpaid_bytes = 0;
    } else if (state->unpaid_bytes < COLLECTOR_MOST_UNPAID_BYTES) {
        lua_pushliteral(values->L, ""); /* takes the step, if one is due */
        heap_drop(values, 1);
    } else {
        size_t bytes = (size_t)state->unpaid_bytes;
        state->unpaid_bytes = 0;
        pressure_add(values->L, bytes);
    }
    heap_pause(values);
}

/* After that call, however it ended. */
static inline void collector_resume(heap *values, codec_state *state, uint64_t bytes_built)
{
    state->unpaid_bytes += bytes_built;
    heap_resume(values);
}
