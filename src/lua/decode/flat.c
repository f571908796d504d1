/* Reads a flat value without setting up a decoder. */
#include <math.h>

#include "core/message/envelope.h"
#include "core/message/wire_reader.h"
#include "lua/decode/decode.h"

enum {
    MOST_SLOTS = 32,
    MOST_BYTES = 2 * MOST_SLOTS * WIRE_LONG_STRING + 2 * ENVELOPE_HEADER_SIZE
};

/* Nil and NaN, which no key may be, do not count. */
static ALWAYS_INLINE bool is_scalar(wire_kind kind, const wire_token *token)
{
    if (kind == WIRE_INTEGER) return WIRE_IS_GRAPH_INTEGER(token->integer);
    if (kind == WIRE_DOUBLE) return !isnan(token->number);
    return kind == WIRE_STRING || kind == WIRE_FALSE || kind == WIRE_TRUE;
}

/* Returns nil for what is no scalar. It may run the collector, and does not keep a string alive. */
static ALWAYS_INLINE word scalar_of(lua_State *L, const codec_state *state, key_cache *keys, wire_kind kind,
                                    const wire_token *token)
{
    if (!is_scalar(kind, token)) return WORD_NIL;
    switch (kind) {
    case WIRE_FALSE: return WORD_FALSE;
    case WIRE_TRUE: return WORD_TRUE;
    case WIRE_INTEGER: return word_from_decoded(token->integer, state->has_integers);
    case WIRE_DOUBLE: return word_from_double(token->number);
    case WIRE_STRING:
        if (keys && token->count <= KEY_CACHE_LONGEST) return key_cache_get(keys, L, token->bytes, token->count);
        lua_pushlstring(L, (const char *)token->bytes, token->count);
        return vm_pop(L);
    default: return WORD_NIL;
    }
}

static ALWAYS_INLINE word read_scalar(lua_State *L, const codec_state *state, key_cache *keys, wire_reader *reader)
{
    wire_token token;
    wire_kind kind = wire_read(reader, &token);
    return scalar_of(L, state, keys, kind, &token);
}

static ALWAYS_INLINE bool push_list(lua_State *L, const codec_state *state, wire_reader *reader, uint32_t count)
{
    heap values = {.L = L, .tuned = true};
    word table = heap_new_table(&values, state->no_nodes, count, 0);
    heap_push(&values, table);
    for (uint32_t i = 1; i <= count; i++) {
        word item = read_scalar(L, state, NULL, reader);
        if (item == WORD_NIL) return false;
        heap_set_item(&values, table, i, item);
    }
    return true;
}

static ALWAYS_INLINE bool push_map(lua_State *L, codec_state *state, wire_reader *reader, uint32_t count)
{
    heap values = {.L = L, .tuned = true};
    word table = heap_new_table(&values, state->no_nodes, 0, count);
    heap_push(&values, table);
    heap_push(&values, WORD_NIL); /* where each key stays alive */
    for (uint32_t i = 0; i < count; i++) {
        word key = read_scalar(L, state, &state->keys, reader);
        if (key == WORD_NIL) return false;
        *vm_top_slot(L) = key;
        word value = read_scalar(L, state, NULL, reader);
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
    word value = scalar_of(L, state, NULL, kind, &root);
    *vm_push_slots(L, 1) = value;
    return value != WORD_NIL;
}

static ALWAYS_INLINE bool push_graph(lua_State *L, codec_state *state, const uint8_t *graph, size_t size)
{
    ptrdiff_t top = vm_top_slot(L) + 1 - vm_stack_slot(L, 1);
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

static bool are_scalars(wire_reader reader, uint32_t count)
{
    for (wire_token item; count > 0; count--)
        if (!is_scalar(wire_read(&reader, &item), &item)) return false;
    return reader.spare == 0;
}

/* A finalizer may release the message. So this decides before the collector can run, and then reads a copy. */
bool flat_decode_message(lua_State *L, codec_state *state, const holdall_message *message)
{
    const message_parts *parts = message_contents(message);
    size_t size = parts->graph_size;
    if (!state->tuned || size == 0 || size > MOST_BYTES || parts->tensor_count > 0) return false;
    wire_reader reader = wire_reader_start(parts->graph, size, 1);
    wire_token root = {0};
    wire_kind kind = wire_read(&reader, &root);
    bool is_table = kind == WIRE_ARRAY || kind == WIRE_MAP;
    if (is_table ? root.count > MOST_SLOTS || !are_scalars(reader, kind == WIRE_MAP ? 2 * root.count : root.count)
                 : !is_scalar(kind, &root) || reader.spare > 0)
        return false;
    if (!is_table && kind != WIRE_STRING) {
        *vm_push_slots(L, 1) = scalar_of(L, state, NULL, kind, &root);
        return true;
    }
    uint8_t graph[MOST_BYTES];
    return push_graph(L, state, memcpy(graph, parts->graph, size), size);
}
