/* Lengauer and Tarjan's algorithm, with path compression. The nodes come in preorder, so it needs no search of its own,
 * and only the edges that are not in the search tree take any work. */
#include "core/audit/dominators.h"

#include "core/graph/node_array.h"

typedef struct vertex {
    uint32_t semi;                        /* the semidominator */
    uint32_t ancestor;                    /* in the forest of the nodes that are done */
    uint32_t least;                       /* the node with the lowest `semi` from here up to, but without, `ancestor` */
    uint32_t first_edge;                  /* of those that lead here and are not in the search tree */
    uint32_t first_waiting, next_waiting; /* the nodes whose semidominator this is */
} vertex;

typedef struct search {
    vertex *vertices;
    other_edge *edges;    /* whose `to` has become the next edge with the same target */
    uint32_t *dominators; /* holds a node's parent until the node is done */
} search;

/* The node with the lowest semidominator on the forest's path above `node`, which is done. On the way up each link is
 * turned round, so that the way down needs no stack. */
static uint32_t evaluate(vertex *vertices, uint32_t node)
{
    uint32_t below = GRAPH_NONE;
    while (vertices[vertices[node].ancestor].ancestor != GRAPH_NONE) {
        uint32_t above = vertices[node].ancestor;
        vertices[node].ancestor = below;
        below = node;
        node = above;
    }
    while (below != GRAPH_NONE) {
        vertex *lower = &vertices[below], *upper = &vertices[node];
        node = below;
        below = lower->ancestor;
        lower->ancestor = upper->ancestor;
        if (vertices[upper->least].semi < vertices[lower->least].semi) lower->least = upper->least;
    }
    return vertices[node].least;
}

static uint32_t find_semidominator(const search *state, uint32_t node)
{
    vertex *vertices = state->vertices;
    uint32_t semi = state->dominators[node];
    for (uint32_t edge = vertices[node].first_edge; edge != GRAPH_NONE; edge = state->edges[edge].to) {
        uint32_t from = state->edges[edge].from;
        uint32_t candidate = from <= node ? from : vertices[evaluate(vertices, from)].semi;
        if (candidate < semi) semi = candidate;
    }
    return semi;
}

static void finish_node(const search *state, uint32_t node)
{
    vertex *vertices = state->vertices;
    uint32_t parent = state->dominators[node], semi = find_semidominator(state, node);
    vertices[node].semi = semi;
    vertices[node].ancestor = parent;
    vertices[node].least = node;
    if (semi != parent) {
        vertices[node].next_waiting = vertices[semi].first_waiting;
        vertices[semi].first_waiting = node;
    }
    uint32_t waiting = vertices[parent].first_waiting;
    vertices[parent].first_waiting = GRAPH_NONE;
    for (; waiting != GRAPH_NONE; waiting = vertices[waiting].next_waiting) {
        uint32_t least = evaluate(vertices, waiting);
        state->dominators[waiting] = vertices[least].semi < parent ? least : parent;
    }
}

bool dominators_find(uint32_t *dominators, uint32_t count, buffer *edges)
{
    if (edges->size == 0) return true;
    search state = {node_array_of_none(count, sizeof(vertex)), BUFFER_ITEMS(other_edge, edges), dominators};
    if (!state.vertices) return false;
    for (uint32_t edge = 0; edge < BUFFER_COUNT(other_edge, edges); edge++) {
        vertex *target = &state.vertices[state.edges[edge].to];
        state.edges[edge].to = target->first_edge;
        target->first_edge = edge;
    }
    for (uint32_t node = count - 1; node > 0; node--)
        finish_node(&state, node);
    for (uint32_t node = 1; node < count; node++)
        if (dominators[node] != state.vertices[node].semi) dominators[node] = dominators[dominators[node]];
    free(state.vertices);
    return true;
}
