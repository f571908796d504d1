/* What all the fields of one name weigh together, such as every layer's `output`, which no subtree shows.
 *
 * An object's own bytes count for the last name on its path, so no byte counts twice.
 * The keys of a dictionary are data, and name nothing. Views split their storage by size. */
#pragma once

#include "core/audit/survey.h"

typedef struct field_total {
    const uint8_t *name; /* lent from the survey */
    uint32_t name_size;
    uint32_t count, first_node; /* of the objects that stand under that name */
    uint64_t bytes;
} field_total;

/* Fills an empty buffer of field_total. Returns false if memory is short. The caller frees it, also after a failure. */
bool field_totals_find(const survey *facts, buffer *totals);
