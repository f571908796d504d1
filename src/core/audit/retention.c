#include "core/audit/retention.h"

#include "core/audit/dominators.h"
#include "core/graph/node_array.h"

/* The first edge into each node is that of the walk which wrote the message. */
static bool find_dominators(const graph *objects, uint32_t *dominators)
{
    buffer others = {0};
    uint32_t edge_count = graph_edge_count(objects), found = 1;
    bool has_memory = buffer_reserve(&others, (edge_count + 1 - graph_node_count(objects)) * sizeof(other_edge));
    dominators[0] = GRAPH_NONE;
    for (uint32_t i = 0; has_memory && i < edge_count; i++) {
        const graph_edge *edge = graph_edge_at(objects, i);
        if (edge->to == found)
            dominators[found++] = edge->from;
        else
            *(other_edge *)buffer_extend(&others, sizeof(other_edge)) = (other_edge){edge->from, edge->to};
    }
    has_memory = has_memory && dominators_find(dominators, graph_node_count(objects), &others);
    buffer_free(&others);
    return has_memory;
}

bool retention_start(retention *tree, uint32_t count)
{
    tree->nodes = node_array_new(count, sizeof *tree->nodes);
    tree->kinds = node_array_new(count, sizeof *tree->kinds);
    tree->count = count;
    return tree->nodes && tree->kinds;
}

bool retention_weigh(const graph *objects, retention *tree)
{
    uint32_t count = graph_node_count(objects);
    uint32_t *dominators = tree->dominators = node_array_new(count, sizeof *dominators);
    if (!dominators || !find_dominators(objects, dominators) || !retention_start(tree, count)) return false;
    for (uint32_t node = 0; node < count; node++) {
        uint8_t kind = graph_is_hidden(objects, node) ? RETENTION_HIDDEN : graph_node_at(objects, node)->kind;
        retention_set(tree, node, kind, graph_self_size(objects, node));
        if (node > 0 && graph_is_hidden(objects, dominators[node])) dominators[node] = dominators[dominators[node]];
    }
    for (uint32_t node = count; node-- > 1;)
        if (!graph_is_hidden(objects, node)) retention_attach(tree, node);
    return true;
}

void retention_free(retention *tree)
{
    free(tree->dominators);
    free(tree->nodes);
    free(tree->kinds);
    *tree = (retention){0};
}

uint32_t retention_child_count(const retention *tree, uint32_t parent)
{
    uint32_t count = 0;
    for (uint32_t child = tree->nodes[parent].first_child; child != GRAPH_NONE; child = tree->nodes[child].next_sibling)
        count++;
    return count;
}

static bool ranks_higher(const retention *tree, uint32_t a, uint32_t b)
{
    uint64_t a_bytes = tree->nodes[a].retained, b_bytes = tree->nodes[b].retained;
    return a_bytes != b_bytes ? a_bytes > b_bytes : a < b;
}

/* While a ranking is being made, its nodes are a heap with the lowest in rank on top. This replaces that one. */
static void replace_lowest(const retention *tree, uint32_t *heap, size_t count, uint32_t node)
{
    size_t at = 0;
    for (size_t child = 1; child < count; child = 2 * at + 1) {
        if (child + 1 < count && ranks_higher(tree, heap[child], heap[child + 1])) child++;
        if (!ranks_higher(tree, node, heap[child])) break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = node;
}

static ALWAYS_INLINE void offer(const retention *tree, ranking *ranks, uint32_t node)
{
    uint32_t *heap = ranks->nodes;
    if (ranks->count < ranks->limit) {
        uint32_t at = ranks->count++;
        for (; at > 0 && ranks_higher(tree, heap[(at - 1) / 2], node); at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
        heap[at] = node;
        return;
    }
    if (ranks->count > 0 && ranks_higher(tree, node, heap[0])) {
        uint32_t lowest = heap[0];
        replace_lowest(tree, heap, ranks->count, node);
        node = lowest;
    }
    ranks->other_count++;
    ranks->other_kinds |= 1U << tree->kinds[node];
    ranks->other_bytes += tree->nodes[node].retained;
}

static void sort_heap(const retention *tree, ranking *ranks)
{
    for (uint32_t count = ranks->count; count-- > 1;) {
        uint32_t lowest = ranks->nodes[0];
        replace_lowest(tree, ranks->nodes, count, ranks->nodes[count]);
        ranks->nodes[count] = lowest;
    }
}

void retention_rank_children(const retention *tree, uint32_t parent, ranking *ranks)
{
    for (uint32_t child = tree->nodes[parent].first_child; child != GRAPH_NONE; child = tree->nodes[child].next_sibling)
        offer(tree, ranks, child);
    sort_heap(tree, ranks);
}

void retention_rank_all(const retention *tree, ranking *ranks)
{
    for (uint32_t node = 0; node < tree->count; node++)
        if (tree->kinds[node] != RETENTION_HIDDEN) offer(tree, ranks, node);
    sort_heap(tree, ranks);
}

static uint32_t heaviest_child(const retention *tree, uint32_t parent)
{
    uint32_t heaviest = tree->nodes[parent].first_child;
    for (uint32_t child = heaviest; child != GRAPH_NONE; child = tree->nodes[child].next_sibling)
        if (ranks_higher(tree, child, heaviest)) heaviest = child;
    return heaviest;
}

uint32_t retention_follow_heaviest(const retention *tree, uint32_t node, uint32_t *bulk)
{
    uint32_t length = 0;
    uint64_t most = 0;
    for (*bulk = node; node != GRAPH_NONE; length++) {
        uint32_t next = heaviest_child(tree, node);
        uint64_t beside = tree->nodes[node].retained - (next == GRAPH_NONE ? 0 : tree->nodes[next].retained);
        if (beside > most) {
            most = beside;
            *bulk = node;
        }
        node = next;
    }
    return length;
}

static bool reach_node(bool *is_reached, buffer *pending, uint32_t node)
{
    if (is_reached[node]) return true;
    is_reached[node] = true;
    return buffer_append(pending, &node, sizeof node);
}

bool retention_reach(const graph *objects, const uint32_t *starts, size_t count, uint64_t limit, uint64_t *bytes)
{
    bool *is_reached = calloc((size_t)graph_node_count(objects) + 1, sizeof *is_reached);
    bool has_memory = is_reached != NULL;
    buffer pending = {0};
    for (size_t i = 0; has_memory && i < count; i++)
        has_memory = reach_node(is_reached, &pending, starts[i]);
    *bytes = 0;
    for (size_t i = 0; has_memory && *bytes <= limit && i < BUFFER_COUNT(uint32_t, &pending); i++) {
        uint32_t node = BUFFER_ITEMS(uint32_t, &pending)[i], edge = graph_node_at(objects, node)->first_edge;
        *bytes += graph_self_size(objects, node);
        for (; has_memory && edge != GRAPH_NONE; edge = graph_edge_at(objects, edge)->next)
            has_memory = reach_node(is_reached, &pending, graph_edge_at(objects, edge)->to);
    }
    buffer_free(&pending);
    free(is_reached);
    return has_memory;
}
