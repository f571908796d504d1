#include "core/graph/graph.h"

#include "core/error.h"
#include "core/message/wire_reader.h"

/* How the items of a container are to be read. */
typedef enum item_order {
    ORDER_ROOT,
    ORDER_TABLE, /* `detail` items, then keys and values in turn */
    ORDER_RECORD,
    ORDER_FUNCTION,
    ORDER_GLOBALS,
    ORDER_BUILT
} item_order;

/* A container whose items are being read. */
typedef struct frame {
    uint32_t node;
    uint32_t next, count;
    uint32_t detail; /* for ORDER_RECORD, the first key of its shape */
    uint32_t key;    /* where the latest key starts */
    uint32_t last_edge;
    uint8_t order;      /* item_order */
    bool has_metatable; /* which is the last of the items */
} frame;

/* Where the value that is being read stands. */
typedef struct place {
    graph_step step;
    uint32_t label;
    uint32_t start;
} place;

/* Its functions return false once they have set `status`. */
typedef struct builder {
    graph *objects;
    wire_reader reader;
    buffer frames;
    frame *top;   /* the last of them */
    buffer cells; /* uint32_t: the node that each holds, or GRAPH_NONE */
    uint32_t views_used;
    holdall_status status;
    holdall_error *error;
} builder;

static uint32_t position(const builder *build)
{
    return (uint32_t)(build->reader.at - build->objects->bytes);
}

static COLD bool corrupt(builder *build, const char *what)
{
    build->status = error_set(build->error, HOLDALL_CORRUPT, "%s, before byte %u of the graph", what, position(build));
    return false;
}

static COLD bool no_memory(builder *build)
{
    build->status = error_no_memory(build->error);
    return false;
}

static ALWAYS_INLINE bool append_number(builder *build, buffer *numbers, uint32_t number)
{
    uint32_t *slot = buffer_extend(numbers, sizeof *slot);
    if (!slot) return no_memory(build);
    *slot = number;
    return true;
}

static bool fits_step(graph_kind kind, graph_step step)
{
    if (step == STEP_PROTOTYPE) return kind == GRAPH_PROTOTYPE;
    return kind < GRAPH_PROTOTYPE || (kind == GRAPH_GLOBALS && step == STEP_ENVIRONMENT);
}

/* Makes `target` the value at a place in the open container. */
static ALWAYS_INLINE bool add_edge(builder *build, place where, uint32_t target, bool is_new)
{
    graph *objects = build->objects;
    graph_node *to = graph_node_at(objects, target);
    if (UNLIKELY(!fits_step(to->kind, where.step))) return corrupt(build, "a part of a function is out of place");
    to->is_held |= where.step != STEP_UPVALUE && where.step != STEP_GLOBAL;
    to->is_shared = !is_new;
    if (UNLIKELY(build->top->order == ORDER_ROOT)) return true;

    graph_node *from = graph_node_at(objects, build->top->node);
    if (where.step == STEP_METATABLE || where.step == STEP_PROTOTYPE) from->detail = target;
    if (where.step == STEP_PROTOTYPE && !is_new) return true;
    uint32_t number = graph_edge_count(objects);
    graph_edge *edge = number == GRAPH_NONE ? NULL : buffer_extend(&objects->edges, sizeof *edge);
    if (!edge) return no_memory(build);
    *edge = (graph_edge){build->top->node, target, GRAPH_NONE, where.label, (uint8_t)where.step};
    if (build->top->last_edge == GRAPH_NONE)
        from->first_edge = number;
    else
        graph_edge_at(objects, build->top->last_edge)->next = number;
    build->top->last_edge = number;
    return true;
}

/* Adds a node at a place, and makes it the open container, as yet without items. */
static ALWAYS_INLINE bool open_node(builder *build, place where, graph_kind kind, wire_tag tag)
{
    uint32_t number = graph_node_count(build->objects);
    graph_node *node = buffer_extend(&build->objects->nodes, sizeof *node);
    if (!node) return no_memory(build);
    *node = (graph_node){
        .start = where.start, .first_edge = GRAPH_NONE, .detail = GRAPH_NONE, .kind = kind, .tag = (uint8_t)tag};
    if (!add_edge(build, where, number, true)) return false;
    frame *inner = buffer_extend(&build->frames, sizeof *inner);
    if (!inner) return no_memory(build);
    *inner = (frame){.node = number, .last_edge = GRAPH_NONE, .order = ORDER_TABLE};
    build->top = inner;
    return true;
}

/* The same for a node that takes the next of the format's object numbers. */
static ALWAYS_INLINE bool open_object(builder *build, place where, graph_kind kind, wire_tag tag)
{
    return open_node(build, where, kind, tag) && append_number(build, &build->objects->objects, build->top->node);
}

/* While a node is open, its `own_bytes` is minus the bytes of the nodes within it, modulo 2^32. */
static ALWAYS_INLINE void close_node(builder *build)
{
    graph_node *node = graph_node_at(build->objects, build->top->node);
    node->end = position(build);
    uint32_t span = node->end - node->start;
    node->own_bytes += span;
    if (node->kind >= GRAPH_PROTOTYPE) {
        span -= node->own_bytes;
        node->own_bytes = 0;
    }
    build->frames.size -= sizeof(frame);
    build->top--;
    if (build->top->order != ORDER_ROOT) graph_node_at(build->objects, build->top->node)->own_bytes -= span;
}

static bool expect_items(builder *build, item_order order, uint32_t count, uint32_t detail)
{
    build->top->order = order;
    build->top->count = count;
    build->top->detail = detail;
    return true;
}

static ALWAYS_INLINE bool read_string(builder *build, place where, const wire_token *token, uint32_t *node)
{
    if (token->count < WIRE_LONG_STRING) return true;
    if (!open_object(build, where, GRAPH_STRING, 0)) return false;
    *node = build->top->node;
    close_node(build);
    return true;
}

/* `number` is an index into a list of nodes: that of the objects, or that of the cells. */
static bool read_reference(builder *build, place where, const buffer *list, uint32_t number, uint32_t *node)
{
    if (number >= BUFFER_COUNT(uint32_t, list)) return corrupt(build, "a reference leads nowhere");
    *node = BUFFER_ITEMS(uint32_t, list)[number];
    return *node == GRAPH_NONE || add_edge(build, where, *node, false);
}

static bool read_storage(builder *build, place where, const directory_view *view, uint32_t *node)
{
    if (view->storage >= BUFFER_COUNT(graph_storage, &build->objects->storages))
        return corrupt(build, "a tensor has no storage");
    graph_storage *storage = BUFFER_ITEMS(graph_storage, &build->objects->storages) + view->storage;
    storage->viewed_bytes += graph_view_bytes(build->objects, view);
    if (storage->view_count++ > 0) return add_edge(build, where, *node = storage->node, false);

    if (!open_node(build, where, GRAPH_STORAGE, 0)) return false;
    *node = storage->node = build->top->node;
    graph_node_at(build->objects, *node)->detail = (uint32_t)view->storage;
    close_node(build);
    return true;
}

/* A bare storage is the very node that the tensors on it lead to. */
static bool read_view(builder *build, place where, const wire_token *token, uint32_t *node)
{
    const buffer *views = &build->objects->contents->views;
    if (token->argument != build->views_used || build->views_used++ == BUFFER_COUNT(directory_view, views))
        return corrupt(build, "a tensor is not the next in the directory");
    const directory_view *view = BUFFER_ITEMS(directory_view, views) + token->argument;
    if (token->tag == WIRE_STORAGE || token->tag == WIRE_TORCH_STORAGE)
        return read_storage(build, where, view, node) && append_number(build, &build->objects->objects, *node);

    if (!open_object(build, where, GRAPH_TENSOR, token->tag)) return false;
    *node = build->top->node;
    graph_node_at(build->objects, *node)->detail = token->argument;
    uint32_t storage;
    if (!read_storage(build, (place){STEP_STORAGE, 0, position(build)}, view, &storage)) return false;
    close_node(build);
    return true;
}

static bool read_mark(builder *build, place where, const wire_token *token, uint32_t *node)
{
    if (token->tag == WIRE_REFERENCE)
        return read_reference(build, where, &build->objects->objects, token->argument, node);
    if (token->tag == WIRE_CELL && where.step == STEP_UPVALUE)
        return read_reference(build, where, &build->cells, token->argument, node);
    if (WIRE_IS_TENSOR(token->tag)) return read_view(build, where, token, node);
    bool is_global = token->tag == WIRE_ASSIGNED_GLOBAL || token->tag == WIRE_RECEIVERS_GLOBAL;
    return (is_global && where.step == STEP_GLOBAL) || corrupt(build, "a mark is unknown or out of place");
}

static bool read_shape_key(builder *build)
{
    place where = {STEP_KEY, 0, position(build)};
    uint32_t node = GRAPH_NONE;
    wire_token token;
    wire_kind kind = wire_read(&build->reader, &token);
    if (kind == WIRE_STRING) {
        if (!read_string(build, where, &token, &node)) return false;
    } else if (kind != WIRE_MARK || token.tag != WIRE_REFERENCE) {
        return corrupt(build, "the key of a shape is no string");
    } else if (!read_mark(build, where, &token, &node)) {
        return false;
    }
    graph_key key = {where.start, node};
    return buffer_append(&build->objects->keys, &key, sizeof key) || no_memory(build);
}

static bool read_shape(builder *build, const wire_token *token)
{
    graph_shape shape = {(uint32_t)BUFFER_COUNT(graph_key, &build->objects->keys), token->argument};
    if (token->count != 2 * (uint64_t)shape.key_count) return corrupt(build, "a shape has the wrong number of items");
    for (uint32_t i = 0; i < shape.key_count; i++)
        if (!read_shape_key(build)) return false;
    if (!buffer_append(&build->objects->shapes, &shape, sizeof shape)) return no_memory(build);
    return expect_items(build, ORDER_RECORD, shape.key_count, shape.first_key);
}

/* A record keeps its long keys alive as any table does, though its bytes do not name them. */
static bool read_record(builder *build, const wire_token *token)
{
    const graph *objects = build->objects;
    if (token->argument >= BUFFER_COUNT(graph_shape, &objects->shapes)) return corrupt(build, "a record has no shape");
    graph_shape shape = BUFFER_ITEMS(graph_shape, &objects->shapes)[token->argument];
    if (token->count != shape.key_count) return corrupt(build, "a record does not fit its shape");
    for (uint32_t i = 0; i < shape.key_count; i++) {
        uint32_t key = BUFFER_ITEMS(graph_key, &objects->keys)[shape.first_key + i].node;
        if (UNLIKELY(key != GRAPH_NONE) && !add_edge(build, (place){.step = STEP_KEY}, key, false)) return false;
    }
    return expect_items(build, ORDER_RECORD, shape.key_count, shape.first_key);
}

static ALWAYS_INLINE bool read_table(builder *build, place where, wire_kind kind, const wire_token *token)
{
    if (!open_object(build, where, GRAPH_TABLE, 0)) return false;
    if (kind == WIRE_ARRAY) return expect_items(build, ORDER_TABLE, token->count, token->count);
    if (kind == WIRE_MAP) return expect_items(build, ORDER_TABLE, 2 * token->count, 0);
    if (kind == WIRE_FORM && token->tag == WIRE_RECORD) return read_record(build, token);
    if (kind == WIRE_FORM && token->tag == WIRE_SHAPE) return read_shape(build, token);
    if (kind != WIRE_FORM || token->tag != WIRE_TABLE) return corrupt(build, "a form is unknown or out of place");
    if (token->argument > token->count || (token->count - token->argument) % 2 != 0)
        return corrupt(build, "a table has the wrong number of items");
    return expect_items(build, ORDER_TABLE, token->count, token->argument);
}

static bool read_table_with_metatable(builder *build, place where)
{
    wire_token token;
    wire_kind kind = wire_read(&build->reader, &token);
    if (!read_table(build, where, kind, &token)) return false;
    build->top->has_metatable = true;
    build->top->count++;
    return true;
}

static graph_kind kind_of_leaf(wire_tag tag)
{
    if (tag == WIRE_PROTOTYPE) return GRAPH_PROTOTYPE;
    if (tag == WIRE_BLOCKER) return GRAPH_BLOCKER;
    return tag >= WIRE_FFI_SCALAR && tag <= WIRE_FFI_STRUCT ? GRAPH_CDATA : GRAPH_NAME;
}

static bool read_leaf(builder *build, place where, const wire_token *form)
{
    if (form->count < 1 || form->count > WIRE_MAX_LABELS)
        return corrupt(build, "a leaf has the wrong number of labels");
    for (uint32_t i = 0; i < form->count; i++) {
        wire_token label;
        if (wire_read(&build->reader, &label) != WIRE_BINARY) return corrupt(build, "a label is not binary");
    }
    return open_object(build, where, kind_of_leaf(form->tag), form->tag);
}

static bool read_form(builder *build, place where, const wire_token *token)
{
    wire_tag tag = token->tag;
    uint32_t count = token->count;
    if (WIRE_IS_LEAF(tag)) return read_leaf(build, where, token);
    if (tag == WIRE_METATABLE && count == 2) return read_table_with_metatable(build, where);
    if (tag == WIRE_FUNCTION && count >= 2 && count <= 2 + WIRE_MAX_UPVALUES)
        return open_object(build, where, GRAPH_FUNCTION, tag) && expect_items(build, ORDER_FUNCTION, count, 0);
    if (tag == WIRE_GLOBALS && count % 2 == 0)
        return open_object(build, where, GRAPH_GLOBALS, tag) && expect_items(build, ORDER_GLOBALS, count, 0);
    if (WIRE_IS_BUILT(tag) && count == 2)
        return open_object(build, where, GRAPH_BUILT, tag) && expect_items(build, ORDER_BUILT, count, 0);
    return read_table(build, where, WIRE_FORM, token);
}

static ALWAYS_INLINE place next_place(builder *build)
{
    frame *top = build->top;
    uint32_t index = top->next++, start = position(build);
    if (UNLIKELY(top->has_metatable) && top->next == top->count) return (place){STEP_METATABLE, 0, start};
    switch ((item_order)top->order) {
    case ORDER_ROOT: return (place){STEP_ITEM, 0, start};
    case ORDER_BUILT: return (place){index == 0 ? STEP_CLASS : STEP_STATE, 0, start};
    case ORDER_RECORD:
        return (place){STEP_FIELD, BUFFER_ITEMS(graph_key, &build->objects->keys)[top->detail + index].start, start};
    case ORDER_FUNCTION:
        if (index < 2) return (place){index == 0 ? STEP_PROTOTYPE : STEP_ENVIRONMENT, 0, start};
        return (place){STEP_UPVALUE, index - 1, start};
    case ORDER_TABLE:
    case ORDER_GLOBALS: break;
    }
    if (index < top->detail) return (place){STEP_ITEM, index + 1, start};
    if ((index - top->detail) % 2 != 0)
        return (place){top->order == ORDER_TABLE ? STEP_FIELD : STEP_GLOBAL, top->key, start};
    top->key = start;
    return (place){STEP_KEY, 0, start};
}

/* Reads one token of the open container. If that opens another, its items come next. */
static ALWAYS_INLINE bool read_item(builder *build)
{
    place where = next_place(build);
    uint32_t node = GRAPH_NONE;
    wire_token token = {0};
    wire_kind kind = wire_read(&build->reader, &token);
    bool is_read = true;
    switch (kind) {
    case WIRE_INVALID:
    case WIRE_BINARY: return corrupt(build, "a value is cut short, or of an unknown type");
    case WIRE_STRING: is_read = read_string(build, where, &token, &node); break;
    case WIRE_MARK: is_read = read_mark(build, where, &token, &node); break;
    case WIRE_ARRAY:
    case WIRE_MAP:
    case WIRE_FORM:
        is_read = kind == WIRE_FORM ? read_form(build, where, &token) : read_table(build, where, kind, &token);
        node = build->top->node;
        break;
    default: break;
    }
    if (!is_read) return false;
    if (where.step == STEP_PROTOTYPE && node == GRAPH_NONE) return corrupt(build, "a function has no prototype");
    bool starts_cell = where.step == STEP_UPVALUE && !(kind == WIRE_MARK && token.tag == WIRE_CELL);
    return !starts_cell || append_number(build, &build->cells, node);
}

static bool read_all(builder *build)
{
    graph *objects = build->objects;
    graph_storage unused = {.node = GRAPH_NONE};
    for (size_t i = 0; i < directory_storage_count(objects->contents); i++)
        if (!buffer_append(&objects->storages, &unused, sizeof unused)) return no_memory(build);
    build->top = buffer_extend(&build->frames, sizeof(frame));
    if (!build->top) return no_memory(build);
    *build->top = (frame){.order = ORDER_ROOT, .count = 1};
    for (;;) {
        while (build->top->next < build->top->count)
            if (!read_item(build)) return false;
        if (build->top->order == ORDER_ROOT) break;
        close_node(build);
    }
    if (build->reader.spare != 0) return corrupt(build, "the value ends early");
    return build->views_used == directory_view_count(objects->contents) ||
           corrupt(build, "a tensor of the directory is unused");
}

holdall_status graph_read(const uint8_t *bytes, size_t size, const directory *contents, graph *objects,
                          holdall_error *error)
{
    if (size == 0 || size > WIRE_MAX_GRAPH_SIZE) return error_set(error, HOLDALL_CORRUPT, "a graph of %zu bytes", size);
    objects->bytes = bytes;
    objects->size = size;
    objects->contents = contents;
    builder build = {.objects = objects, .reader = wire_reader_start(bytes, size, 1), .error = error};
    read_all(&build);
    buffer_free(&build.frames);
    buffer_free(&build.cells);
    return build.status;
}

void graph_free(graph *objects)
{
    buffer_free(&objects->nodes);
    buffer_free(&objects->edges);
    buffer_free(&objects->objects);
    buffer_free(&objects->shapes);
    buffer_free(&objects->keys);
    buffer_free(&objects->storages);
}
