/* What each object keeps reachable: the dominator tree of the nodes that users see, with its sizes. */
#pragma once

#include "core/graph/graph.h"

typedef struct retention_node {
    uint64_t retained; /* its own bytes, and those of all that it dominates */
    uint32_t first_child, next_sibling;
} retention_node;

enum {
    RETENTION_HIDDEN = UINT8_MAX /* the kind of a node that is in no tree and no ranking */
};

/* A zeroed one is empty and valid. */
typedef struct retention {
    uint32_t *dominators;
    retention_node *nodes;
    uint8_t *kinds; /* below 32, and of the graph's own meaning */
    uint32_t count, visible_count;
} retention;

/* Makes the tree of a message. Returns false if memory is short. The caller frees the tree, also after a failure. */
bool retention_weigh(const graph *objects, retention *tree);

/* For any other graph: once `dominators` is filled, this makes room for the rest, or returns false. The caller then
 * sets every node, and attaches each visible one but the root after all that it dominates. */
bool retention_start(retention *tree, uint32_t count);

static inline void retention_set(retention *tree, uint32_t node, uint8_t kind, uint64_t bytes)
{
    tree->nodes[node] = (retention_node){bytes, GRAPH_NONE, GRAPH_NONE};
    tree->kinds[node] = kind;
    tree->visible_count += kind != RETENTION_HIDDEN;
}

static inline void retention_attach(retention *tree, uint32_t node)
{
    retention_node *parent = &tree->nodes[tree->dominators[node]];
    parent->retained += tree->nodes[node].retained;
    tree->nodes[node].next_sibling = parent->first_child;
    parent->first_child = node;
}

void retention_free(retention *tree);

uint32_t retention_child_count(const retention *tree, uint32_t parent);

/* The heaviest of some nodes, and a summary of the others. The caller gives `nodes` room for `limit`, and zeroes the
 * rest. Of two that weigh the same, the one that was written first ranks higher. */
typedef struct ranking {
    uint32_t *nodes; /* heaviest first */
    uint32_t limit, count;
    uint32_t other_count;
    uint32_t other_kinds; /* a bit for each kind */
    uint64_t other_bytes;
} ranking;

void retention_rank_children(const retention *tree, uint32_t parent, ranking *ranks);
void retention_rank_all(const retention *tree, ranking *ranks);

/* Follows the heaviest child from `node` to a leaf, and returns the number of nodes on the way. `*bulk` is the one of
 * them that has most bytes beside those of the next. */
uint32_t retention_follow_heaviest(const retention *tree, uint32_t node, uint32_t *bulk);

/* Sums the bytes of all that `starts` reach, and gives up once the sum is over `limit`. Returns false if memory is
 * short. */
bool retention_reach(const graph *objects, const uint32_t *starts, size_t count, uint64_t limit, uint64_t *bytes);
