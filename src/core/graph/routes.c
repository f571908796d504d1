#include "core/graph/routes.h"

#include "core/graph/graph_content.h"
#include "core/graph/node_array.h"

enum {
    MOST_STEPS_COMPARED = 12,
    MOST_BYTES_COMPARED = 256
};

typedef struct search {
    const graph *objects;
    route *routes;
    uint32_t *queue;
    uint32_t queued;
} search;

static bool key_is_lower(const graph_value *a, const graph_value *b)
{
    if (a->kind != b->kind) return a->kind < b->kind;
    if (a->kind == WIRE_INTEGER) return a->token.integer < b->token.integer;
    if (a->kind != WIRE_STRING) return a->kind == WIRE_DOUBLE && a->token.number < b->token.number;
    uint32_t common = a->token.count < b->token.count ? a->token.count : b->token.count;
    int order = memcmp(a->token.bytes, b->token.bytes, common < MOST_BYTES_COMPARED ? common : MOST_BYTES_COMPARED);
    return order != 0 ? order < 0 : a->token.count < b->token.count;
}

/* Compares two routes of one depth by the steps at which they part, unless that is far back. */
static bool route_is_lower(const search *state, const route *a, const route *b)
{
    for (int steps = 0; a->parent != b->parent; steps++) {
        if (steps == MOST_STEPS_COMPARED) return false;
        a = &state->routes[a->parent];
        b = &state->routes[b->parent];
    }
    const graph_edge *a_edge = graph_edge_at(state->objects, a->edge), *b_edge = graph_edge_at(state->objects, b->edge);
    if (a_edge->step != b_edge->step) return a_edge->step < b_edge->step;
    if (a_edge->step != STEP_FIELD && a_edge->step != STEP_GLOBAL) return a_edge->label < b_edge->label;
    graph_value a_key = graph_value_at(state->objects, a_edge->label);
    graph_value b_key = graph_value_at(state->objects, b_edge->label);
    return key_is_lower(&a_key, &b_key);
}

/* Returns whether the edge was the first to lead to its node. */
static ALWAYS_INLINE bool follow(search *state, uint32_t parent, uint32_t edge)
{
    uint32_t node = graph_edge_at(state->objects, edge)->to, depth = state->routes[parent].depth + 1;
    route *known = &state->routes[node];
    route way = {parent, edge, depth, depth <= ROUTE_HEAD_STEPS ? node : state->routes[parent].head};
    bool is_first = known->depth == GRAPH_NONE;
    if (is_first || (known->depth == depth && route_is_lower(state, &way, known))) *known = way;
    if (is_first && !graph_is_hidden(state->objects, node)) state->queue[state->queued++] = node;
    return is_first;
}

static void follow_all(search *state, uint32_t parent)
{
    const graph *objects = state->objects;
    uint32_t edge = graph_node_at(objects, parent)->first_edge;
    for (; edge != GRAPH_NONE; edge = graph_edge_at(objects, edge)->next) {
        const graph_node *target = graph_node_at(objects, graph_edge_at(objects, edge)->to);
        if (!follow(state, parent, edge) || target->kind != TYPE_GLOBALS) continue;
        for (uint32_t global = target->first_edge; global != GRAPH_NONE; global = graph_edge_at(objects, global)->next)
            follow(state, parent, global);
    }
}

route *routes_find(const graph *objects)
{
    uint32_t count = graph_node_count(objects);
    search state = {objects, node_array_of_none(count, sizeof(route)), node_array_new(count, sizeof(uint32_t)), 0};
    if (!state.routes || !state.queue) {
        free(state.routes);
        state.routes = NULL;
    } else if (count > 0) {
        state.routes[0] = (route){GRAPH_NONE, GRAPH_NONE, 0, 0};
        state.queue[state.queued++] = 0;
    }
    for (uint32_t next = 0; next < state.queued; next++)
        follow_all(&state, state.queue[next]);
    free(state.queue);
    return state.routes;
}
