/* The shortest path from the root to each node, in the steps that users see: a function leads straight to a global.
 * Of two that are as short, the one with the lower index or key is taken, since the order of a table's keys in the
 * bytes differs from run to run. */
#pragma once

#include "core/graph/graph.h"

enum {
    ROUTE_HEAD_STEPS = 6
};

typedef struct route {
    uint32_t parent; /* GRAPH_NONE for the root, as is `edge` */
    uint32_t edge;
    uint32_t depth;
    uint32_t head; /* where the first ROUTE_HEAD_STEPS lead, so that a long path can be cut without walking it */
} route;

/* Returns a route for each node, which the caller frees, or null if memory is short. */
route *routes_find(const graph *objects);
