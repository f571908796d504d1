/* A breadth-first search that puts off the links which would make a path harder to act on. */
#include "core/graph/node_array.h"
#include "core/snapshot/snapshot.h"

typedef enum link_rank {
    RANK_PLAIN,
    RANK_MACHINE,
    RANK_FLEETING,
    RANK_OWN, /* what is first reached from here on is incidental */
    RANK_COMPILED,
    RANK_COUNT
} link_rank;

typedef struct later_link {
    uint32_t from, link;
} later_link;

typedef struct search {
    snapshot *objects;
    uint32_t expanded;
    buffer later[RANK_COUNT]; /* later_link */
} search;

static ALWAYS_INLINE link_rank rank_of(const snapshot_link *link, uint8_t target_flags)
{
    if (link->kind == LINK_TRACE) return RANK_COMPILED;
    if (target_flags & NODE_IS_OWN) return RANK_OWN;
    if (link->is_weak || link->kind == LINK_TEMPORARY) return RANK_FLEETING;
    return link->kind == LINK_MACHINE ? RANK_MACHINE : RANK_PLAIN;
}

static ALWAYS_INLINE void reach(snapshot *objects, uint32_t from, uint32_t number, link_rank rank)
{
    const snapshot_link *link = snapshot_link_at(objects, number);
    uint8_t before = snapshot_starts_anew(objects, from, link) ? 0 : snapshot_node_at(objects, from)->steps;
    snapshot_node_at(objects, link->to)->steps = (uint8_t)(before + (before <= SNAPSHOT_HEAD_STEPS));
    objects->routes[link->to] = (snapshot_route){from, number};
    objects->order[objects->reached_count++] = link->to;
    uint8_t *flags = &snapshot_node_at(objects, link->to)->flags;
    /* Which records have links to a common key is a matter of chance. */
    bool is_incidental =
        rank >= RANK_OWN || *flags & NODE_IS_COMMON_KEY || snapshot_node_at(objects, from)->flags & NODE_IS_INCIDENTAL;
    *flags = (uint8_t)(is_incidental ? *flags | NODE_IS_INCIDENTAL : *flags & ~NODE_IS_INCIDENTAL);
}

static bool expand(search *state)
{
    snapshot *objects = state->objects;
    for (; state->expanded < objects->reached_count; state->expanded++) {
        uint32_t from = objects->order[state->expanded], end = snapshot_links_end(objects, from);
        for (uint32_t number = snapshot_node_at(objects, from)->first_link; number < end; number++) {
            const snapshot_link *link = snapshot_link_at(objects, number);
            if (link->kind == LINK_NONE || snapshot_is_reached(objects, link->to)) continue;
            uint8_t flags = snapshot_node_at(objects, link->to)->flags;
            if (flags & NODE_IS_LEFT_OUT) continue;
            link_rank rank = rank_of(link, flags);
            if (LIKELY(rank == RANK_PLAIN))
                reach(objects, from, number, rank);
            else if (!buffer_append(&state->later[rank], &(later_link){from, number}, sizeof(later_link)))
                return false;
        }
    }
    return true;
}

/* Follows the links of the best rank that has any. Returns false if none is left. */
static bool take_later_links(search *state)
{
    link_rank rank = RANK_MACHINE;
    while (rank < RANK_COUNT && state->later[rank].size == 0)
        rank++;
    if (rank == RANK_COUNT) return false;
    const later_link *later = BUFFER_ITEMS(later_link, &state->later[rank]);
    for (size_t i = 0; i < BUFFER_COUNT(later_link, &state->later[rank]); i++)
        if (!snapshot_is_reached(state->objects, snapshot_link_at(state->objects, later[i].link)->to))
            reach(state->objects, later[i].from, later[i].link, rank);
    state->later[rank].size = 0;
    return true;
}

static bool search_once(snapshot *objects)
{
    search state = {.objects = objects};
    memset(objects->routes, 0xff, snapshot_node_count(objects) * sizeof *objects->routes);
    objects->order[0] = 0;
    objects->reached_count = 1;
    bool has_memory;
    do
        has_memory = expand(&state);
    while (has_memory && take_later_links(&state));
    for (int rank = 0; rank < RANK_COUNT; rank++)
        buffer_free(&state.later[rank]);
    return has_memory;
}

/* Drops the fields whose weak half is dead, as far as is known, and returns whether a route led through one. */
static bool drop_dead_fields(snapshot *objects, bool has_routes)
{
    bool was_used = false;
    const snapshot_condition *conditions = BUFFER_ITEMS(snapshot_condition, &objects->conditions);
    for (size_t i = 0; i < BUFFER_COUNT(snapshot_condition, &objects->conditions); i++) {
        uint32_t weak = conditions[i].weak_node;
        bool is_dead = weak == GRAPH_NONE || snapshot_node_at(objects, weak)->flags & NODE_IS_LEFT_OUT ||
                       (has_routes && !snapshot_is_reached(objects, weak));
        snapshot_link *link = snapshot_link_at(objects, conditions[i].link);
        if (is_dead) link->kind = LINK_NONE;
        was_used |= is_dead && has_routes && objects->routes[link->to].link == conditions[i].link;
    }
    return was_used;
}

/* LuaJIT has no ephemerons: the value under a weak key is marked in any case, and may itself keep that key alive. So
 * do as its cycles would: follow every field, drop those whose weak half was not reached, and repeat. */
bool snapshot_find_routes(snapshot *objects)
{
    objects->routes = node_array_new(snapshot_node_count(objects), sizeof *objects->routes);
    objects->order = node_array_new(snapshot_node_count(objects), sizeof *objects->order);
    if (!objects->routes || !objects->order) return false;
    drop_dead_fields(objects, false);
    do
        if (!search_once(objects)) return false;
    while (drop_dead_fields(objects, true));
    buffer_free(&objects->conditions);
    return true;
}

static snapshot_span known_span(const snapshot *objects, uint32_t node)
{
    uint8_t steps = snapshot_node_at(objects, node)->steps;
    if (steps <= SNAPSHOT_HEAD_STEPS) return (snapshot_span){steps, node};
    return objects->spans[node];
}

/* Each node on the way up remembers its span, so that measuring all of a linked list takes linear time. */
bool snapshot_measure_route(snapshot *objects, uint32_t node, snapshot_span *span)
{
    if (snapshot_node_at(objects, node)->steps > SNAPSHOT_HEAD_STEPS && !objects->spans) {
        objects->spans = calloc(snapshot_node_count(objects), sizeof *objects->spans);
        if (!objects->spans) return false;
    }
    uint32_t known = node, distance = 0;
    for (; known != 0 && known_span(objects, known).depth == 0; distance++)
        known = objects->routes[known].parent;
    snapshot_span above = known_span(objects, known);
    *span = (snapshot_span){above.depth + distance, above.head};
    for (; node != known; node = objects->routes[node].parent)
        objects->spans[node] = (snapshot_span){above.depth + distance--, above.head};
    return true;
}
