#include "lua/live/walk.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/os/pages.h"
#include "lua/tensor/origin.h"
#include "lua/tensor/tensor_object.h"

enum {
    LONGEST_STRING = 104, /* a little more than any report shows of a key */
    LONGEST_COMMON_KEY = 40,
    LINKS_TO_A_COMMON_KEY = 2,
    CELL_BYTES = 48,
    LARGE_HEAP_KIB = 32 << 10,
    PREFETCH_DISTANCE = 4
};

/* Nodes */

/* Holds the node's number and 1, or 0. Objects are 16 bytes or more apart, and the map expects 64. */
static ALWAYS_INLINE uint32_t *slot_of(walk *state, word object)
{
    uint32_t *slot = address_map_slot(&state->numbers, ((object & WORD_PAYLOAD) << 2) + (1 << ADDRESS_PAGE_BITS));
    if (UNLIKELY(!slot)) raise_no_memory(state->L);
    return slot;
}

static ALWAYS_INLINE bool is_collected(word value)
{
    word_kind kind = word_kind_of(value);
    return kind >= KIND_STRING && kind <= KIND_USERDATA && kind != KIND_NOTE && kind != KIND_TRACE;
}

static ALWAYS_INLINE uint32_t add_node(walk *state, object_kind kind, word object)
{
    word *pending = buffer_extend(&state->pending, sizeof *pending);
    if (UNLIKELY(!pending)) raise_no_memory(state->L);
    *pending = object;
    return walk_check(state, snapshot_add_node(state->result, kind));
}

uint32_t walk_add_node(walk *state, object_kind kind)
{
    return add_node(state, kind, WORD_NIL);
}

static ALWAYS_INLINE uint32_t node_of(walk *state, word object)
{
    static const uint8_t kinds[] = {
        [KIND_STRING] = OBJECT_STRING,     [KIND_THREAD] = OBJECT_COROUTINE, [KIND_PROTOTYPE] = OBJECT_PROTOTYPE,
        [KIND_FUNCTION] = OBJECT_FUNCTION, [KIND_TRACE] = OBJECT_TRACE,      [KIND_CDATA] = OBJECT_CDATA,
        [KIND_TABLE] = OBJECT_TABLE,       [KIND_USERDATA] = OBJECT_USERDATA};
    uint32_t *slot = slot_of(state, object);
    if (*slot == 0) *slot = add_node(state, kinds[~object >> 47], object) + 1;
    return *slot - 1;
}

static ALWAYS_INLINE uint32_t cached_node_of(walk *state, word object)
{
    size_t place = (size_t)(object * UINT64_C(0x9e3779b97f4a7c15) >> 56);
    if (UNLIKELY(state->cache[place].object != object)) {
        state->cache[place].node = node_of(state, object);
        state->cache[place].object = object;
    }
    return state->cache[place].node;
}

/* The node of an object, which is added if it is new; GRAPH_NONE for any other value. */
static uint32_t walk_node_of(walk *state, word value)
{
    return is_collected(value) ? cached_node_of(state, value) : GRAPH_NONE;
}

uint32_t walk_find(walk *state, word value)
{
    return is_collected(value) ? *slot_of(state, value) - 1 : GRAPH_NONE;
}

void walk_link(walk *state, word value, link_kind kind, const char *label)
{
    if (is_collected(value)) walk_link_node(state, cached_node_of(state, value), kind, walk_text(state, label));
}

void walk_link_top(walk *state, link_kind kind, const char *label)
{
    walk_link(state, heap_pop(&state->values), kind, label);
}

static snapshot_node *node_at(const walk *state, uint32_t node)
{
    return snapshot_node_at(state->result, node);
}

/* Tables */

/* The keys of the open table. */
typedef struct table_keys {
    uint32_t names[SNAPSHOT_MOST_KEYS];
    uint32_t name_count, field_count, item_count;
    bool is_record;
} table_keys;

static bool is_weak(bool mode, word value)
{
    return mode && is_collected(value) && !word_is(value, KIND_STRING);
}

/* Makes the last link depend on an object. */
static void add_condition(walk *state, word weak)
{
    uint32_t link = snapshot_link_count(state->result) - 1;
    snapshot_link_at(state->result, link)->is_weak = true;
    if (!buffer_append(&state->result->conditions, &(snapshot_condition){link, GRAPH_NONE},
                       sizeof(snapshot_condition)) ||
        !buffer_append(&state->weak_words, &weak, sizeof weak))
        raise_no_memory(state->L);
}

static double number_of(word key)
{
    return word_is_double(key) ? word_to_double(key) : word_to_int(key);
}

static bool is_index(word key)
{
    double number = word_kind_of(key) >= KIND_INTEGER ? number_of(key) : -1;
    return number >= 0 && number <= UINT32_MAX && number == (uint32_t)number;
}

static void link_under_scalar(walk *state, word key, word value)
{
    char number[32];
    if (word_kind_of(key) >= KIND_INTEGER) (void)snprintf(number, sizeof number, "%.17g", number_of(key));
    const char *label = key == WORD_TRUE ? "true" : key == WORD_FALSE ? "false" : "userdata";
    walk_link(state, value, LINK_SCALAR_FIELD, word_kind_of(key) >= KIND_INTEGER ? number : label);
}

/* A million records would else have a million links to each of their keys. */
static ALWAYS_INLINE void link_key(walk *state, uint32_t node, word key, bool is_in_record)
{
    snapshot_node *name = node_at(state, node);
    if (is_in_record && name->key_links == LINKS_TO_A_COMMON_KEY) {
        name->flags |= NODE_IS_COMMON_KEY;
        return;
    }
    if (is_in_record && heap_string_of(&state->values, key).length <= LONGEST_COMMON_KEY) name->key_links++;
    walk_link_node(state, node, LINK_KEY, 0);
}

static ALWAYS_INLINE void link_pair(walk *state, table_keys *keys, word key, word value, bool weak_key, bool weak_value)
{
    if (!is_collected(key)) {
        bool is_item = is_index(key);
        keys->item_count += is_item;
        keys->field_count += !is_item;
        if (!is_collected(value) || weak_value) return;
        if (is_item)
            walk_link_node(state, node_of(state, value), LINK_ITEM, (uint32_t)number_of(key));
        else
            link_under_scalar(state, key, value);
        return;
    }
    keys->field_count++;
    uint32_t name = weak_key ? GRAPH_NONE : keys->is_record ? cached_node_of(state, key) : node_of(state, key);
    bool is_name = word_is(key, KIND_STRING);
    if (is_name && keys->name_count < SNAPSHOT_MOST_KEYS) keys->names[keys->name_count++] = name;
    if (is_collected(value) && !weak_value) {
        walk_link_node(state, node_of(state, value), LINK_FIELD, name);
        if (weak_key) add_condition(state, key);
    }
    if (!weak_key) link_key(state, name, key, is_name && keys->is_record && !weak_value);
    if (!weak_key && weak_value) add_condition(state, value);
}

static void look_into_metatable(walk *state, word metatable)
{
    state->known_metatable = metatable;
    word mode = metatable == WORD_NIL ? WORD_NIL : heap_get(&state->values, metatable, state->mode_key);
    const char *letters = word_is(mode, KIND_STRING) ? heap_string_of(&state->values, mode).bytes : "";
    state->has_weak_keys = strchr(letters, 'k') != NULL;
    state->has_weak_values = strchr(letters, 'v') != NULL;
    state->is_report = metatable != WORD_NIL && heap_get(&state->values, metatable, state->report_key) == WORD_TRUE;
}

static size_t power_of_two_from(size_t count)
{
    return count < 2 ? 2 * count : (size_t)1 << (64 - __builtin_clzll(count - 1));
}

static ALWAYS_INLINE size_t expand_table(walk *state, uint32_t node, word table)
{
    heap_table view;
    heap_view(&state->values, table, &view);
    if (view.metatable != state->known_metatable) look_into_metatable(state, view.metatable);
    bool is_left_out = state->is_report && node > 0 && state->subject == WORD_NIL;
    bool is_opaque = is_left_out || table == state->subject || table == state->pointers;
    bool weak_keys = state->has_weak_keys, weak_values = state->has_weak_values;
    node_at(state, node)->flags |=
        (is_left_out ? NODE_IS_LEFT_OUT : 0) | (weak_keys || weak_values ? NODE_IS_ELASTIC : 0);

    table_keys keys;
    keys.name_count = keys.field_count = keys.item_count = 0;
    keys.is_record = view.node_count <= SNAPSHOT_MOST_KEYS;
    if (view.metatable != WORD_NIL && !is_opaque)
        walk_link_node(state, cached_node_of(state, view.metatable), LINK_METATABLE, 0);
    for (size_t i = view.item_zero == WORD_NIL; i <= view.item_count && !is_opaque; i++) {
        word item = i ? view.items[i - 1] : view.item_zero;
        keys.item_count += item != WORD_NIL;
        if (is_collected(item) && !is_weak(weak_values, item))
            walk_link_node(state, node_of(state, item), LINK_ITEM, (uint32_t)i);
    }
    for (size_t i = 0; i < view.node_count && !is_opaque; i++) {
        word_pair pair = *heap_pair_in(&view, i);
        if (pair.value == WORD_NIL) continue;
        link_pair(state, &keys, pair.key, pair.value, is_weak(weak_keys, pair.key), is_weak(weak_values, pair.value));
    }
    uint32_t named = keys.field_count > SNAPSHOT_MOST_KEYS ? 0 : keys.name_count;
    node_at(state, node)->detail =
        walk_check(state, snapshot_intern_shape(state->result, keys.names, named, keys.field_count));
    node_at(state, node)->count = keys.item_count;
    return 64 + 8 * (power_of_two_from(view.item_count) + (view.item_count > 0)) +
           24 * power_of_two_from(view.node_count);
}

/* Other objects. Each is at the top of the stack, and each function returns an estimate of its size. */

/* The globals are every function's, and `package` is that of every C module. They would make the snapshot of one
 * object that of the whole state. */
static void link_environment(walk *state)
{
    lua_getfenv(state->L, -1);
    word environment = heap_pop(&state->values);
    if ((environment != state->globals && environment != state->package) || lua_isnil(state->L, WALK_ROOT))
        walk_link(state, environment, LINK_NAMED, "environment");
}

static void link_trace(walk *state, uint32_t trace, uint32_t number)
{
    char label[32];
    (void)snprintf(label, sizeof label, "compiled trace %u", number);
    walk_link_node(state, trace, LINK_TRACE, walk_text(state, label));
}

static void link_hidden(void *context, word target, const char *step, uint32_t trace)
{
    walk *state = context;
    if (!trace)
        walk_link(state, target, LINK_NAMED, step);
    else if (lua_isnil(state->L, WALK_ROOT))
        link_trace(state, node_of(state, target), trace);
}

/* Calls a function of holdall.live.portable on the object, and pushes its results. */
static void ask_portable(walk *state, const char *name, int results)
{
    lua_getfield(state->L, WALK_PORTABLE, name);
    lua_pushvalue(state->L, -2);
    lua_call(state->L, 1, results);
}

static void link_portable_traces(walk *state)
{
    lua_State *L = state->L;
    ask_portable(state, "traces", 1);
    for (lua_pushnil(L); lua_next(L, -2);) {
        uint32_t trace = node_of(state, heap_pop(&state->values));
        node_at(state, trace)->kind = OBJECT_TRACE;
        link_trace(state, trace, (uint32_t)lua_tointeger(L, -1));
    }
    lua_pop(L, 1);
}

/* Gives a node the line at which the function was defined. */
static void note_definition(walk *state, uint32_t node)
{
    lua_Debug function;
    lua_pushvalue(state->L, -1);
    lua_getinfo(state->L, ">S", &function);
    char line[sizeof function.short_src + 16];
    (void)snprintf(line, sizeof line, function.linedefined > 0 ? "%s:%d" : "%s", function.short_src,
                   function.linedefined);
    node_at(state, node)->detail = walk_text(state, line);
    if (origin_is_holdall(state->L, function.source)) node_at(state, node)->flags |= NODE_IS_OWN;
}

/* A cell counts for the first closure that has it. The portable path's words are no addresses, so the two are kept
 * apart there. */
static bool is_new_cell(walk *state, int upvalue)
{
    uint64_t address = (uintptr_t)lua_upvalueid(state->L, -1, upvalue);
    uint32_t *slot = slot_of(state, state->values.tuned ? address : address ^ UINT64_C(1) << 46);
    bool is_new = *slot == 0;
    *slot = 1;
    return is_new;
}

static size_t expand_function(walk *state, uint32_t node, word function)
{
    bool is_lua = !lua_iscfunction(state->L, -1);
    size_t size = 48;
    const char *name;
    for (int upvalue = 1; (name = lua_getupvalue(state->L, -1, upvalue)) != NULL; upvalue++, size += sizeof(word)) {
        char number[16];
        if (!*name) (void)snprintf(number, sizeof number, "#%d", upvalue);
        walk_link_top(state, LINK_UPVALUE, *name ? name : number);
        if (is_lua && is_new_cell(state, upvalue)) node_at(state, node)->bytes += CELL_BYTES;
    }
    link_environment(state);
    if (!is_lua) return size;
    if (!state->values.tuned) {
        note_definition(state, node);
        if (lua_isnil(state->L, WALK_ROOT)) link_portable_traces(state);
        return size;
    }
    uint32_t prototype = cached_node_of(state, vm_prototype(function));
    if (!node_at(state, prototype)->detail) note_definition(state, prototype);
    node_at(state, node)->detail = node_at(state, prototype)->detail;
    node_at(state, node)->flags |= node_at(state, prototype)->flags & NODE_IS_OWN;
    walk_link_node(state, prototype, LINK_NAMED, walk_text(state, "prototype"));
    return size;
}

static size_t expand_cdata(walk *state, uint32_t node, word cdata)
{
    lua_State *L = state->L;
    size_t size = 0;
    if (state->values.tuned) {
        node_at(state, node)->detail = inspector_cdata_type(cdata);
    } else {
        ask_portable(state, "cdata", 2);
        node_at(state, node)->detail = (uint32_t)lua_tointeger(L, -2);
        size = (size_t)lua_tonumber(L, -1);
        lua_pop(L, 2);
    }
    lua_pushvalue(L, -1);
    lua_rawseti(L, WALK_SAMPLES, (int)node_at(state, node)->detail);
    lua_pushvalue(L, -1);
    lua_rawget(L, WALK_POINTERS);
    walk_link_top(state, LINK_NAMED, "data() pointer's tensor");
    return 16 + size;
}

static size_t expand_userdata(walk *state, uint32_t node, word userdata)
{
    lua_State *L = state->L;
    bool is_tuned = state->values.tuned, is_opaque = userdata == state->subject;
    if (!is_opaque && lua_getmetatable(L, -1)) walk_link_top(state, LINK_METATABLE, "");
    if (!is_opaque) link_environment(state);
    walk_link_storages(state, node, is_tuned && inspector_is_finalized(userdata));
    if (is_tuned && inspector_is_buffer(userdata)) {
        node_at(state, node)->kind = OBJECT_BUFFER;
        inspector_visit(&state->vm, userdata, link_hidden, state);
    }
    size_t size = 48 + lua_objlen(L, -1);
    if (is_tuned) return size;
    ask_portable(state, "buffer", 1);
    if (!lua_isnil(L, -1)) node_at(state, node)->kind = OBJECT_BUFFER;
    size += (size_t)lua_tonumber(L, -1);
    lua_pop(L, 1);
    return size;
}

/* On the portable path a trace is the list of its constants. */
static size_t expand_listed_trace(walk *state)
{
    for (int i = 1; i <= (int)lua_objlen(state->L, -1); i++) {
        lua_rawgeti(state->L, -1, i);
        walk_link_top(state, LINK_NAMED, "");
    }
    return 0;
}

static size_t expand_other(walk *state, uint32_t node, word object)
{
    object_kind kind = node_at(state, node)->kind;
    if (object == state->subject && kind != OBJECT_USERDATA) return 0;
    if (state->values.tuned && (kind == OBJECT_PROTOTYPE || kind == OBJECT_TRACE)) {
        inspector_visit(&state->vm, object, link_hidden, state);
        return 0;
    }
    heap_push(&state->values, object);
    size_t size = 480; /* of a new coroutine */
    switch (kind) {
    case OBJECT_FUNCTION: size = expand_function(state, node, object); break;
    case OBJECT_CDATA: size = expand_cdata(state, node, object); break;
    case OBJECT_USERDATA: size = expand_userdata(state, node, object); break;
    case OBJECT_TRACE: size = expand_listed_trace(state); break;
    default: walk_link_stack(state, node, lua_tothread(state->L, -1)); link_environment(state);
    }
    lua_pop(state->L, 1);
    return size;
}

static size_t expand_string(walk *state, uint32_t node, word object)
{
    heap_string string = heap_string_of(&state->values, object);
    size_t kept = string.length < LONGEST_STRING ? string.length : LONGEST_STRING;
    node_at(state, node)->detail = walk_check(state, snapshot_add_text(state->result, string.bytes, kept));
    node_at(state, node)->count = (uint32_t)string.length;
    return 28 + string.length / 4 * 4;
}

static ALWAYS_INLINE void expand(walk *state, uint32_t node)
{
    word object = BUFFER_ITEMS(word, &state->pending)[node];
    object_kind kind = node_at(state, node)->kind;
    node_at(state, node)->first_link = snapshot_link_count(state->result);
    if (UNLIKELY(object == WORD_NIL)) {
        if (kind == OBJECT_ROOTS) walk_link_roots(state);
        if (kind == OBJECT_VM) inspector_visit(&state->vm, WORD_NIL, link_hidden, state);
        return;
    }
    size_t size = kind == OBJECT_TABLE    ? expand_table(state, node, object)
                  : kind == OBJECT_STRING ? expand_string(state, node, object)
                                          : expand_other(state, node, object);
    node_at(state, node)->bytes += (uint32_t)(LIKELY(state->values.tuned) ? inspector_size(&state->vm, object) : size);
}

/* The walk */

/* Leaves the string on the stack, which anchors it. */
static word literal(walk *state, const char *text)
{
    lua_pushstring(state->L, text);
    return heap_word_at(&state->values, -1);
}

/* The blocks that a buffer outgrows stay in the C heap, so for a large heap the long ones are mappings at once. */
static void reserve_for_heap(walk *state)
{
    if (!lua_isnil(state->L, WALK_ROOT) || lua_gc(state->L, LUA_GCCOUNT, 0) < LARGE_HEAP_KIB) return;
    buffer *longest[] = {&state->result->nodes, &state->result->links, &state->pending, &state->numbers.slots};
    for (size_t i = 0; i < sizeof longest / sizeof(buffer *); i++)
        if (!buffer_reserve(longest[i], PAGES_WORTH_HUGE)) raise_no_memory(state->L);
}

static void start(walk *state, bool tuned)
{
    lua_State *L = state->L;
    heap *values = &state->values;
    raise_unless_stack_fits(L, 2 * LUA_MINSTACK);
    reserve_for_heap(state);
    lua_getfield(L, LUA_REGISTRYINDEX, TENSOR_POINTERS);
    if (tuned) {
        heap_open(values, L, true, true);
        heap_pause(values);
        tuned = inspector_open(&state->vm, L);
    }
    if (!tuned) heap_open(values, L, false, true);
    state->globals = heap_word_at(values, LUA_GLOBALSINDEX);
    state->pointers = heap_word_at(values, WALK_POINTERS);
    state->subject = heap_word_at(values, WALK_SUBJECT);
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    word loaded = heap_pop(values), name = literal(state, "package");
    state->package = word_is(loaded, KIND_TABLE) ? heap_get(values, loaded, name) : WORD_NIL;
    state->mode_key = literal(state, "__mode");
    state->report_key = literal(state, "is_holdall_report");
    (void)walk_text(state, ""); /* so that 0 is the empty text */
}

static void resolve_conditions(walk *state)
{
    snapshot_condition *conditions = BUFFER_ITEMS(snapshot_condition, &state->result->conditions);
    for (size_t i = 0; i < BUFFER_COUNT(word, &state->weak_words); i++) {
        conditions[i].weak_node = walk_find(state, BUFFER_ITEMS(word, &state->weak_words)[i]);
        snapshot_link *link = snapshot_link_at(state->result, conditions[i].link);
        if (link->kind == LINK_FIELD) link->label = conditions[i].weak_node;
    }
}

uint32_t walk_heap(walk *state, bool tuned)
{
    start(state, tuned);
    if (walk_node_of(state, heap_word_at(&state->values, WALK_ROOT)) == GRAPH_NONE) walk_add_node(state, OBJECT_ROOTS);
    uint32_t subject = GRAPH_NONE, node = 0;
    while (node < snapshot_node_count(state->result)) {
        const word *next = BUFFER_ITEMS(word, &state->pending) + node;
        if (state->values.tuned && node + 2 * PREFETCH_DISTANCE < snapshot_node_count(state->result))
            inspector_prefetch(next[PREFETCH_DISTANCE], next[2 * PREFETCH_DISTANCE]);
        expand(state, node++);
        /* Last, as nothing may hold it. */
        if (node == snapshot_node_count(state->result)) subject = walk_node_of(state, state->subject);
    }
    if (state->values.tuned) walk_count_garbage_holders(state);
    for (; node < snapshot_node_count(state->result); node++)
        expand(state, node);
    resolve_conditions(state);
    if (lua_isnil(state->L, WALK_ROOT)) walk_mark_own_objects(state);
    return subject;
}

void walk_free(walk *state)
{
    heap_resume(&state->values);
    heap_free(&state->values);
    inspector_close(&state->vm);
    buffer_free(&state->pending);
    buffer_free(&state->weak_words);
    address_map_free(&state->numbers);
    identity_map_free(&state->storage_places);
    identity_map_free(&state->storage_nodes);
    free(state->registry);
    state->registry = NULL;
}
