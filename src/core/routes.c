#include "core/routes.h"

#include "core/node_array.h"

typedef struct search {
    const graph *objects;
    route *routes;
    uint32_t *queue;
    uint32_t queued;
} search;

/* Returns whether the edge was the first to lead to its node. */
static ALWAYS_INLINE bool follow(search *state, uint32_t parent, uint32_t edge)
{
    uint32_t node = graph_edge_at(state->objects, edge)->to;
    if (state->routes[node].depth != GRAPH_NONE) return false;
    uint32_t depth = state->routes[parent].depth + 1;
    state->routes[node] = (route){parent, edge, depth, depth <= ROUTE_HEAD_STEPS ? node : state->routes[parent].head};
    if (!graph_is_hidden(state->objects, node)) state->queue[state->queued++] = node;
    return true;
}

static void follow_all(search *state, uint32_t parent)
{
    const graph *objects = state->objects;
    uint32_t edge = graph_node_at(objects, parent)->first_edge;
    for (; edge != GRAPH_NONE; edge = graph_edge_at(objects, edge)->next) {
        const graph_node *target = graph_node_at(objects, graph_edge_at(objects, edge)->to);
        if (!follow(state, parent, edge) || target->kind != GRAPH_GLOBALS) continue;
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
