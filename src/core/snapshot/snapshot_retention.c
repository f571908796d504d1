/* Numbers a snapshot's nodes depth first, as dominators.h needs them, and makes their tree. */
#include "core/audit/dominators.h"
#include "core/graph/node_array.h"
#include "core/snapshot/snapshot.h"

enum {
    RECENT_EDGES = 4
};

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

/* Neighbours in a list mostly lead to the same few objects, and an edge that is there twice adds nothing. */
static ALWAYS_INLINE bool add_other_edge(search *state, uint32_t from, uint32_t to)
{
    size_t count = BUFFER_COUNT(other_edge, &state->others);
    for (size_t i = count > RECENT_EDGES ? count - RECENT_EDGES : 0; i < count; i++) {
        const other_edge *known = BUFFER_ITEMS(other_edge, &state->others) + i;
        if (known->from == from && known->to == to) return true;
    }
    other_edge *edge = buffer_extend(&state->others, sizeof *edge);
    if (edge) *edge = (other_edge){from, to};
    return edge != NULL;
}

/* That compiled code or holdall's tables also refer to an object of the program's takes nothing from its holder. */
static ALWAYS_INLINE bool leads_on(const snapshot *objects, uint32_t from, const snapshot_link *link)
{
    if (link->kind == LINK_NONE || !needs_number(objects, link->to)) return false;
    return !(snapshot_node_at(objects, from)->flags & ~snapshot_node_at(objects, link->to)->flags & NODE_IS_INCIDENTAL);
}

/* An object with one holder that leads only to what was found before it, as an instance does to its class, dominates
 * none of that. Its links can count as its holder's. */
static ALWAYS_INLINE bool can_merge(const search *state, uint32_t node)
{
    const snapshot *objects = state->objects;
    if (snapshot_node_at(objects, node)->flags & NODE_IS_SHARED) return false;
    for (uint32_t at = snapshot_node_at(objects, node)->first_link; at < snapshot_links_end(objects, node); at++) {
        const snapshot_link *link = snapshot_link_at(objects, at);
        if (leads_on(objects, node, link) && state->numbers[link->to] == GRAPH_NONE) return false;
    }
    return true;
}

static ALWAYS_INLINE bool merge(search *state, uint32_t node, uint32_t open)
{
    const snapshot *objects = state->objects;
    for (uint32_t at = snapshot_node_at(objects, node)->first_link; at < snapshot_links_end(objects, node); at++) {
        const snapshot_link *link = snapshot_link_at(objects, at);
        if (leads_on(objects, node, link) && !add_other_edge(state, open, state->numbers[link->to])) return false;
    }
    return true;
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
        if (!leads_on(objects, BUFFER_ITEMS(uint32_t, &state->nodes)[open], link)) continue;
        uint32_t known = state->numbers[link->to];
        if (known != GRAPH_NONE || can_merge(state, link->to)) {
            if (!(known != GRAPH_NONE ? add_other_edge(state, open, known) : merge(state, link->to, open)))
                return false;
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

/* Attaches each node after all that it dominates. Until then its `next_sibling` counts those that it waits for, from
 * GRAPH_NONE down, so that this needs no list of its own. */
static void attach_nodes(retention *tree)
{
    for (uint32_t node = 1; node < tree->count; node++)
        if (tree->kinds[node] != RETENTION_HIDDEN) tree->nodes[tree->dominators[node]].next_sibling--;
    for (uint32_t last = tree->count; last-- > 1;) {
        if (tree->kinds[last] == RETENTION_HIDDEN) continue;
        for (uint32_t node = last; node >= last && tree->nodes[node].next_sibling == GRAPH_NONE;) {
            retention_attach(tree, node);
            node = tree->dominators[node];
            tree->nodes[node].next_sibling++;
        }
    }
}

bool snapshot_weigh(snapshot *objects)
{
    retention *tree = &objects->tree;
    free(objects->order);
    objects->order = NULL;
    if (!find_dominators(objects) || !retention_start(tree, snapshot_node_count(objects))) return false;
    for (uint32_t node = 0; node < tree->count; node++) {
        uint8_t kind = snapshot_is_reached(objects, node) ? snapshot_node_at(objects, node)->kind : RETENTION_HIDDEN;
        retention_set(tree, node, kind, snapshot_self_size(objects, node));
    }
    attach_nodes(tree);
    return true;
}
