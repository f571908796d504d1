/* Sums over the live nodes of a snapshot that has its routes. */
#pragma once

#include "core/snapshot/snapshot.h"

typedef enum group_rule {
    GROUP_BY_KIND,
    GROUP_BY_DETAIL, /* a function's line, a cdata's type, or the keys of a table without items */
    GROUP_BY_LIST,   /* the keys of a table that has items too */
    GROUP_BY_CLASS
} group_rule;

/* Objects that are alike. */
typedef struct snapshot_group {
    uint8_t kind;    /* object_kind */
    uint8_t rule;    /* group_rule */
    uint32_t detail; /* the node's, or else the node of the class */
    uint32_t count;
    uint64_t bytes;
} snapshot_group;

/* The group of one node, with nothing counted. A class is a metatable, unless the object has that to itself: it is
 * then the table in its `__index`, if any. */
snapshot_group snapshot_group_of(const snapshot *objects, uint32_t node);

static inline uint64_t snapshot_group_id(const snapshot_group *group)
{
    return (uint64_t)group->detail << 8 | (uint64_t)group->rule << 4 | group->kind;
}

static inline snapshot_group snapshot_group_from_id(uint64_t id)
{
    return (snapshot_group){.kind = id & 15, .rule = id >> 4 & 15, .detail = (uint32_t)(id >> 8)};
}

typedef enum snapshot_part {
    PART_ALL,
    PART_PROGRAM,
    PART_INCIDENTAL
} snapshot_part;

/* Fills an empty buffer of snapshot_group. Returns false if memory is short. The caller frees it in any case. */
bool snapshot_find_groups(const snapshot *objects, snapshot_part part, buffer *groups);

/* The node in a table's field, or GRAPH_NONE. */
uint32_t snapshot_field(const snapshot *objects, uint32_t table, const char *key);

typedef struct snapshot_bulk {
    uint32_t node;
    uint64_t bytes;
} snapshot_bulk;

/* Fills an empty buffer of snapshot_bulk with the objects below which routes lead to `least` bytes of Lua's heap or
 * more, not counting what is listed further down. Needs `order`. Fails as snapshot_find_groups does. */
bool snapshot_find_bulk(const snapshot *objects, uint64_t least, buffer *found);
