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
    const graph *objects;
    vertex *vertices;
    uint32_t *next_edge;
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
    for (uint32_t edge = vertices[node].first_edge; edge != GRAPH_NONE; edge = state->next_edge[edge]) {
        uint32_t from = graph_edge_at(state->objects, edge)->from;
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

static void correct_for_other_edges(const search *state)
{
    uint32_t count = graph_node_count(state->objects), *dominators = state->dominators;
    for (uint32_t edge = 0, found = 1; edge < graph_edge_count(state->objects); edge++) {
        uint32_t to = graph_edge_at(state->objects, edge)->to;
        if (to == found) {
            found++;
        } else {
            state->next_edge[edge] = state->vertices[to].first_edge;
            state->vertices[to].first_edge = edge;
        }
    }
    for (uint32_t node = count - 1; node > 0; node--)
        finish_node(state, node);
    for (uint32_t node = 1; node < count; node++)
        if (dominators[node] != state->vertices[node].semi) dominators[node] = dominators[dominators[node]];
}

bool dominators_find(const graph *objects, uint32_t *dominators)
{
    uint32_t node_count = graph_node_count(objects), edge_count = graph_edge_count(objects);
    if (node_count == 0) return true;
    dominators[0] = GRAPH_NONE;
    for (uint32_t edge = 0, found = 1; edge < edge_count; edge++)
        if (graph_edge_at(objects, edge)->to == found) dominators[found++] = graph_edge_at(objects, edge)->from;
    if (edge_count == node_count - 1) return true;

    search state = {objects, node_array_of_none(node_count, sizeof(vertex)),
                    node_array_new(edge_count, sizeof(uint32_t)), dominators};
    bool has_memory = state.vertices && state.next_edge;
    if (has_memory) correct_for_other_edges(&state);
    free(state.vertices);
    free(state.next_edge);
    return has_memory;
}
