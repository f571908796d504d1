#include "core/snapshot/snapshot_totals.h"

#include <stdlib.h>
#include <string.h>

enum {
    TABLE_BYTES = 64 /* of an elastic object, what is not incidental */
};

uint32_t snapshot_field(const snapshot *objects, uint32_t table, const char *key)
{
    size_t length = strlen(key);
    for (uint32_t at = snapshot_node_at(objects, table)->first_link; at < snapshot_links_end(objects, table); at++) {
        const snapshot_link *link = snapshot_link_at(objects, at);
        const snapshot_node *name = link->kind == LINK_FIELD ? snapshot_node_at(objects, link->label) : NULL;
        if (name && name->kind == OBJECT_STRING && name->count == length &&
            memcmp(snapshot_text_at(objects, name->detail).bytes, key, length) == 0)
            return link->to;
    }
    return GRAPH_NONE;
}

static uint32_t class_of(const snapshot *objects, uint32_t node)
{
    uint32_t first = snapshot_node_at(objects, node)->first_link;
    if (first == snapshot_links_end(objects, node)) return GRAPH_NONE;
    const snapshot_link *link = snapshot_link_at(objects, first);
    if (link->kind != LINK_METATABLE) return GRAPH_NONE;
    if (link->to != node && snapshot_node_at(objects, link->to)->flags & NODE_IS_SHARED) return link->to;
    uint32_t index = snapshot_field(objects, link->to, "__index");
    bool is_class = index != GRAPH_NONE && index != node && snapshot_node_at(objects, index)->kind == OBJECT_TABLE;
    return is_class ? index : GRAPH_NONE;
}

snapshot_group snapshot_group_of(const snapshot *objects, uint32_t node)
{
    const snapshot_node *object = snapshot_node_at(objects, node);
    snapshot_group group = {.kind = object->kind, .rule = GROUP_BY_DETAIL, .detail = object->detail};
    if (object->kind == OBJECT_FUNCTION || object->kind == OBJECT_CDATA) return group;
    bool has_class = object->kind == OBJECT_TABLE || object->kind == OBJECT_USERDATA || object->kind == OBJECT_TENSOR;
    uint32_t class = has_class ? class_of(objects, node) : GRAPH_NONE;
    if (class != GRAPH_NONE) return (snapshot_group){.kind = object->kind, .rule = GROUP_BY_CLASS, .detail = class};
    if (object->kind != OBJECT_TABLE || object->flags & NODE_IS_ELASTIC)
        return (snapshot_group){.kind = object->kind, .rule = GROUP_BY_KIND};
    if (object->count > 0) group.rule = GROUP_BY_LIST;
    return group;
}

/* Null if memory is short. */
static snapshot_group *find_total(identity_map *places, buffer *groups, const snapshot_group *group)
{
    if (!identity_map_reserve(places)) return NULL;
    uint64_t key = snapshot_group_id(group) << 4;
    identity_entry *entry = identity_map_find(places, key);
    if (!identity_map_holds(places, entry)) {
        if (!buffer_append(groups, group, sizeof *group)) return NULL;
        identity_map_fill(places, entry, key, (uint32_t)BUFFER_COUNT(snapshot_group, groups) - 1);
    }
    return BUFFER_ITEMS(snapshot_group, groups) + entry->number;
}

bool snapshot_find_groups(const snapshot *objects, snapshot_part part, buffer *groups)
{
    identity_map places = {0};
    snapshot_group *total = NULL;
    bool has_memory = true;
    for (uint32_t node = 0; has_memory && node < snapshot_node_count(objects); node++) {
        const snapshot_node *object = snapshot_node_at(objects, node);
        if (!snapshot_is_reached(objects, node) || object->kind == OBJECT_ROOTS) continue;
        uint64_t bytes = snapshot_self_size(objects, node);
        uint64_t programs = object->flags & NODE_IS_ELASTIC && bytes > TABLE_BYTES ? TABLE_BYTES : bytes;
        bool counts = part == PART_ALL || (object->flags & NODE_IS_INCIDENTAL ? PART_INCIDENTAL : PART_PROGRAM) == part;
        if (part != PART_ALL && !(object->flags & NODE_IS_INCIDENTAL))
            bytes = part == PART_PROGRAM ? programs : bytes - programs;
        if (!counts && (part == PART_PROGRAM || bytes == 0)) continue;
        snapshot_group group = snapshot_group_of(objects, node);
        if (!total || snapshot_group_id(total) != snapshot_group_id(&group))
            total = find_total(&places, groups, &group);
        has_memory = total != NULL;
        if (!total) break;
        total->count += counts;
        total->bytes += bytes;
    }
    identity_map_free(&places);
    return has_memory;
}

/* A string counts for the table or the function that has it. */
static bool may_be_listed(const snapshot *objects, uint32_t node)
{
    uint8_t holder = snapshot_node_at(objects, objects->routes[node].parent)->kind;
    return snapshot_node_at(objects, node)->kind != OBJECT_STRING || holder == OBJECT_COROUTINE;
}

bool snapshot_find_bulk(const snapshot *objects, uint64_t least, buffer *found)
{
    uint64_t *below = calloc(snapshot_node_count(objects), sizeof *below);
    bool has_memory = below != NULL;
    for (uint32_t place = objects->reached_count; has_memory && place-- > 1;) {
        uint32_t node = objects->order[place];
        snapshot_bulk bulk = {node, below[node] + snapshot_node_at(objects, node)->bytes};
        if (bulk.bytes >= least && may_be_listed(objects, node))
            has_memory = buffer_append(found, &bulk, sizeof bulk);
        else
            below[objects->routes[node].parent] += bulk.bytes;
    }
    free(below);
    return has_memory;
}
