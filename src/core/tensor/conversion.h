/* Converts arrays of elements from one dtype to another, with the very results of element.h. */
#pragma once

#include "holdall.h"

/* Whether some value of `from` has no place in `to`. */
bool conversion_may_refuse(holdall_dtype to, holdall_dtype from);

/* The dtypes differ, and the arrays are aligned and do not overlap. With a null `out` it writes nothing, and reports
 * the first element that is refused. Only an array that would pass that check may be given an `out`. */
holdall_status conversion_run(holdall_dtype to, void *out, holdall_dtype from, const void *in, size_t count,
                              holdall_error *error);

/* The same without the instructions that are chosen at run time, as other processors do it. */
holdall_status conversion_run_portably(holdall_dtype to, void *out, holdall_dtype from, const void *in, size_t count,
                                       holdall_error *error);
