/* Numbers a snapshot's nodes depth first, as dominators.h needs them, and makes their tree. */
#include "core/audit/dominators.h"
#include "core/graph/node_array.h"
#include "core/snapshot/snapshot.h"

typedef struct search {
    const snapshot *objects;
    uint32_t *numbers;     /* by node: its place in the preorder, or GRAPH_NONE */
    buffer nodes, parents; /* uint32_t, by that place */
    buffer next_links;     /* uint32_t: where each node above the open one goes on */
    buffer others;         /* other_edge */
} search;

/* Most objects of a large heap are leaves that have one holder. They need no place in the search. */
static ALWAYS_INLINE bool needs_number(const snapshot *objects, uint32_t node)
{
    const snapshot_node *object = snapshot_node_at(objects, node);
    if (object->flags & (NODE_IS_LEFT_OUT | NODE_IS_COMMON_KEY)) return false;
    return object->flags & NODE_IS_SHARED || object->first_link < snapshot_links_end(objects, node);
}

static ALWAYS_INLINE bool push(buffer *numbers, uint32_t number)
{
    uint32_t *slot = buffer_extend(numbers, sizeof *slot);
    if (slot) *slot = number;
    return slot != NULL;
}

static bool number_nodes(search *state)
{
    const snapshot *objects = state->objects;
    if (!push(&state->nodes, 0) || !push(&state->parents, GRAPH_NONE)) return false;
    uint32_t open = state->numbers[0] = 0, next = 0, end = snapshot_links_end(objects, 0);
    for (;;) {
        if (next == end) {
            if (open == 0) return true;
            open = BUFFER_ITEMS(uint32_t, &state->parents)[open];
            state->next_links.size -= sizeof next;
            next = BUFFER_ITEMS(uint32_t, &state->next_links)[BUFFER_COUNT(uint32_t, &state->next_links)];
            end = snapshot_links_end(objects, BUFFER_ITEMS(uint32_t, &state->nodes)[open]);
            continue;
        }
        const snapshot_link *link = snapshot_link_at(objects, next++);
        if (link->kind == LINK_NONE || !needs_number(objects, link->to)) continue;
        if (state->numbers[link->to] != GRAPH_NONE) {
            other_edge *other = buffer_extend(&state->others, sizeof *other);
            if (!other) return false;
            *other = (other_edge){open, state->numbers[link->to]};
            continue;
        }
        if (!push(&state->next_links, next) || !push(&state->parents, open) || !push(&state->nodes, link->to))
            return false;
        open = state->numbers[link->to] = (uint32_t)BUFFER_COUNT(uint32_t, &state->nodes) - 1;
        next = snapshot_node_at(objects, link->to)->first_link;
        end = snapshot_links_end(objects, link->to);
    }
}

static bool find_dominators(snapshot *objects)
{
    uint32_t count = snapshot_node_count(objects);
    uint32_t *dominators = objects->tree.dominators = node_array_of_none(count, sizeof *dominators);
    search state = {.objects = objects, .numbers = dominators};
    bool has_memory = dominators && number_nodes(&state);
    buffer_free(&state.next_links);
    uint32_t *nodes = BUFFER_ITEMS(uint32_t, &state.nodes), *found = BUFFER_ITEMS(uint32_t, &state.parents);
    has_memory = has_memory && dominators_find(found, (uint32_t)BUFFER_COUNT(uint32_t, &state.nodes), &state.others);
    for (uint32_t node = 0; has_memory && node < count; node++) {
        if (node > 0 && dominators[node] != GRAPH_NONE)
            dominators[node] = nodes[found[dominators[node]]];
        else
            dominators[node] =
                snapshot_node_at(objects, node)->flags & NODE_IS_COMMON_KEY ? 0 : objects->routes[node].parent;
    }
    buffer_free(&state.nodes);
    buffer_free(&state.parents);
    buffer_free(&state.others);
    return has_memory;
}

bool snapshot_weigh(snapshot *objects)
{
    retention *tree = &objects->tree;
    if (!find_dominators(objects) || !retention_start(tree, snapshot_node_count(objects))) return false;
    for (uint32_t node = 0; node < tree->count; node++) {
        uint8_t kind = snapshot_is_reached(objects, node) ? snapshot_node_at(objects, node)->kind : RETENTION_HIDDEN;
        retention_set(tree, node, kind, snapshot_self_size(objects, node));
    }
    for (uint32_t place = objects->reached_count; place-- > 1;)
        retention_attach(tree, objects->order[place]);
    free(objects->order);
    objects->order = NULL;
    return true;
}
