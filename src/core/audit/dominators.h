/* A node's dominator is the nearest node that every path from the root to it goes through. */
#pragma once

#include "core/collections/buffer.h"

/* An edge that is not in the tree of a depth-first search. */
typedef struct other_edge {
    uint32_t from, to;
} other_edge;

/* The nodes are numbered in the preorder of that search. `dominators` comes with each node's parent in it, and leaves
 * with its dominator, whose number is below the node's; the root has GRAPH_NONE. `edges`, a buffer of other_edge, is
 * overwritten. Takes O(edges x log nodes) time at worst, and does not recurse. Returns false if memory is short. */
bool dominators_find(uint32_t *dominators, uint32_t count, buffer *edges);
