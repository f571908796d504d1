/* The objects of a message and the references between them, read from bytes that nobody vouches for.
 *
 * The bytes are a depth-first walk. So the nodes are numbered in preorder, with the root as 0; the edges are in the
 * order in which that walk met them; and the first edge into each node but the root is the one that found it. */
#pragma once

#include "core/message/directory.h"
#include "core/message/grammar.h"

#define GRAPH_NONE UINT32_MAX

typedef enum graph_step {
    STEP_ITEM,    /* label: the index, from 1 */
    STEP_FIELD,   /* label: where the key starts */
    STEP_UPVALUE, /* label: the index, from 1 */
    STEP_GLOBAL,  /* label: where the name starts; leaves a TYPE_GLOBALS */
    STEP_ENVIRONMENT,
    STEP_METATABLE,
    STEP_KEY,
    STEP_STORAGE,
    STEP_CLASS,
    STEP_STATE,
    STEP_COROUTINE, /* from the function that wraps it */
    STEP_THREAD_GLOBALS,
    STEP_BODY,
    STEP_FRAME,    /* label: its place, from 1 for the outermost */
    STEP_RUNNING,  /* from a frame to its function */
    STEP_HANDLER,  /* of an xpcall */
    STEP_LOCAL,    /* label: the slot, from 0 */
    STEP_VARARG,   /* label: the index, from 1 */
    STEP_PROTOTYPE /* only from the function in which it is written */
} graph_step;

typedef struct graph_node {
    uint32_t start, end; /* in the bytes */
    uint32_t own_bytes;  /* those between them that are no other node's */
    uint32_t first_edge;
    uint32_t detail; /* a table's metatable, a function's prototype, a prototype's count of upvalues, the index of a
                        view or a storage, where a built object's state starts, or a frame's function */
    uint8_t kind;    /* wire_type */
    uint8_t tag;     /* the wire_tag of a form or a mark */
    bool is_shared;  /* more than one edge leads to it */
    bool is_held;    /* by something other than a function's upvalue or global */
} graph_node;

typedef struct graph_edge {
    uint32_t from, to;
    uint32_t next; /* of the edges that leave `from` */
    uint32_t label;
    uint8_t step; /* graph_step */
} graph_edge;

typedef struct graph_key {
    uint32_t start;
    uint32_t node; /* for a long string */
} graph_key;

typedef struct graph_shape {
    uint32_t first_key, key_count;
} graph_shape;

typedef struct graph_storage {
    uint32_t node;
    uint32_t view_count;
    double viewed_bytes; /* summed over the views, which may overlap */
} graph_storage;

/* Borrows the bytes and the directory. A zeroed graph is empty and valid. */
typedef struct graph {
    const uint8_t *bytes;
    size_t size;
    const directory *contents;
    buffer nodes;    /* graph_node; none if the value is no object */
    buffer edges;    /* graph_edge */
    buffer objects;  /* uint32_t: the node of each of the format's object numbers */
    buffer shapes;   /* graph_shape */
    buffer keys;     /* graph_key, of the shapes */
    buffer storages; /* graph_storage, in the directory's order */
} graph;

/* Fills a zeroed graph, in time and memory linear in the size of the bytes. Fails with HOLDALL_CORRUPT, just where any
 * decoder would, or with HOLDALL_NO_MEMORY. With `is_draft` it lets pass what the encoder has yet to refuse: blockers,
 * and cycles through hooks. The caller frees the graph, also after a failure. */
holdall_status graph_read(const message_parts *parts, const directory *contents, bool is_draft, graph *objects,
                          holdall_error *error);

/* Reads a graph only to check it. `*has_forbidden_cycle`, unless that is null, says what cycles.h would. */
holdall_status graph_check(const message_parts *parts, bool is_draft, bool *has_forbidden_cycle, holdall_error *error);

void graph_free(graph *objects);

static inline uint32_t graph_node_count(const graph *objects)
{
    return (uint32_t)BUFFER_COUNT(graph_node, &objects->nodes);
}

static inline uint32_t graph_edge_count(const graph *objects)
{
    return (uint32_t)BUFFER_COUNT(graph_edge, &objects->edges);
}

static inline graph_node *graph_node_at(const graph *objects, uint32_t node)
{
    return BUFFER_ITEMS(graph_node, &objects->nodes) + node;
}

static inline graph_edge *graph_edge_at(const graph *objects, uint32_t edge)
{
    return BUFFER_ITEMS(graph_edge, &objects->edges) + edge;
}

/* The bytes of a function's parts count for the function in which they are written. */
static inline bool graph_is_hidden(const graph *objects, uint32_t node)
{
    return graph_node_at(objects, node)->kind >= TYPE_PROTOTYPE;
}

/* The bytes of the elements of one of the directory's views. */
static inline double graph_view_bytes(const graph *objects, const directory_view *view)
{
    double bytes = (double)holdall_dtype_size(view->dtype);
    for (int i = 0; i < view->rank; i++)
        bytes *= (double)directory_dimensions(objects->contents, view)[i];
    return bytes;
}

/* The bytes of the encoded value that are this node's. */
static inline uint64_t graph_self_size(const graph *objects, uint32_t node)
{
    const graph_node *object = graph_node_at(objects, node);
    uint64_t size = object->own_bytes;
    if (object->kind == TYPE_TENSOR)
        size += BUFFER_ITEMS(directory_view, &objects->contents->views)[object->detail].written_size;
    else if (object->kind == TYPE_STORAGE)
        size += directory_storage_size(objects->contents, object->detail);
    return size;
}
