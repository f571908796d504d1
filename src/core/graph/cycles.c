/* An edge is on a cycle if both its ends are in one strongly connected component. The components come from Gabow's
 * path-based algorithm, whose depth-first search is a replay of the edges in their order. */
#include "core/graph/cycles.h"

#include "core/error.h"
#include "core/graph/node_array.h"
#include "core/message/copy_plan.h"

typedef struct vertex {
    uint32_t parent;
    uint32_t component; /* its first node; GRAPH_NONE until it is complete */
    /* The links of two stacks: the nodes without a component, and those of them that may yet be the first of one. */
    uint32_t earlier_open, earlier_first;
} vertex;

typedef struct search {
    vertex *vertices;
    uint32_t current, last_open, last_first;
} search;

static void enter(search *state, uint32_t node)
{
    state->vertices[node] = (vertex){state->current, GRAPH_NONE, state->last_open, state->last_first};
    state->current = state->last_open = state->last_first = node;
}

static void leave_up_to(search *state, uint32_t ancestor)
{
    vertex *vertices = state->vertices;
    for (; state->current != ancestor; state->current = vertices[state->current].parent) {
        uint32_t node = state->current;
        if (state->last_first != node) continue;
        state->last_first = vertices[node].earlier_first;
        for (; vertices[node].component == GRAPH_NONE; state->last_open = vertices[state->last_open].earlier_open)
            vertices[state->last_open].component = node;
    }
}

static void find_components(const graph *objects, vertex *vertices)
{
    search state = {vertices, GRAPH_NONE, GRAPH_NONE, GRAPH_NONE};
    enter(&state, 0);
    for (uint32_t i = 0, found = 1; i < graph_edge_count(objects); i++) {
        const graph_edge *edge = graph_edge_at(objects, i);
        leave_up_to(&state, edge->from);
        if (edge->to == found)
            enter(&state, found++);
        else if (vertices[edge->to].component == GRAPH_NONE)
            while (state.last_first > edge->to)
                state.last_first = vertices[state.last_first].earlier_first;
    }
    leave_up_to(&state, GRAPH_NONE);
}

static bool is_needed_first(const graph *objects, const graph_edge *edge)
{
    wire_tag tag = graph_node_at(objects, edge->from)->tag;
    return (tag == WIRE_RESTORED && edge->step == STEP_STATE) || (tag == WIRE_TORCH_OBJECT && edge->step == STEP_CLASS);
}

bool cycles_find_forbidden(const graph *objects, uint32_t *nodes, uint32_t *count)
{
    vertex *vertices = node_array_of_none(graph_node_count(objects), sizeof *vertices);
    if (!vertices) return false;
    find_components(objects, vertices);
    *count = 0;
    for (uint32_t i = 0; i < graph_edge_count(objects); i++) {
        const graph_edge *edge = graph_edge_at(objects, i);
        if (!is_needed_first(objects, edge) || vertices[edge->from].component != vertices[edge->to].component) continue;
        if (nodes) nodes[*count] = edge->from;
        ++*count;
    }
    free(vertices);
    return true;
}

holdall_status graph_check(const message_parts *parts, bool is_draft, bool *has_forbidden_cycle, holdall_error *error)
{
    copy_plan *plan = NULL;
    graph objects = {0};
    uint32_t count = 0;
    holdall_status status = copy_plan_new(parts, false, &plan, error);
    if (status == HOLDALL_OK) status = graph_read(parts, copy_plan_directory(plan), is_draft, &objects, error);
    if (status == HOLDALL_OK && has_forbidden_cycle) {
        if (!cycles_find_forbidden(&objects, NULL, &count)) status = error_no_memory(error);
        *has_forbidden_cycle = count > 0;
    }
    graph_free(&objects);
    copy_plan_free(plan);
    return status;
}
