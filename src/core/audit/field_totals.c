#include "core/audit/field_totals.h"

#include "core/checksum.h"
#include "core/collections/identity_map.h"
#include "core/graph/graph_content.h"
#include "core/graph/node_array.h"

enum {
    MOST_FIELDS = 64, /* a table with more is a dictionary */
    LONGEST_NAME = 100
};

#define NO_NAME (GRAPH_NONE - 1) /* the owner of a node that has no name of its own */

/* Finds the name of the field that a node stands in. That of a tensor "layer.3.weight" is "weight". */
static bool find_name(const survey *facts, uint32_t node, field_total *field)
{
    const graph *objects = &facts->objects;
    const graph_edge *edge = graph_edge_at(objects, facts->routes[node].edge);
    if (edge->step != STEP_FIELD) return false;
    graph_value key = graph_value_at(objects, edge->label);
    if (key.kind != WIRE_STRING || key.token.count > LONGEST_NAME) return false;
    *field = (field_total){.name = key.token.bytes, .name_size = key.token.count, .first_node = node};
    for (uint32_t at = field->name_size; at > 0 && graph_node_at(objects, node)->kind == TYPE_TENSOR; at--) {
        if (field->name[at - 1] != '.') continue;
        field->name += at;
        field->name_size -= at;
        return true;
    }
    uint32_t items, fields;
    graph_table_size(objects, edge->from, &items, &fields);
    return fields <= MOST_FIELDS;
}

/* Counts one more object under a name, and returns that name's place in `totals`; GRAPH_NONE if memory is short. */
static uint32_t count_name(identity_map *places, buffer *totals, const field_total *field)
{
    if (!identity_map_reserve(places)) return GRAPH_NONE;
    uint64_t hash = checksum_of(field->name, field->name_size);
    identity_entry *entry = identity_map_find(places, hash);
    if (!identity_map_holds(places, entry)) {
        if (!buffer_append(totals, field, sizeof *field)) return GRAPH_NONE;
        identity_map_fill(places, entry, hash, (uint32_t)BUFFER_COUNT(field_total, totals) - 1);
    }
    BUFFER_ITEMS(field_total, totals)[entry->number].count++;
    return entry->number;
}

static const graph_storage *storage_of(const graph *objects, uint32_t node)
{
    return BUFFER_ITEMS(graph_storage, &objects->storages) + graph_node_at(objects, node)->detail;
}

static uint64_t weight_of(const graph *objects, uint32_t node)
{
    const graph_node *object = graph_node_at(objects, node);
    uint64_t bytes = graph_self_size(objects, node);
    if (object->kind == TYPE_STORAGE) return storage_of(objects, node)->view_count > 1 ? 0 : bytes;
    if (object->kind != TYPE_TENSOR) return bytes;
    const graph_storage *storage = storage_of(objects, graph_edge_at(objects, object->first_edge)->to);
    if (storage->view_count == 1 || storage->viewed_bytes == 0) return bytes;
    const directory_view *view = BUFFER_ITEMS(directory_view, &objects->contents->views) + object->detail;
    double size = (double)graph_self_size(objects, storage->node);
    return bytes + (uint64_t)(graph_view_bytes(objects, view) * size / storage->viewed_bytes);
}

/* The owner of the last node on the path that has one, or GRAPH_NONE. Those on the way then have it too. */
static uint32_t inherit_owner(const survey *facts, uint32_t *owners, uint32_t node)
{
    uint32_t named = node;
    while (owners[named] == NO_NAME)
        named = facts->routes[named].parent;
    for (; node != named; node = facts->routes[node].parent)
        owners[node] = owners[named];
    return owners[named];
}

bool field_totals_find(const survey *facts, buffer *totals)
{
    const graph *objects = &facts->objects;
    uint32_t *owners = node_array_of_none(graph_node_count(objects), sizeof *owners);
    identity_map places = {0};
    bool has_memory = owners != NULL;
    for (uint32_t node = 1; has_memory && node < graph_node_count(objects); node++) {
        if (graph_is_hidden(objects, node)) continue;
        field_total field;
        owners[node] = find_name(facts, node, &field) ? count_name(&places, totals, &field) : NO_NAME;
        has_memory = owners[node] != GRAPH_NONE;
    }
    for (uint32_t node = 1; has_memory && node < graph_node_count(objects); node++) {
        uint32_t owner = inherit_owner(facts, owners, node);
        if (owner != GRAPH_NONE) BUFFER_ITEMS(field_total, totals)[owner].bytes += weight_of(objects, node);
    }
    identity_map_free(&places);
    free(owners);
    return has_memory;
}
