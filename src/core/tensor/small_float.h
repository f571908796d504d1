/* The binary floats of 8 and 16 bits, which C lacks. */
#pragma once

#include "holdall.h"

/* One without infinity uses its top exponent for numbers, but for all ones: NaN. */
typedef struct small_float {
    int exponent_bits, fraction_bits;
    bool has_infinity;
} small_float;

static const small_float small_floats[] = {
    [HOLDALL_FLOAT8_E4M3] = {4, 3, false},
    [HOLDALL_FLOAT8_E5M2] = {5, 2, true},
    [HOLDALL_FLOAT16] = {5, 10, true},
    [HOLDALL_BFLOAT16] = {8, 7, true},
};

static inline unsigned sign_bit(small_float format)
{
    return 1U << (format.exponent_bits + format.fraction_bits);
}

/* The lowest pattern that is not a finite number. */
static inline unsigned first_special(small_float format)
{
    return sign_bit(format) - (format.has_infinity ? 1U << format.fraction_bits : 1);
}

/* The exponent of the smallest subnormal number. */
static inline int least_exponent(small_float format)
{
    return 2 - (1 << (format.exponent_bits - 1)) - format.fraction_bits;
}
