#include "core/graph/graph.h"

#include "core/bytecode/factory.h"
#include "core/error.h"
#include "core/graph/frames.h"
#include "core/tensor/tensor.h"

/* A container whose items are being read. */
typedef struct frame {
    uint32_t node;
    uint32_t next, count;
    uint32_t detail; /* a table's items before its pairs, a record's first key, or a function's first open cell */
    uint32_t key;    /* where the latest key starts, or a record's count of keys */
    uint32_t last_edge;
    uint8_t form;       /* the wire_tag that says how its items are read */
    bool has_metatable; /* which is the last of the items */
} frame;

/* Where the value that is being read stands. */
typedef struct place {
    wire_place rule;
    graph_step step;
    uint32_t label;
    uint32_t start;
} place;

/* Its functions return false once they have set `status`. */
typedef struct builder {
    graph *objects;
    wire_reader reader;
    buffer frames;
    frame *top;        /* the last of them */
    buffer cells;      /* uint32_t: the node that each holds, or GRAPH_NONE */
    buffer open_cells; /* uint32_t: the cells of the open functions, so far */
    frame_checks checks;
    uint32_t views_used, overlay_count;
    holdall_tensor *const *tensors;
    bool is_draft;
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

static ALWAYS_INLINE bool check_type(builder *build, place where, wire_type type)
{
    if (UNLIKELY(type == TYPE_BLOCKER) && build->is_draft)
        type = where.rule == PLACE_RUNNING ? TYPE_FUNCTION : TYPE_NAME;
    return LIKELY(grammar_fits(where.rule, type)) ||
           corrupt(build, type == TYPE_BLOCKER ? "a blocker" : grammar_places[where.rule].fault);
}

/* Makes `target` the value at a place in the open container. */
static ALWAYS_INLINE bool add_edge(builder *build, place where, uint32_t target, bool is_new)
{
    graph *objects = build->objects;
    graph_node *to = graph_node_at(objects, target);
    to->is_held |= where.step != STEP_UPVALUE && where.step != STEP_GLOBAL;
    to->is_shared = !is_new;
    if (UNLIKELY(build->top->node == GRAPH_NONE)) return true;

    graph_node *from = graph_node_at(objects, build->top->node);
    if (where.step == STEP_METATABLE || where.step == STEP_PROTOTYPE || where.step == STEP_RUNNING)
        from->detail = target;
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
static ALWAYS_INLINE bool open_node(builder *build, place where, wire_type kind, wire_tag tag)
{
    uint32_t number = graph_node_count(build->objects);
    graph_node *node = buffer_extend(&build->objects->nodes, sizeof *node);
    if (!node) return no_memory(build);
    *node = (graph_node){
        .start = where.start, .first_edge = GRAPH_NONE, .detail = GRAPH_NONE, .kind = kind, .tag = (uint8_t)tag};
    if (!add_edge(build, where, number, true)) return false;
    frame *inner = buffer_extend(&build->frames, sizeof *inner);
    if (!inner) return no_memory(build);
    *inner = (frame){.node = number, .last_edge = GRAPH_NONE, .form = WIRE_TABLE};
    build->top = inner;
    return true;
}

/* The same for a node that takes the next of the format's object numbers. */
static ALWAYS_INLINE bool open_object(builder *build, place where, wire_type kind, wire_tag tag)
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
    if (node->kind >= TYPE_PROTOTYPE) {
        span -= node->own_bytes;
        node->own_bytes = 0;
    }
    build->frames.size -= sizeof(frame);
    build->top--;
    if (build->top->node != GRAPH_NONE) graph_node_at(build->objects, build->top->node)->own_bytes -= span;
}

static bool expect_items(builder *build, wire_tag form, uint32_t count, uint32_t detail)
{
    build->top->form = (uint8_t)form;
    build->top->count = count;
    build->top->detail = detail;
    return true;
}

static ALWAYS_INLINE bool read_string(builder *build, place where, const wire_token *token, uint32_t *node)
{
    if (token->count < WIRE_LONG_STRING) return true;
    if (token->count > WIRE_MAX_STRING) return corrupt(build, "a string longer than Lua's");
    if (!open_object(build, where, TYPE_STRING, 0)) return false;
    *node = build->top->node;
    close_node(build);
    return true;
}

/* Whether the node is an object that a decoder's hook has not made yet, so that nothing may refer to it. */
static bool is_unborn(const graph_node *node)
{
    return node->kind == TYPE_BUILT && node->end == 0 && (node->tag == WIRE_RESTORED || node->detail == GRAPH_NONE);
}

static ALWAYS_INLINE bool read_reference(builder *build, place where, uint32_t number, uint32_t *node)
{
    if (number >= BUFFER_COUNT(uint32_t, &build->objects->objects)) return corrupt(build, "a reference to no object");
    *node = BUFFER_ITEMS(uint32_t, &build->objects->objects)[number];
    const graph_node *target = graph_node_at(build->objects, *node);
    if (UNLIKELY(is_unborn(target)) && !build->is_draft)
        return corrupt(build, "a reference to what is not yet a value");
    if (UNLIKELY(target->kind == TYPE_FRAME)) return corrupt(build, "a reference to a frame");
    return check_type(build, where, target->kind) && add_edge(build, where, *node, false);
}

/* Notes which cell an upvalue of the open function has. */
static ALWAYS_INLINE bool use_cell(builder *build, place where, uint32_t number)
{
    size_t first = build->top->detail, end = first + where.label - 1;
    for (size_t i = first; i < end; i++)
        if (BUFFER_ITEMS(uint32_t, &build->open_cells)[i] == number)
            return corrupt(build, "a function that has one upvalue twice");
    build->open_cells.size = end * sizeof number;
    return append_number(build, &build->open_cells, number);
}

static bool read_cell(builder *build, place where, uint32_t number)
{
    if (number >= BUFFER_COUNT(uint32_t, &build->cells)) return corrupt(build, "a reference to no upvalue");
    uint32_t node = BUFFER_ITEMS(uint32_t, &build->cells)[number];
    return (where.step == STEP_LOCAL || use_cell(build, where, number)) &&
           (node == GRAPH_NONE || add_edge(build, where, node, false));
}

static bool read_storage(builder *build, place where, const directory_view *view, uint32_t *node)
{
    if (view->storage >= BUFFER_COUNT(graph_storage, &build->objects->storages))
        return corrupt(build, "a tensor has no storage");
    graph_storage *storage = BUFFER_ITEMS(graph_storage, &build->objects->storages) + view->storage;
    storage->viewed_bytes += graph_view_bytes(build->objects, view);
    if (storage->view_count++ > 0) return add_edge(build, where, *node = storage->node, false);

    if (!open_node(build, where, TYPE_STORAGE, 0)) return false;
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
        return corrupt(build, "a tensor that is not the directory's next");
    const directory_view *view = BUFFER_ITEMS(directory_view, views) + token->argument;
    if (grammar_tags[token->tag].type == TYPE_STORAGE) {
        if (!build->is_draft && !tensor_covers_storage(build->tensors[token->argument]))
            return corrupt(build, "a storage whose view is not all of it");
        return read_storage(build, where, view, node) && append_number(build, &build->objects->objects, *node);
    }

    if (!open_object(build, where, TYPE_TENSOR, token->tag)) return false;
    *node = build->top->node;
    graph_node_at(build->objects, *node)->detail = token->argument;
    uint32_t storage;
    if (!read_storage(build, (place){.step = STEP_STORAGE, .start = position(build)}, view, &storage)) return false;
    close_node(build);
    return true;
}

static ALWAYS_INLINE bool read_mark(builder *build, place where, const wire_token *token, uint32_t *node)
{
    if (token->tag == WIRE_REFERENCE) return read_reference(build, where, token->argument, node);
    if (!grammar_knows(WIRE_MARK, token)) return corrupt(build, "a mark that cannot stand here");
    wire_type type = grammar_tags[token->tag].type;
    if (!check_type(build, where, type)) return false;
    if (token->tag == WIRE_CHANNEL && !build->is_draft) return corrupt(build, "a channel that the message lacks");
    if (type == TYPE_CELL) return read_cell(build, where, token->argument);
    return type == TYPE_GLOBAL_MARK || type == TYPE_SCALAR || read_view(build, where, token, node);
}

static bool read_shape_key(builder *build)
{
    place where = {PLACE_NAME, STEP_KEY, 0, position(build)};
    graph_key key = {where.start, GRAPH_NONE};
    wire_token token;
    wire_kind kind = wire_read(&build->reader, &token);
    if (kind != WIRE_STRING && kind != WIRE_MARK) return check_type(build, where, TYPE_NIL);
    return (kind == WIRE_STRING ? read_string(build, where, &token, &key.node)
                                : read_mark(build, where, &token, &key.node)) &&
           (buffer_append(&build->objects->keys, &key, sizeof key) || no_memory(build));
}

static bool expect_record(builder *build, graph_shape shape, uint32_t count)
{
    if (count - shape.key_count > WIRE_MAX_ITEMS) return corrupt(build, "a table larger than Lua's");
    build->top->key = shape.key_count;
    return expect_items(build, WIRE_RECORD, count, shape.first_key);
}

static bool read_shape(builder *build, const wire_token *token)
{
    graph_shape shape = {(uint32_t)BUFFER_COUNT(graph_key, &build->objects->keys), token->argument};
    for (uint32_t i = 0; i < shape.key_count; i++)
        if (!read_shape_key(build)) return false;
    if (!buffer_append(&build->objects->shapes, &shape, sizeof shape)) return no_memory(build);
    return expect_record(build, shape, token->count - shape.key_count);
}

/* A record keeps its long keys alive as any table does, though its bytes do not name them. */
static bool read_record(builder *build, const wire_token *token)
{
    const graph *objects = build->objects;
    if (token->argument >= BUFFER_COUNT(graph_shape, &objects->shapes)) return corrupt(build, "a record of no shape");
    graph_shape shape = BUFFER_ITEMS(graph_shape, &objects->shapes)[token->argument];
    if (token->count < shape.key_count) return corrupt(build, "a record that does not fit its shape");
    for (uint32_t i = 0; i < shape.key_count; i++) {
        uint32_t key = BUFFER_ITEMS(graph_key, &objects->keys)[shape.first_key + i].node;
        if (UNLIKELY(key != GRAPH_NONE) && !add_edge(build, (place){.step = STEP_KEY}, key, false)) return false;
    }
    return expect_record(build, shape, token->count);
}

static bool check_size(builder *build, const wire_token *form)
{
    const char *fault = grammar_size_fault(form);
    return !fault || corrupt(build, fault);
}

/* The token is a new table's. */
static ALWAYS_INLINE bool read_table(builder *build, place where, wire_kind kind, const wire_token *token)
{
    if (!open_object(build, where, TYPE_TABLE, 0)) return false;
    if (kind == WIRE_FORM && token->tag == WIRE_RECORD) return read_record(build, token);
    if (kind == WIRE_FORM && !check_size(build, token)) return false;
    if (kind == WIRE_FORM && token->tag == WIRE_SHAPE) return read_shape(build, token);
    uint32_t items = kind == WIRE_ARRAY ? token->count : kind == WIRE_MAP ? 0 : token->argument;
    uint32_t pairs = kind == WIRE_MAP ? token->count : (token->count - items) / 2;
    if (UNLIKELY(items > WIRE_MAX_ITEMS || pairs > WIRE_MAX_PAIRS)) return corrupt(build, "a table larger than Lua's");
    wire_token number; /* long runs of doubles need no look at their places */
    while (build->top->next < items && *build->reader.at == 0xcb) {
        if (wire_read(&build->reader, &number) != WIRE_DOUBLE) return corrupt(build, "a number that is cut short");
        build->top->next++;
    }
    return expect_items(build, WIRE_TABLE, items + 2 * pairs, items);
}

static bool read_table_with_metatable(builder *build, place where)
{
    wire_token token = {0};
    wire_kind kind = wire_read(&build->reader, &token);
    if (!grammar_is_new_table(kind, &token)) return corrupt(build, grammar_places[PLACE_NEW_TABLE].fault);
    if (!read_table(build, where, kind, &token)) return false;
    build->top->has_metatable = true;
    build->top->count++;
    return true;
}

/* Notes the open prototype's count of upvalues, unless its dump is of a kind that cannot be read here. */
static bool read_dump(builder *build, const wire_token *dump)
{
    bytecode code = {0};
    buffer factory = {0};
    holdall_status status = bytecode_parse(dump->bytes, dump->count, &code, NULL);
    if (status == HOLDALL_OK) status = factory_write(&code, &factory, NULL);
    if (status == HOLDALL_OK)
        graph_node_at(build->objects, build->top->node)->detail = bytecode_root(&code)->upvalue_count;
    buffer_free(&factory);
    bytecode_free(&code);
    if (status == HOLDALL_NO_MEMORY) return no_memory(build);
    return status != HOLDALL_CORRUPT || corrupt(build, "damaged bytecode");
}

static bool read_leaf(builder *build, place where, const wire_token *form)
{
    wire_token labels[WIRE_MAX_LABELS] = {0};
    const char *fault = grammar_read_labels(&build->reader, form, labels);
    if (fault) return corrupt(build, fault);
    return open_object(build, where, grammar_tags[form->tag].type, form->tag) &&
           (form->tag != WIRE_PROTOTYPE || build->is_draft || read_dump(build, &labels[1]));
}

/* While a frame is open, its `key` is where its variables are listed, and its `detail` is the count of its varargs. */
static bool read_frame(builder *build, place where, const wire_token *form)
{
    frame_label label;
    const char *fault = frame_label_read(&build->reader, form, &label);
    if (fault) return corrupt(build, fault);
    if (!open_object(build, where, TYPE_FRAME, form->tag)) return false;
    build->top->key = (uint32_t)((const uint8_t *)label.variables - build->objects->bytes);
    return expect_items(build, WIRE_FRAME, form->count - 1, label.vararg_count);
}

static bool read_form(builder *build, place where, const wire_token *form)
{
    if (!grammar_knows(WIRE_FORM, form)) return corrupt(build, "a form that cannot stand here");
    wire_type type = grammar_tags[form->tag].type;
    if (!check_type(build, where, type) || !check_size(build, form)) return false;
    if (form->tag == WIRE_METATABLE) return read_table_with_metatable(build, where);
    if (grammar_is_leaf(form->tag)) return read_leaf(build, where, form);
    if (form->tag == WIRE_FRAME) return read_frame(build, where, form);
    if (form->argument > build->overlay_count) return corrupt(build, "a wrong list of globals");
    build->overlay_count += type == TYPE_GLOBALS && form->argument == build->overlay_count;
    uint32_t first_cell = type == TYPE_FUNCTION ? (uint32_t)BUFFER_COUNT(uint32_t, &build->open_cells) : 0;
    return open_object(build, where, type, form->tag) && expect_items(build, form->tag, form->count, first_cell);
}

static ALWAYS_INLINE place next_place(builder *build)
{
    static const graph_step steps[] = {[PLACE_ITEM] = STEP_STATE,          [PLACE_KEY] = STEP_KEY,
                                       [PLACE_FIELD] = STEP_FIELD,         [PLACE_NAME] = STEP_KEY,
                                       [PLACE_PROTOTYPE] = STEP_PROTOTYPE, [PLACE_ENVIRONMENT] = STEP_ENVIRONMENT,
                                       [PLACE_UPVALUE] = STEP_UPVALUE,     [PLACE_GLOBAL] = STEP_GLOBAL,
                                       [PLACE_CLASS] = STEP_CLASS,         [PLACE_CLASS_NAME] = STEP_CLASS,
                                       [PLACE_DEFINITION] = STEP_STATE};
    frame *top = build->top;
    uint32_t index = top->next++, start = position(build), label = 0;
    if (UNLIKELY(top->has_metatable) && top->next == top->count)
        return (place){PLACE_METATABLE, STEP_METATABLE, 0, start};
    if (top->form == WIRE_RECORD && index >= top->key)
        return (place){PLACE_ITEM, STEP_ITEM, index - top->key + 1, start};
    if (top->form == WIRE_RECORD)
        return (place){PLACE_FIELD, STEP_FIELD,
                       BUFFER_ITEMS(graph_key, &build->objects->keys)[top->detail + index].start, start};
    if (top->form == WIRE_TABLE || top->form == WIRE_GLOBALS) {
        if (index < top->detail) return (place){PLACE_ITEM, STEP_ITEM, index + 1, start};
        index = (index - top->detail) % 2;
        if (index == 0)
            top->key = start;
        else
            label = top->key;
    } else if (index >= 2) {
        label = index - 1;
        index = 2;
    }
    wire_place rule = grammar_tags[top->form].items[index];
    return (place){rule, steps[rule], label, start};
}

/* What the open function or built object must have settled before its next item. */
static bool prepare_item(builder *build, place where, bool starts_cell)
{
    if (starts_cell) return use_cell(build, where, (uint32_t)BUFFER_COUNT(uint32_t, &build->cells));
    graph_node *holder = graph_node_at(build->objects, build->top->node);
    if (where.step == STEP_STATE) holder->detail = where.start;
    uint32_t upvalues =
        where.step == STEP_ENVIRONMENT ? graph_node_at(build->objects, holder->detail)->detail : GRAPH_NONE;
    return upvalues == GRAPH_NONE || upvalues == build->top->count - 2 ||
           corrupt(build, "a function that does not fit its prototype");
}

static ALWAYS_INLINE bool read_value(builder *build, place where, wire_kind kind, const wire_token *token,
                                     uint32_t *node)
{
    switch (kind) {
    case WIRE_NIL: return check_type(build, where, TYPE_NIL);
    case WIRE_FALSE:
    case WIRE_TRUE: return check_type(build, where, TYPE_SCALAR);
    case WIRE_INTEGER:
        return WIRE_IS_GRAPH_INTEGER(token->integer) ? check_type(build, where, TYPE_SCALAR)
                                                     : corrupt(build, "too large an integer");
    case WIRE_DOUBLE: return check_type(build, where, token->number == token->number ? TYPE_SCALAR : TYPE_NAN);
    case WIRE_STRING: return check_type(build, where, TYPE_STRING) && read_string(build, where, token, node);
    case WIRE_MARK: return read_mark(build, where, token, node);
    case WIRE_ARRAY:
    case WIRE_MAP:
    case WIRE_FORM:
        *node = graph_node_count(build->objects);
        if (!grammar_is_new_table(kind, token)) return read_form(build, where, token);
        return check_type(build, where, TYPE_TABLE) && read_table(build, where, kind, token);
    default: return corrupt(build, "a value that is cut short, or of an unknown type");
    }
}

static bool passes(builder *build, holdall_status status, const char *fault)
{
    return status == HOLDALL_OK || (status == HOLDALL_NO_MEMORY ? no_memory(build) : corrupt(build, fault));
}

/* The place of the next item of a coroutine or a frame. */
static place next_coroutine_place(builder *build, slot_role *role)
{
    frame *top = build->top;
    uint32_t index = top->next++, start = position(build);
    if (top->form == WIRE_WRAPPED_COROUTINE) return (place){PLACE_ITEM, STEP_COROUTINE, 0, start};
    if (top->form == WIRE_PROTECTED_CALL) return (place){PLACE_ITEM, STEP_HANDLER, 0, start};
    if (top->form != WIRE_FRAME) {
        graph_step step = index == 0 ? STEP_THREAD_GLOBALS : top->form == WIRE_COROUTINE ? STEP_FRAME : STEP_BODY;
        return (place){grammar_tags[top->form].items[index > 0], step, index, start};
    }
    if (index == 0) return (place){PLACE_RUNNING, STEP_RUNNING, 0, start};
    if (index <= top->detail) return (place){PLACE_ITEM, STEP_VARARG, index, start};
    frame_variable variable = ((const frame_variable *)(build->objects->bytes + top->key))[index - 1 - top->detail];
    *role = variable.role;
    return (place){*role == SLOT_CAPTURED ? PLACE_UPVALUE : PLACE_ITEM, STEP_LOCAL, variable.slot, start};
}

static OUT_OF_LINE bool read_coroutine_item(builder *build)
{
    slot_role role = SLOT_VALUE;
    place where = next_coroutine_place(build, &role);
    uint32_t node = GRAPH_NONE;
    wire_token token = {0};
    wire_kind kind = wire_read(&build->reader, &token);
    if (role == SLOT_COUNTER && kind != WIRE_INTEGER && kind != WIRE_DOUBLE) return corrupt(build, FRAME_WRONG_COUNTER);
    if (!read_value(build, where, kind, &token, &node)) return false;
    if (role != SLOT_CAPTURED) return true;
    bool is_new = kind != WIRE_MARK || token.tag != WIRE_CELL;
    uint32_t cell = is_new ? (uint32_t)BUFFER_COUNT(uint32_t, &build->cells) : token.argument;
    return passes(build, frames_claim_cell(&build->checks, cell), FRAME_CELL_TWICE) &&
           (!is_new || append_number(build, &build->cells, node));
}

/* Reads one token of the open container. If that opens another, its items come next. */
static ALWAYS_INLINE bool read_item(builder *build)
{
    bool is_in_table = build->top->form <= WIRE_RECORD;
    if (!is_in_table && build->top->form >= WIRE_COROUTINE && build->top->form <= WIRE_PROTECTED_CALL)
        return read_coroutine_item(build);
    place where = next_place(build);
    uint32_t node = GRAPH_NONE;
    wire_token token = {0};
    wire_kind kind = wire_read(&build->reader, &token);
    bool starts_cell = where.step == STEP_UPVALUE && !(kind == WIRE_MARK && token.tag == WIRE_CELL);
    return (is_in_table || prepare_item(build, where, starts_cell)) && read_value(build, where, kind, &token, &node) &&
           (!starts_cell || append_number(build, &build->cells, node));
}

static bool read_all(builder *build)
{
    graph *objects = build->objects;
    graph_storage unused = {.node = GRAPH_NONE};
    for (size_t i = 0; i < directory_storage_count(objects->contents); i++)
        if (!buffer_append(&objects->storages, &unused, sizeof unused)) return no_memory(build);
    build->top = buffer_extend(&build->frames, sizeof(frame));
    if (!build->top) return no_memory(build);
    *build->top = (frame){.node = GRAPH_NONE, .form = WIRE_TABLE, .count = 1, .detail = 1};
    for (;;) {
        while (build->top->next < build->top->count)
            if (!read_item(build)) return false;
        if (build->top->node == GRAPH_NONE) break;
        if (UNLIKELY(build->top->form == WIRE_FRAME) && !build->is_draft &&
            !passes(build, frames_check(&build->checks, objects, build->top->node), FRAME_MISFIT))
            return false;
        close_node(build);
    }
    if (build->reader.spare != 0) return corrupt(build, "more bytes follow the value");
    return build->views_used == directory_view_count(objects->contents) ||
           corrupt(build, "a tensor of the directory is unused");
}

holdall_status graph_read(const message_parts *parts, const directory *contents, bool is_draft, graph *objects,
                          holdall_error *error)
{
    size_t size = parts->graph_size;
    if (size == 0 || size > WIRE_MAX_GRAPH_SIZE) return error_set(error, HOLDALL_CORRUPT, "a graph of %zu bytes", size);
    *objects = (graph){.bytes = parts->graph, .size = size, .contents = contents};
    builder build = {.objects = objects,
                     .reader = wire_reader_start(parts->graph, size, 1),
                     .tensors = parts->tensors,
                     .is_draft = is_draft,
                     .error = error};
    read_all(&build);
    buffer_free(&build.frames);
    buffer_free(&build.cells);
    buffer_free(&build.open_cells);
    frames_free(&build.checks);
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
