/* The label that starts a `frame` form, and says which slot each of its variables is. The decoder and the graph's
 * reader both check it here. A function that returns a fault returns null if there is none. */
#pragma once

#include "core/bytecode/call_site.h"
#include "core/message/wire_reader.h"

/* These numbers are kept for good. */
typedef enum slot_role {
    SLOT_VALUE,
    SLOT_CAPTURED, /* closures share it, so it is written as an upvalue is */
    SLOT_COUNTER,
    SLOT_TABLE,
    SLOT_KEYS, /* in the place of the iterator `next`, the keys that it had yet to give */
    SLOT_ROLE_COUNT
} slot_role;

typedef struct frame_variable {
    uint8_t slot, role;
} frame_variable;

enum {
    FRAME_LABEL_HEADER = 2, /* bytes: the wait and the extent */
    FRAME_FIRST_VALUE = 2   /* items: the label and the function */
};

#define FRAME_MISFIT "a frame that does not fit its function"
#define FRAME_WRONG_COUNTER "a loop's counter that is no number"
#define FRAME_CELL_TWICE "an upvalue that is two frames' variable"

/* Borrows the bytes. */
typedef struct frame_label {
    frame_wait wait;
    uint32_t extent, vararg_count, variable_count;
    const frame_variable *variables;
} frame_label;

/* Reads the first item of a form of the right size. */
const char *frame_label_read(wire_reader *reader, const wire_token *form, frame_label *label);

/* Whether a frame with this label has all that the code after `site` reads, in the roles that it takes for granted. */
bool frame_label_fits(const frame_label *label, const call_site *site);

/* The role of a slot that no closure shares, and that holds no `next`. */
static inline slot_role frame_role_of(const call_site *site, uint32_t slot)
{
    return slot_set_has(&site->counters, slot) ? SLOT_COUNTER
           : slot_set_has(&site->tables, slot) ? SLOT_TABLE
                                               : SLOT_VALUE;
}

/* The slots that a frame of this extent must have. A concatenation's operands come on top of the live ones. */
static inline slot_set frame_needs(const call_site *site, uint32_t extent)
{
    slot_set needed = site->live;
    for (uint32_t slot = site->least_extent; slot < extent; slot++)
        slot_set_add(&needed, slot);
    return needed;
}

static inline bool frame_waits_at(const call_site *site, frame_wait wait, uint32_t extent)
{
    return (wait == WAIT_FALSE ? WAIT_TRUE : wait) == site->wait && extent >= site->least_extent &&
           extent <= site->most_extent;
}
