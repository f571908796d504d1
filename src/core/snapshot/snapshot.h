/* The objects of a Lua heap and the references between them, as they were at one moment. It holds copies of the few
 * words that reports show, and no pointer into that heap.
 *
 * Node 0 is the root. Whoever fills it adds nodes as it meets them, and gives them their links in the order of their
 * numbers. A node that no route reaches is garbage, or is left out, and counts nowhere. It is kept small, as it must
 * fit beside a heap of empty instances in the same room again. */
#pragma once

#include "core/audit/retention.h"
#include "core/collections/identity_map.h"

typedef enum object_kind {
    OBJECT_ROOTS,
    OBJECT_TABLE,    /* detail: its shape; count: its items */
    OBJECT_FUNCTION, /* detail: the text of its defining line, which is empty for C */
    OBJECT_STRING,   /* detail: the text of its start; count: its length */
    OBJECT_TENSOR,   /* detail: the text of its type and shape; count: its place in `view_bytes` */
    OBJECT_STORAGE,  /* count: its place in `storage_bytes` */
    OBJECT_CDATA,    /* detail: the FFI's number for its type */
    OBJECT_USERDATA,
    OBJECT_COROUTINE,
    OBJECT_BUFFER,    /* a string.buffer */
    OBJECT_PROTOTYPE, /* detail: as for a function */
    OBJECT_TRACE,
    OBJECT_VM /* LuaJIT's own tables and buffers */
} object_kind;

enum {
    NODE_IS_LINKED = 1,
    NODE_IS_SHARED = 2,      /* more than one link leads to it */
    NODE_IS_COMMON_KEY = 4,  /* so many records have this key that they have no links to it; only the root retains it */
    NODE_IS_LEFT_OUT = 8,    /* one of holdall's reports */
    NODE_IS_OWN = 16,        /* part of holdall, through which a route leads only if there is no other */
    NODE_IS_INCIDENTAL = 32, /* its size follows from what the VM and holdall keep for themselves */
    NODE_IS_RUNNING = 64,    /* a coroutine whose stack is in use, so that a path starts anew at its variables */
    NODE_IS_ELASTIC = 128    /* its spare room is incidental: a weak table, or a stack that is in use */
};

typedef struct snapshot_node {
    uint32_t first_link;
    uint32_t bytes;
    uint32_t detail, count;
    uint8_t kind; /* object_kind */
    uint8_t flags;
    uint8_t key_links;
    uint8_t steps; /* of its route, since that started anew; any more than SNAPSHOT_HEAD_STEPS count as one */
} snapshot_node;

/* A label is a text, unless it says otherwise. */
typedef enum link_kind {
    LINK_NONE,         /* the field of a weak table, whose weak half nothing holds */
    LINK_ITEM,         /* label: the index */
    LINK_FIELD,        /* label: the node of the key */
    LINK_SCALAR_FIELD, /* the key is a boolean, a light userdata, or a number that is no index */
    LINK_KEY,
    LINK_UPVALUE,
    LINK_METATABLE, /* the first link of a node that has one */
    LINK_NAMED,
    LINK_MACHINE,   /* like LINK_NAMED, to a root that users do not know */
    LINK_LOCAL,     /* the text is the name, a line break, and the place */
    LINK_TEMPORARY, /* likewise */
    LINK_TRACE,     /* a path starts anew here */
    LINK_STORAGE
} link_kind;

enum {
    SNAPSHOT_NODE_BITS = 27,
    SNAPSHOT_LONGEST_TEXT = UINT8_MAX,
    SNAPSHOT_HEAD_STEPS = 8,
    SNAPSHOT_MOST_KEYS = 64 /* a table with more fields is a dictionary */
};

typedef struct snapshot_link {
    unsigned to : SNAPSHOT_NODE_BITS;
    unsigned kind : 4;    /* link_kind */
    unsigned is_weak : 1; /* it has a snapshot_condition */
    uint32_t label;
} snapshot_link;

/* The strong half of a weak table's field lasts only while something holds the weak half. */
typedef struct snapshot_condition {
    uint32_t link, weak_node;
} snapshot_condition;

/* What the tables that have one set of keys share. */
typedef struct snapshot_shape {
    uint32_t first_key, key_count; /* its keys that are strings; none for a dictionary */
    uint32_t field_count;
} snapshot_shape;

typedef struct snapshot_route {
    uint32_t parent; /* GRAPH_NONE for the root, and if nothing reaches the node */
    uint32_t link;
} snapshot_route;

typedef struct snapshot_span {
    uint32_t depth; /* since the route started anew */
    uint32_t head;  /* where the first SNAPSHOT_HEAD_STEPS of those lead */
} snapshot_span;

/* A zeroed snapshot is empty and valid. */
typedef struct snapshot {
    buffer nodes;         /* snapshot_node */
    buffer links;         /* snapshot_link */
    buffer conditions;    /* snapshot_condition */
    buffer texts;         /* each a length in one byte, and its bytes; a text is named by its offset */
    buffer shapes;        /* snapshot_shape */
    buffer keys;          /* uint32_t: nodes */
    buffer storage_bytes; /* uint64_t */
    buffer view_bytes;    /* double */
    identity_map known_texts, known_shapes;
    snapshot_route *routes;
    uint32_t *order;      /* the nodes that have a route, each after its parent, until the tree is made */
    snapshot_span *spans; /* by node, for the long routes that were measured; null until there is one */
    uint32_t reached_count;
    retention tree;
} snapshot;

typedef struct snapshot_text {
    const char *bytes;
    size_t length;
} snapshot_text;

/* These return GRAPH_NONE if memory is short. The first two cut a text at SNAPSHOT_LONGEST_TEXT. */
uint32_t snapshot_add_text(snapshot *objects, const char *bytes, size_t length);
uint32_t snapshot_intern_text(snapshot *objects, const char *bytes, size_t length);
uint32_t snapshot_intern_shape(snapshot *objects, const uint32_t *keys, uint32_t key_count, uint32_t field_count);

/* Once all links are there, gives each live node the route that users know best: the shortest from the program's own
 * roots, then from the machine's, then through weak tables and temporaries, through holdall, and through compiled
 * code. Returns false if memory is short. */
bool snapshot_find_routes(snapshot *objects);

/* For a node that has a route. Returns false if memory is short. */
bool snapshot_measure_route(snapshot *objects, uint32_t node, snapshot_span *span);

/* Once there are routes, fills `tree`. Returns false if memory is short. */
bool snapshot_weigh(snapshot *objects);

/* Leaves the snapshot empty and valid. */
void snapshot_free(snapshot *objects);

static inline uint32_t snapshot_node_count(const snapshot *objects)
{
    return (uint32_t)BUFFER_COUNT(snapshot_node, &objects->nodes);
}

static inline uint32_t snapshot_link_count(const snapshot *objects)
{
    return (uint32_t)BUFFER_COUNT(snapshot_link, &objects->links);
}

static inline snapshot_node *snapshot_node_at(const snapshot *objects, uint32_t node)
{
    return BUFFER_ITEMS(snapshot_node, &objects->nodes) + node;
}

static inline snapshot_link *snapshot_link_at(const snapshot *objects, uint32_t link)
{
    return BUFFER_ITEMS(snapshot_link, &objects->links) + link;
}

static inline uint32_t snapshot_links_end(const snapshot *objects, uint32_t node)
{
    return node + 1 < snapshot_node_count(objects) ? snapshot_node_at(objects, node + 1)->first_link
                                                   : snapshot_link_count(objects);
}

static inline snapshot_text snapshot_text_at(const snapshot *objects, uint32_t text)
{
    return (snapshot_text){(const char *)objects->texts.data + text + 1, objects->texts.data[text]};
}

static inline bool snapshot_is_reached(const snapshot *objects, uint32_t node)
{
    return objects->routes[node].parent != GRAPH_NONE || node == 0;
}

static inline uint64_t snapshot_self_size(const snapshot *objects, uint32_t node)
{
    const snapshot_node *object = snapshot_node_at(objects, node);
    return object->kind == OBJECT_STORAGE ? BUFFER_ITEMS(uint64_t, &objects->storage_bytes)[object->count]
                                          : object->bytes;
}

static inline bool snapshot_starts_anew(const snapshot *objects, uint32_t from, const snapshot_link *link)
{
    if (link->kind != LINK_LOCAL && link->kind != LINK_TEMPORARY) return link->kind == LINK_TRACE;
    return snapshot_node_at(objects, from)->flags & NODE_IS_RUNNING;
}

/* Returns GRAPH_NONE if memory is short. */
static ALWAYS_INLINE uint32_t snapshot_add_node(snapshot *objects, object_kind kind)
{
    uint32_t number = snapshot_node_count(objects);
    snapshot_node *node = number >> SNAPSHOT_NODE_BITS ? NULL : buffer_extend(&objects->nodes, sizeof *node);
    if (!node) return GRAPH_NONE;
    *node = (snapshot_node){.kind = (uint8_t)kind};
    return number;
}

/* Adds a link to the last node whose `first_link` was set. Returns false if memory is short. */
static ALWAYS_INLINE bool snapshot_add_link(snapshot *objects, uint32_t to, link_kind kind, uint32_t label)
{
    snapshot_link *link =
        snapshot_link_count(objects) == GRAPH_NONE ? NULL : buffer_extend(&objects->links, sizeof *link);
    if (!link) return false;
    *link = (snapshot_link){.to = to, .kind = kind, .label = label};
    uint8_t *flags = &snapshot_node_at(objects, to)->flags;
    *flags |= *flags & NODE_IS_LINKED ? NODE_IS_SHARED : NODE_IS_LINKED;
    return true;
}
