/* What a function's bytecode says of a frame that waits at one of its instructions: which slots it will still read, and
 * what it takes for granted about them. Every read is checked, so any dump may be given. */
#pragma once

#include "core/bytecode/bytecode.h"

enum {
    SITE_SLOTS = 256,
    SITE_MOST_LOOPS = 64, /* each takes four slots */
    SITE_ENTRY = 1 << 30  /* stands for the start of a call, where the parameters are set and no frame waits */
};

/* What a frame does with the result that it waits for. These numbers are kept for good. */
typedef enum frame_wait {
    WAIT_CALL,       /* of a function or an iterator; the others are for metamethods */
    WAIT_VALUE,      /* stores it */
    WAIT_ASSIGNMENT, /* drops it */
    WAIT_CONCAT,     /* joins it to the operands that are left */
    WAIT_TRUE,       /* jumps if it is true */
    WAIT_FALSE,
    WAIT_COUNT
} frame_wait;

typedef struct slot_set {
    uint64_t bits[SITE_SLOTS / 64];
} slot_set;

/* The instructions that enter a generic `for`, and that call its iterator. */
typedef struct site_loop {
    uint32_t entry, step;
} site_loop;

/* The functions that the code calls as `f(table, key)`, with a key from before the site, or from outside the frame. If
 * one of them is `next`, the code depends on a table's order. */
typedef struct keyed_callees {
    slot_set slots, upvalues;
    bool has_global_next;
} keyed_callees;

typedef struct call_site {
    frame_wait wait;                    /* WAIT_TRUE for any comparison */
    uint32_t least_extent, most_extent; /* the slots below the callee; they differ only for a concatenation */
    uint32_t parameter_count, frame_size;
    bool is_vararg, reads_varargs;
    slot_set live;
    slot_set counters;   /* the hidden variables of a numeric `for`, which the VM takes to be numbers */
    slot_set tables;     /* those that it takes to be tables */
    slot_set iterators;  /* the first of the three hidden variables of a generic `for` */
    slot_set capturable; /* by any closure that the function makes */
    slot_set recaptured; /* by one that it has yet to make; only variables that some code assigns */
    keyed_callees keyed;
    uint32_t loop_count;
    site_loop loops[SITE_MOST_LOOPS];
} call_site;

static inline bool slot_set_has(const slot_set *set, uint32_t slot)
{
    return slot < SITE_SLOTS && (set->bits[slot / 64] >> slot % 64 & 1);
}

static inline void slot_set_add(slot_set *set, uint32_t slot)
{
    if (slot < SITE_SLOTS) set->bits[slot / 64] |= UINT64_C(1) << slot % 64;
}

/* The first slot of the set from `slot` on, or SITE_SLOTS. */
static inline uint32_t slot_set_next(const slot_set *set, uint32_t slot)
{
    for (; slot < SITE_SLOTS; slot = (slot | 63) + 1)
        if (set->bits[slot / 64] >> slot % 64)
            return slot + (uint32_t)__builtin_ctzll(set->bits[slot / 64] >> slot % 64);
    return SITE_SLOTS;
}

/* Examines an instruction, counted from 0, of the function that was dumped. Fails with HOLDALL_CORRUPT if no frame can
 * wait there, with HOLDALL_INCOMPATIBLE for bytecode of an unknown kind, or with HOLDALL_NO_MEMORY. */
holdall_status call_site_examine(const uint8_t *dump, size_t size, uint32_t instruction, call_site *site);
