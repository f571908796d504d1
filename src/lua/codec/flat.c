#include "lua/codec/flat.h"

#include "core/message/envelope.h"
#include "core/message/wire_reader.h"
#include "lua/codec/scalar_writer.h"

enum {
    MOST_SLOTS = 32,
    MOST_BYTES = ENVELOPE_HEADER_SIZE + WIRE_MAX_HEADER + 2 * MOST_SLOTS * SCALAR_ROOM
};

static const heap tuned = {.tuned = true};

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
    const vm_node *end = view.nodes + view.node_count;
    size_t pairs = 0;
    for (const vm_node *node = view.nodes; node < end; node++)
        pairs += node->value != WORD_NIL;
    if (pairs == 0) return write_list(cursor, view.items, view.item_count);
    if (view.item_count > 0) return false;
    pack_map(cursor, pairs);
    for (const vm_node *node = view.nodes; node < end; node++) {
        if (node->value == WORD_NIL) continue;
        if (!scalar_write(&tuned, cursor, node->key) || !scalar_write(&tuned, cursor, node->value)) return false;
    }
    return true;
}

bool flat_push_string(lua_State *L, const codec_state *state, int index)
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

holdall_message *flat_share_list(lua_State *L, const codec_state *state, int first, int count, uint64_t max_bytes)
{
    uint8_t bytes[MOST_BYTES], *cursor = bytes;
    if (!state->tuned || count > MOST_SLOTS || !write_list(&cursor, vm_thread_of(L)->base + first - 1, (size_t)count))
        return NULL;
    message_parts parts = {.graph = bytes, .graph_size = (size_t)(cursor - bytes)};
    holdall_message *message;
    bool fits = ENVELOPE_HEADER_SIZE + parts.graph_size <= max_bytes;
    return fits && message_new(&parts, &message, NULL) == HOLDALL_OK ? message : NULL;
}

static ALWAYS_INLINE bool push_scalar(lua_State *L, key_cache *keys, wire_kind kind, const wire_token *token)
{
    word value;
    switch (kind) {
    case WIRE_FALSE: value = WORD_FALSE; break;
    case WIRE_TRUE: value = WORD_TRUE; break;
    case WIRE_INTEGER:
        if (!WIRE_IS_GRAPH_INTEGER(token->integer)) return false;
        value = word_from_integer(token->integer);
        break;
    case WIRE_DOUBLE:
        value = word_from_double(token->number);
        if (value == WORD_NAN) return false; /* which no key may be */
        break;
    case WIRE_STRING:
        if (!keys || token->count > KEY_CACHE_LONGEST) {
            lua_pushlstring(L, (const char *)token->bytes, token->count);
            return true;
        }
        value = key_cache_get(keys, L, token->bytes, token->count);
        break;
    default: return false;
    }
    *vm_push_slots(L, 1) = value;
    return true;
}

static ALWAYS_INLINE bool push_next(lua_State *L, key_cache *keys, wire_reader *reader)
{
    wire_token token;
    wire_kind kind = wire_read(reader, &token);
    return push_scalar(L, keys, kind, &token);
}

static ALWAYS_INLINE bool push_root(lua_State *L, key_cache *keys, wire_reader *reader)
{
    wire_token root;
    wire_kind kind = wire_read(reader, &root);
    if (kind != WIRE_MAP && kind != WIRE_ARRAY) return push_scalar(L, NULL, kind, &root);
    if (root.count > MOST_SLOTS) return false;
    int count = (int)root.count;
    lua_createtable(L, kind == WIRE_ARRAY ? count : 0, kind == WIRE_MAP ? count : 0);
    heap values = {.L = L, .tuned = true};
    word table = vm_thread_of(L)->top[-1];
    for (int i = 1; i <= count; i++) {
        if ((kind == WIRE_MAP && !push_next(L, keys, reader)) || !push_next(L, NULL, reader)) return false;
        word value = vm_pop(L);
        if (kind == WIRE_MAP)
            heap_add(&values, table, vm_pop(L), value);
        else
            heap_set_item(&values, table, (uint32_t)i, value);
    }
    return true;
}

static ALWAYS_INLINE bool push_graph(lua_State *L, codec_state *state, const uint8_t *graph, size_t size)
{
    const vm_thread *thread = vm_thread_of(L);
    ptrdiff_t top = thread->top - thread->base;
    wire_reader reader = wire_reader_start(graph, size, 1);
    if (push_root(L, &state->keys, &reader) && reader.spare == 0) return true;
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

bool flat_push_value(lua_State *L, codec_state *state, const uint8_t *bytes, size_t size)
{
    envelope sections;
    if (!state->tuned || size > MOST_BYTES || !may_be_flat(bytes, size) ||
        envelope_open(bytes, size, &sections, NULL) != HOLDALL_OK || sections.tensors_size > 0)
        return false;
    return push_graph(L, state, sections.graph, sections.graph_size);
}

bool flat_push_message(lua_State *L, codec_state *state, const holdall_message *message)
{
    const message_parts *parts = message_contents(message);
    return state->tuned && parts->graph_size > 0 && parts->graph_size <= MOST_BYTES && parts->tensor_count == 0 &&
           push_graph(L, state, parts->graph, parts->graph_size);
}
