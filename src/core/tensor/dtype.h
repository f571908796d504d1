/* Element types by name and number. holdall.h has their sizes and names. */
#pragma once

#include "holdall.h"

enum {
    DTYPE_COUNT = HOLDALL_COMPLEX128 + 1,
    DTYPE_MAX_SIZE = 16
};

/* False for a name that is no dtype's. */
bool dtype_from_name(const char *name, holdall_dtype *dtype);

/* What an element's address must be a multiple of. */
size_t dtype_alignment(holdall_dtype dtype);

/* The C type of an element. Floats that C lacks are given as unsigned integers of their size. */
const char *dtype_c_type(holdall_dtype dtype);
