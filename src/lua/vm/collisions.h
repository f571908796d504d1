/* Keeps hostile number keys from making a table quadratic to fill. LuaJIT hashes numbers without a seed, so input can
 * aim them all at one chain; strings and addresses it cannot aim. One guard watches all the tables of one input. */
#pragma once

#include "holdall.h"

enum {
    COLLISIONS_SAFE_PAIRS = 128 /* a table of no more pairs needs no watching */
};

/* Set `input_size` and zero the rest. It allocates at most `input_size` bytes, and only once it has a key to watch. */
typedef struct collision_guard {
    size_t input_size;
    uint8_t *chain_lengths;
    size_t mask;
    uint64_t seed;
} collision_guard;

/* Call before storing `key` in a table that was made with room for `pairs` pairs, or the next power of two. `table` is
 * anything that tells it from the others. Returns HOLDALL_TOO_LARGE if the key's chain has grown too long, or
 * HOLDALL_NO_MEMORY. */
holdall_status collision_guard_add(collision_guard *guard, uint64_t table, uint64_t pairs, double key);

/* Leaves the guard zeroed. */
void collision_guard_free(collision_guard *guard);
