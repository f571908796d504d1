#include "lua/encode/flat.h"

#include <math.h>

#include "core/message/envelope.h"
#include "core/message/wire_reader.h"
#include "lua/encode/scalars.h"

enum {
    MOST_SLOTS = 32,
    MOST_SHORT_MAP = 15, /* pairs, under a header of one byte */
    LONG_MAP_HEADER = 3,
    MOST_BYTES = ENVELOPE_HEADER_SIZE + WIRE_MAX_HEADER + 2 * MOST_SLOTS * SCALAR_ROOM
};

static const heap tuned = {.tuned = true};

/* Most keys fit in one word with their header. A program's messages repeat them, so here the branch is predictable. */
static ALWAYS_INLINE bool write_key(uint8_t **cursor, word key)
{
    const vm_string *string = vm_object(key);
    if (UNLIKELY(!word_is(key, KIND_STRING) || string->length >= sizeof(word)))
        return scalar_write_present(&tuned, cursor, key);
    size_t length = string->length;
    uint64_t bytes; /* after one of the string's header */
    memcpy(&bytes, string->bytes + length - sizeof bytes, sizeof bytes);
    bytes >>= 56 - 8 * length;
    memcpy(*cursor, &bytes, sizeof bytes);
    pack_str(cursor, length);
    *cursor += length;
    return true;
}

static ALWAYS_INLINE bool write_list(uint8_t **cursor, const word *items, size_t count)
{
    pack_array(cursor, count);
    for (size_t i = 0; i < count; i++)
        if (!scalar_write(&tuned, cursor, items[i])) return false;
    return true;
}

static ALWAYS_INLINE bool write_table(uint8_t **cursor, word table)
{
    heap_table view = heap_view_tuned(table);
    if (view.metatable != WORD_NIL || view.item_zero != WORD_NIL || view.item_count > MOST_SLOTS ||
        view.node_count > MOST_SLOTS)
        return false;
    if (view.node_count == 1) return write_list(cursor, view.items, view.item_count);
    uint8_t *header = (*cursor)++; /* which is written last, when the pairs have been counted */
    size_t pairs = 0;
    for (const vm_node *node = view.nodes; node < view.nodes + view.node_count; node++) {
        if (node->value == WORD_NIL) continue;
        if (!write_key(cursor, node->key) || !scalar_write_present(&tuned, cursor, node->value)) return false;
        pairs++;
    }
    if (pairs == 0 || view.item_count > 0) return false;
    if (UNLIKELY(pairs > MOST_SHORT_MAP)) {
        memmove(header + LONG_MAP_HEADER, header + 1, (size_t)(*cursor - header - 1));
        *cursor += LONG_MAP_HEADER - 1;
    }
    pack_map(&header, pairs);
    return true;
}

bool flat_encode_to_string(lua_State *L, const codec_state *state, int index)
{
    if (!state->tuned) return false;
    uint8_t bytes[MOST_BYTES], *cursor = bytes + ENVELOPE_HEADER_SIZE;
    word value = vm_thread_of(L)->base[index - 1];
    if (codec_state_may_have_registered(state, value)) return false;
    if (!(word_is(value, KIND_TABLE) ? write_table(&cursor, value) : scalar_write(&tuned, &cursor, value)))
        return false;
    envelope_seal_plain(bytes, (size_t)(cursor - bytes));
    lua_pushlstring(L, (const char *)bytes, (size_t)(cursor - bytes));
    return true;
}

holdall_message *flat_encode_list_to_message(lua_State *L, const codec_state *state, int first, int count,
                                             uint64_t max_bytes)
{
    uint8_t bytes[MOST_BYTES], *cursor = bytes;
    if (!state->tuned || count > MOST_SLOTS || !write_list(&cursor, vm_thread_of(L)->base + first - 1, (size_t)count))
        return NULL;
    message_parts parts = {.graph = bytes, .graph_size = (size_t)(cursor - bytes)};
    holdall_message *message;
    bool fits = ENVELOPE_HEADER_SIZE + parts.graph_size <= max_bytes;
    return fits && message_new(&parts, &message, NULL) == HOLDALL_OK ? message : NULL;
}

/* Nil and NaN, which no key may be, do not count. */
static ALWAYS_INLINE bool is_scalar(wire_kind kind, const wire_token *token)
{
    if (kind == WIRE_INTEGER) return WIRE_IS_GRAPH_INTEGER(token->integer);
    if (kind == WIRE_DOUBLE) return !isnan(token->number);
    return kind == WIRE_STRING || kind == WIRE_FALSE || kind == WIRE_TRUE;
}

/* Returns nil for what is no scalar. It may run the collector, and does not keep a string alive. */
static ALWAYS_INLINE word scalar_of(lua_State *L, key_cache *keys, wire_kind kind, const wire_token *token)
{
    if (!is_scalar(kind, token)) return WORD_NIL;
    switch (kind) {
    case WIRE_FALSE: return WORD_FALSE;
    case WIRE_TRUE: return WORD_TRUE;
    case WIRE_INTEGER: return word_from_integer(token->integer);
    case WIRE_DOUBLE: return word_from_double(token->number);
    case WIRE_STRING:
        if (keys && token->count <= KEY_CACHE_LONGEST) return key_cache_get(keys, L, token->bytes, token->count);
        lua_pushlstring(L, (const char *)token->bytes, token->count);
        return vm_pop(L);
    default: return WORD_NIL;
    }
}

static ALWAYS_INLINE word read_scalar(lua_State *L, key_cache *keys, wire_reader *reader)
{
    wire_token token;
    wire_kind kind = wire_read(reader, &token);
    return scalar_of(L, keys, kind, &token);
}

/* The API makes it when the collector is due for a step, which it then takes. */
static ALWAYS_INLINE word push_table(lua_State *L, const codec_state *state, uint32_t items, uint32_t pairs)
{
    const vm_thread *thread = vm_thread_of(L);
    if (items >= VM_INNER_SLOTS || thread->collector->total >= thread->collector->threshold) {
        lua_createtable(L, (int)items, (int)pairs);
    } else {
        word table = vm_new_table(L, state->no_nodes, items, pairs);
        *vm_push_slots(L, 1) = table;
    }
    return thread->top[-1];
}

static ALWAYS_INLINE bool push_list(lua_State *L, const codec_state *state, wire_reader *reader, uint32_t count)
{
    heap values = {.L = L, .tuned = true};
    word table = push_table(L, state, count, 0);
    for (uint32_t i = 1; i <= count; i++) {
        word item = read_scalar(L, NULL, reader);
        if (item == WORD_NIL) return false;
        heap_set_item(&values, table, i, item);
    }
    return true;
}

static ALWAYS_INLINE bool push_map(lua_State *L, codec_state *state, wire_reader *reader, uint32_t count)
{
    heap values = {.L = L, .tuned = true};
    word table = push_table(L, state, 0, count);
    heap_push(&values, WORD_NIL); /* where each key stays alive */
    for (uint32_t i = 0; i < count; i++) {
        word key = read_scalar(L, &state->keys, reader);
        if (key == WORD_NIL) return false;
        vm_thread_of(L)->top[-1] = key;
        word value = read_scalar(L, NULL, reader);
        if (value == WORD_NIL) return false;
        heap_add(&values, table, key, value);
    }
    heap_drop(&values, 1);
    return true;
}

static ALWAYS_INLINE bool push_root(lua_State *L, codec_state *state, wire_reader *reader)
{
    wire_token root;
    wire_kind kind = wire_read(reader, &root);
    if (kind == WIRE_MAP) return root.count <= MOST_SLOTS && push_map(L, state, reader, root.count);
    if (kind == WIRE_ARRAY) return root.count <= MOST_SLOTS && push_list(L, state, reader, root.count);
    word value = scalar_of(L, NULL, kind, &root);
    *vm_push_slots(L, 1) = value;
    return value != WORD_NIL;
}

static ALWAYS_INLINE bool push_graph(lua_State *L, codec_state *state, const uint8_t *graph, size_t size)
{
    const vm_thread *thread = vm_thread_of(L);
    ptrdiff_t top = thread->top - thread->base;
    wire_reader reader = wire_reader_start(graph, size, 1);
    if (push_root(L, state, &reader) && reader.spare == 0) return true;
    lua_settop(L, (int)top);
    return false;
}

/* A look at the first token, so that most other strings do not have their checksum computed twice. */
static bool may_be_flat(const uint8_t *bytes, size_t size)
{
    if (size <= ENVELOPE_HEADER_SIZE) return false;
    wire_reader reader = wire_reader_start(bytes + ENVELOPE_HEADER_SIZE, size - ENVELOPE_HEADER_SIZE, 1);
    wire_token root;
    wire_kind kind = wire_read(&reader, &root);
    return kind != WIRE_FORM && kind != WIRE_BINARY;
}

bool flat_decode_string(lua_State *L, codec_state *state, const uint8_t *bytes, size_t size)
{
    envelope sections;
    if (!state->tuned || size > MOST_BYTES || !may_be_flat(bytes, size) ||
        envelope_open(bytes, size, &sections, NULL) != HOLDALL_OK || sections.tensors_size > 0)
        return false;
    return push_graph(L, state, sections.graph, sections.graph_size);
}

static bool is_flat_list(const uint8_t *graph, size_t size)
{
    wire_reader reader = wire_reader_start(graph, size, 1);
    wire_token root, item;
    if (wire_read(&reader, &root) != WIRE_ARRAY || root.count > MOST_SLOTS) return false;
    for (uint32_t i = 0; i < root.count; i++) {
        wire_kind kind = wire_read(&reader, &item);
        if (!is_scalar(kind, &item)) return false;
    }
    return reader.spare == 0;
}

/* A finalizer may release the message. So this decides before the collector can run, and then reads a copy. */
bool flat_decode_message(lua_State *L, codec_state *state, const holdall_message *message)
{
    const message_parts *parts = message_contents(message);
    size_t size = parts->graph_size;
    if (!state->tuned || size == 0 || size > MOST_BYTES || parts->tensor_count > 0 || !is_flat_list(parts->graph, size))
        return false;
    uint8_t graph[MOST_BYTES];
    return push_graph(L, state, memcpy(graph, parts->graph, size), size);
}
