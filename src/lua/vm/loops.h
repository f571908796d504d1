/* Loops over `pairs` in a suspended coroutine. Such a loop keeps a position in its table, and a copy of the table has
 * another order. So the keys that remain travel, and the copy's loop gets an iterator over that list. The conditions of
 * coroutines.h apply. */
#pragma once

#include "lua/vm/coroutines.h"
#include "lua/vm/heap.h"

typedef enum loop_kind {
    LOOP_ORDINARY, /* its variables can travel as they are */
    LOOP_OVER_KEYS,
    LOOP_LOST /* its key is not in its table */
} loop_kind;

/* `variables` are a generic loop's three hidden ones. For LOOP_OVER_KEYS, appends to `words` the table, and then the
 * keys that remain, last first. */
loop_kind loop_remaining_keys(heap *values, const coroutine_facts *facts, const word *variables, buffer *words);

/* Whether a slot holds a value, and none of the VM's own bookkeeping. */
bool loop_slot_is_value(word slot);

/* The iterator of every rebuilt loop, which skips the keys that its table has lost. All share one, as the compiler
 * makes a trace for each C function that a loop calls. */
int loop_next_listed_key(lua_State *L);

/* Turns the list of keys in a slot of the latest frame, and the table in the next, into a loop's variables. May run the
 * collector. */
void loop_rebuild(heap *values, const coroutine_builder *build, uint32_t slot, word iterator);

/* Makes the loops around a call site call their iterators, as the VM does when `pairs` gives it no `next`. Until then
 * they would take their control variables for positions. Returns false if it cannot. */
bool loop_despecialize(lua_State *L, word function, const call_site *site);
