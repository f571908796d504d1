/* The methods of a graph that look into single nodes. */
#include "lua/audit/graph_object.h"

#include "core/bytecode/variable_uses.h"
#include "core/checksum.h"
#include "core/collections/identity_map.h"
#include "core/graph/frames.h"
#include "core/graph/graph_content.h"
#include "lua/bindings.h"
#include "lua/raise.h"

enum {
    LONGEST_TEXT = 256 /* more than any report shows of a key, a label or a string */
};

static const survey *check_kind(lua_State *L, wire_type first, wire_type last, uint32_t *node)
{
    const survey *facts = graph_object_check(L);
    *node = graph_object_check_node(L, facts, 2);
    wire_type kind = graph_node_at(&facts->objects, *node)->kind;
    luaL_argcheck(L, kind >= first && kind <= last, 2, "a node of another kind");
    return facts;
}

static void push_text(lua_State *L, const void *bytes, size_t size)
{
    if (bytes)
        lua_pushlstring(L, bytes, size < LONGEST_TEXT ? size : LONGEST_TEXT);
    else
        lua_pushnil(L);
}

/* Pushes a string, a number or a boolean, and nil for all else. */
static void push_plain(lua_State *L, const graph_value *value)
{
    double number = value->token.number;
    if (value->kind == WIRE_INTEGER)
        lua_pushnumber(L, (lua_Number)value->token.integer);
    else if (value->kind == WIRE_DOUBLE)
        lua_pushnumber(L, number == number ? number : __builtin_nan(""));
    else if (value->kind == WIRE_TRUE || value->kind == WIRE_FALSE)
        lua_pushboolean(L, value->kind == WIRE_TRUE);
    else
        push_text(L, value->token.bytes, value->token.count);
}

static int last_step(lua_State *L)
{
    static const char *const names[] = {[STEP_ITEM] = "item",
                                        [STEP_FIELD] = "field",
                                        [STEP_UPVALUE] = "upvalue",
                                        [STEP_GLOBAL] = "global",
                                        [STEP_ENVIRONMENT] = "environment",
                                        [STEP_METATABLE] = "metatable",
                                        [STEP_KEY] = "key",
                                        [STEP_STORAGE] = "storage",
                                        [STEP_CLASS] = "class",
                                        [STEP_STATE] = "state",
                                        [STEP_COROUTINE] = "coroutine",
                                        [STEP_THREAD_GLOBALS] = "environment",
                                        [STEP_BODY] = "body",
                                        [STEP_FRAME] = "frame",
                                        [STEP_RUNNING] = "function",
                                        [STEP_HANDLER] = "handler",
                                        [STEP_LOCAL] = "local",
                                        [STEP_VARARG] = "vararg",
                                        [STEP_PROTOTYPE] = "prototype"};
    const survey *facts = graph_object_check(L);
    const route *way = &facts->routes[graph_object_check_node(L, facts, 2)];
    graph_object_push_node(L, way->parent);
    lua_pushnumber(L, way->depth);
    lua_pushnumber(L, way->head);
    if (way->edge == GRAPH_NONE) return 3;
    const graph_edge *edge = graph_edge_at(&facts->objects, way->edge);
    lua_pushstring(L, names[edge->step]);
    if (edge->step == STEP_LOCAL) {
        bytecode_text name = frames_local_name(&facts->objects, edge->from, edge->label);
        if (name.size > 0)
            push_text(L, name.data, name.size);
        else
            lua_pushnumber(L, edge->label + 1);
        return 5;
    }
    if (edge->step != STEP_FIELD && edge->step != STEP_GLOBAL) {
        lua_pushnumber(L, edge->label);
        return 5;
    }
    graph_value key = graph_value_at(&facts->objects, edge->label);
    push_plain(L, &key);
    graph_object_push_node(L, key.node);
    return 6;
}

static int table_facts(lua_State *L)
{
    uint32_t node, items, fields;
    const graph *objects = &check_kind(L, TYPE_TABLE, TYPE_TABLE, &node)->objects;
    graph_table_size(objects, node, &items, &fields);
    lua_pushnumber(L, items);
    lua_pushnumber(L, fields);
    graph_object_push_node(L, graph_node_at(objects, node)->detail);
    lua_pushboolean(L, graph_node_at(objects, node)->is_held);
    return 4;
}

static int holds_numbers(lua_State *L)
{
    uint32_t node;
    const graph *objects = &check_kind(L, TYPE_TABLE, TYPE_TABLE, &node)->objects;
    lua_pushboolean(L, graph_holds_numbers(objects, node));
    return 1;
}

static int named_fields(lua_State *L)
{
    const survey *facts = graph_object_check(L);
    uint32_t node = graph_object_check_node(L, facts, 2);
    wire_type kind = graph_node_at(&facts->objects, node)->kind;
    lua_newtable(L);
    if (kind != TYPE_TABLE && kind != TYPE_GLOBALS) return 1;
    graph_value key, value;
    for (graph_fields all = graph_fields_start(&facts->objects, node); graph_fields_next(&all, &key, &value);) {
        if (key.kind != WIRE_STRING || (value.kind == WIRE_MARK && value.node == GRAPH_NONE)) continue;
        push_plain(L, &key);
        if (value.node != GRAPH_NONE)
            lua_pushnumber(L, value.node);
        else if (value.kind == WIRE_STRING)
            push_plain(L, &value);
        else
            lua_pushboolean(L, true);
        lua_rawset(L, -3);
    }
    return 1;
}

static int string_facts(lua_State *L)
{
    uint32_t node;
    const graph *objects = &check_kind(L, TYPE_STRING, TYPE_STRING, &node)->objects;
    graph_value text = graph_value_at(objects, graph_node_at(objects, node)->start);
    push_plain(L, &text);
    lua_pushnumber(L, text.token.count);
    return 2;
}

static int string_bytes(lua_State *L)
{
    uint32_t node;
    const graph *objects = &check_kind(L, TYPE_STRING, TYPE_STRING, &node)->objects;
    graph_value text = graph_value_at(objects, graph_node_at(objects, node)->start);
    lua_pushlightuserdata(L, (void *)text.token.bytes);
    lua_pushnumber(L, text.token.count);
    return 2;
}

static int view_facts(lua_State *L)
{
    uint32_t node;
    const graph *objects = &check_kind(L, TYPE_TENSOR, TYPE_TENSOR, &node)->objects;
    const graph_node *tensor = graph_node_at(objects, node);
    uint32_t storage = graph_edge_at(objects, tensor->first_edge)->to;
    lua_pushnumber(L, storage);
    lua_pushnumber(L,
                   graph_view_bytes(objects, BUFFER_ITEMS(directory_view, &objects->contents->views) + tensor->detail));
    lua_pushnumber(
        L, BUFFER_ITEMS(graph_storage, &objects->storages)[graph_node_at(objects, storage)->detail].viewed_bytes);
    return 3;
}

static void free_names(void *names)
{
    identity_map_free(names);
}

static int field_names(lua_State *L)
{
    const graph *objects = &graph_object_check(L)->objects;
    identity_map *names = binding_push_scratch(L, sizeof *names, free_names);
    int length = 0;
    lua_newtable(L);
    for (uint32_t node = 0; node < graph_node_count(objects); node++) {
        if (graph_node_at(objects, node)->kind != TYPE_TABLE) continue;
        graph_value key, value;
        for (graph_fields all = graph_fields_start(objects, node); graph_fields_next(&all, &key, &value);) {
            if (key.kind != WIRE_STRING) continue;
            if (!identity_map_reserve(names)) raise_no_memory(L);
            uint64_t hash = checksum_of(key.token.bytes, key.token.count);
            identity_entry *entry = identity_map_find(names, hash);
            if (identity_map_holds(names, entry)) continue;
            identity_map_fill(names, entry, hash, 0);
            push_plain(L, &key);
            lua_rawseti(L, -2, ++length);
            binding_append(L, &length, node);
            binding_append(L, &length, value.node == GRAPH_NONE ? -1 : (lua_Number)value.node);
        }
    }
    return 1;
}

static int tensor_facts(lua_State *L)
{
    uint32_t node;
    const survey *facts = check_kind(L, TYPE_TENSOR, TYPE_TENSOR, &node);
    const graph_node *tensor = graph_node_at(&facts->objects, node);
    const directory_view *view = BUFFER_ITEMS(directory_view, &facts->contents.views) + tensor->detail;
    lua_pushstring(L, holdall_dtype_name(view->dtype));
    lua_createtable(L, view->rank, 0);
    for (int i = 0; i < view->rank; i++) {
        lua_pushnumber(L, (lua_Number)directory_dimensions(&facts->contents, view)[i]);
        lua_rawseti(L, -2, i + 1);
    }
    lua_pushboolean(L, tensor->tag == WIRE_TORCH_TENSOR);
    return 3;
}

static int storage_facts(lua_State *L)
{
    uint32_t node;
    const survey *facts = check_kind(L, TYPE_STORAGE, TYPE_STORAGE, &node);
    uint32_t index = graph_node_at(&facts->objects, node)->detail;
    const graph_storage *storage = BUFFER_ITEMS(graph_storage, &facts->objects.storages) + index;
    lua_pushnumber(L, storage->view_count);
    lua_pushnumber(L, storage->viewed_bytes);
    lua_pushnumber(L, (lua_Number)BUFFER_ITEMS(uint64_t, &facts->whole_sizes)[index]);
    return 3;
}

static int form_facts(lua_State *L)
{
    uint32_t node;
    const graph *objects = &check_kind(L, TYPE_CDATA, TYPE_BLOCKER, &node)->objects;
    lua_pushstring(L, grammar_tags[graph_node_at(objects, node)->tag].name);
    lua_newtable(L);
    if (graph_node_at(objects, node)->kind == TYPE_BUILT) {
        graph_value class = graph_class(objects, node);
        push_text(L, class.token.bytes, class.token.count);
        lua_rawseti(L, -2, 1);
        graph_object_push_node(L, class.node);
        return 3;
    }
    wire_token labels[WIRE_MAX_LABELS];
    uint32_t count = graph_labels(objects, node, labels);
    for (uint32_t i = 0; i < count; i++) {
        push_text(L, labels[i].bytes, labels[i].count);
        lua_rawseti(L, -2, (int)i + 1);
    }
    return 2;
}

static int coroutine_facts_of(lua_State *L)
{
    uint32_t node;
    const graph *objects = &check_kind(L, TYPE_COROUTINE, TYPE_FRAME, &node)->objects;
    const graph_node *object = graph_node_at(objects, node);
    lua_pushstring(L, grammar_tags[object->tag].name);
    lua_pushnumber(L, graph_value_at(objects, object->start).token.count);
    if (object->tag != WIRE_FRAME || graph_node_at(objects, object->detail)->kind != TYPE_FUNCTION) return 2;
    lua_pushnumber(L, object->detail);
    lua_pushnumber(L, frames_line(objects, node));
    return 4;
}

static int prototype_of(lua_State *L)
{
    uint32_t node;
    const graph *objects = &check_kind(L, TYPE_FUNCTION, TYPE_FUNCTION, &node)->objects;
    lua_pushnumber(L, graph_node_at(objects, node)->detail);
    return 1;
}

/* The collector owns one while its findings become Lua values. */
typedef struct bytecode_scan {
    bytecode code;
    buffer uses; /* variable_use */
} bytecode_scan;

static void free_scan(void *scratch)
{
    bytecode_scan *scan = scratch;
    bytecode_free(&scan->code);
    buffer_free(&scan->uses);
}

static void push_upvalue_names(lua_State *L, bytecode_text names)
{
    lua_newtable(L);
    int length = 0;
    for (size_t at = 0; at < names.size;) {
        size_t size = strnlen(names.data + at, names.size - at);
        push_text(L, names.data + at, size);
        lua_rawseti(L, -2, ++length);
        at += size + 1;
    }
}

static void push_uses(lua_State *L, const buffer *uses)
{
    static const char *const actions[] = {[USE_READS_FIELD] = "reads field",
                                          [USE_SETS_FIELD] = "sets field",
                                          [USE_READS] = "reads",
                                          [USE_ASSIGNS] = "assigns"};
    lua_newtable(L);
    for (size_t i = 0; i < BUFFER_COUNT(variable_use, uses); i++) {
        const variable_use *use = BUFFER_ITEMS(variable_use, uses) + i;
        lua_createtable(L, 0, 3);
        if (use->global.data)
            push_text(L, use->global.data, use->global.size);
        else
            lua_pushnumber(L, use->upvalue + 1);
        lua_setfield(L, -2, "variable");
        lua_pushstring(L, actions[use->action]);
        lua_setfield(L, -2, "action");
        push_text(L, use->field.data, use->field.size);
        lua_setfield(L, -2, "field");
        lua_rawseti(L, -2, (int)i + 1);
    }
}

static int code_facts(lua_State *L)
{
    uint32_t node;
    const graph *objects = &check_kind(L, TYPE_PROTOTYPE, TYPE_PROTOTYPE, &node)->objects;
    wire_token labels[WIRE_MAX_LABELS];
    if (graph_labels(objects, node, labels) < 2) return 0;
    bytecode_scan *scan = binding_push_scratch(L, sizeof *scan, free_scan);
    holdall_status status = bytecode_parse(labels[1].bytes, labels[1].count, &scan->code, NULL);
    if (status != HOLDALL_OK && status != HOLDALL_NO_MEMORY) return 0;
    if (status != HOLDALL_OK || !variable_uses_find(&scan->code, &scan->uses)) raise_no_memory(L);
    push_text(L, scan->code.source.data, scan->code.source.size);
    lua_pushnumber(L, bytecode_root(&scan->code)->first_line);
    push_upvalue_names(L, bytecode_root(&scan->code)->upvalue_names);
    push_uses(L, &scan->uses);
    return 4;
}

const luaL_Reg graph_content_methods[] = {{"step", last_step},
                                          {"table", table_facts},
                                          {"fields", named_fields},
                                          {"holds_numbers", holds_numbers},
                                          {"string", string_facts},
                                          {"string_bytes", string_bytes},
                                          {"view", view_facts},
                                          {"field_names", field_names},
                                          {"tensor", tensor_facts},
                                          {"storage", storage_facts},
                                          {"form", form_facts},
                                          {"prototype", prototype_of},
                                          {"code", code_facts},
                                          {"coroutine", coroutine_facts_of},
                                          {NULL, NULL}};
