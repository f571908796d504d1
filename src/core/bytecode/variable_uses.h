/* What a function does with its upvalues and globals, as far as its bytecode shows without following data. */
#pragma once

#include "core/bytecode/bytecode.h"

typedef enum variable_action {
    USE_READS_FIELD, /* `x.field`, and nothing else becomes of x */
    USE_SETS_FIELD,  /* `x[key] = value` */
    USE_READS,       /* anything else that loads x */
    USE_ASSIGNS      /* `x = value` */
} variable_action;

typedef struct variable_use {
    bytecode_text global; /* its name; none for an upvalue */
    uint32_t upvalue;     /* of the dumped function, from 0 */
    variable_action action;
    bytecode_text field; /* for the first two actions, where the key is a constant string */
} variable_use;

/* Appends a variable_use to `uses` for each instruction that has one, in nested prototypes too. Its texts are lent from
 * the dump. Returns false if memory is short. */
bool variable_uses_find(const bytecode *code, buffer *uses);
