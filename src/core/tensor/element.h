/* One element of any dtype, held exactly, and its conversion to any other. */
#pragma once

#include "holdall.h"

typedef enum element_kind {
    ELEMENT_BOOL, /* `natural` is 0 or 1 */
    ELEMENT_SIGNED,
    ELEMENT_UNSIGNED,
    ELEMENT_REAL,
    ELEMENT_COMPLEX
} element_kind;

typedef struct element {
    element_kind kind;
    union {
        int64_t integer;
        uint64_t natural;
        double real;
    };
    double imaginary; /* 0 for the other kinds */
} element;

/* `address` needs no alignment. */
element element_load(holdall_dtype dtype, const void *address);

/* Floats are rounded to the nearest, ties to even, and overflow to infinity. Returns false, and writes nothing, for a
 * value that the dtype has no place for: a fraction or a number out of range for an integer or a bool, an imaginary
 * part for a real type, or an overflow of float8_e4m3, which has no infinity. */
bool element_store(holdall_dtype dtype, void *address, const element *value);

/* Reports that element_store refused `value`, as HOLDALL_INVALID. */
holdall_status element_refusal(holdall_dtype dtype, const element *value, holdall_error *error);
