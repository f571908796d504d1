/* A node's dominator is the nearest node that every path from the root to it goes through. */
#pragma once

#include "core/graph/graph.h"

/* Fills `dominators`, which has an entry for each node; the root's is GRAPH_NONE. A dominator's number is below that
 * of its node. Takes O(edges x log nodes) time at worst, and does not recurse. Returns false if memory is short. */
bool dominators_find(const graph *objects, uint32_t *dominators);
