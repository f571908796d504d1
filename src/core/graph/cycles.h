/* Finds the objects that a receiver could not build, because what they are built from leads back to them: any part of a
 * `restored` form, or the class of a `torch object`. */
#pragma once

#include "core/graph/graph.h"

/* Counts them, and lists them in `nodes`, which is null or has room for every TYPE_BUILT. The graph must have a root.
 * Takes linear time. Returns false if memory is short. */
bool cycles_find_forbidden(const graph *objects, uint32_t *nodes, uint32_t *count);
