/* Writes a flat value without setting up an encoder. */
#include "lua/encode/encode.h"

#include "core/message/envelope.h"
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
    uint64_t bytes;
    size_t length;
    if (!vm_load_tiny_string(key, &bytes, &length)) return scalar_write_present(&tuned, cursor, key);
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
    if (view.node_count == 1) return view.item_count > 0 && write_list(cursor, view.items, view.item_count);
    uint8_t *header = (*cursor)++; /* which is written last, when the pairs have been counted */
    size_t pairs = 0;
    for (size_t i = 0; i < view.node_count; i++) {
        const word_pair *pair = heap_pair_in(&view, i);
        if (pair->value == WORD_NIL) continue;
        if (!write_key(cursor, pair->key) || !scalar_write_present(&tuned, cursor, pair->value)) return false;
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

static ALWAYS_INLINE bool write_root(lua_State *L, const codec_state *state, int index, uint8_t **cursor)
{
    if (!state->tuned) return false;
    word value = *vm_stack_slot(L, index);
    if (codec_state_may_have_name(state, value)) return false;
    return word_is(value, KIND_TABLE) ? write_table(cursor, value) : scalar_write(&tuned, cursor, value);
}

holdall_message *flat_encode_to_message(lua_State *L, const codec_state *state, int index)
{
    uint8_t bytes[MOST_BYTES], *cursor = bytes;
    if (!write_root(L, state, index, &cursor)) return NULL;
    message_parts parts = {.graph = bytes, .graph_size = (size_t)(cursor - bytes)};
    holdall_message *message;
    return message_new(&parts, &message, NULL) == HOLDALL_OK ? message : NULL;
}

bool flat_encode_to_string(lua_State *L, const codec_state *state, int index)
{
    uint8_t bytes[MOST_BYTES], *cursor = bytes + ENVELOPE_HEADER_SIZE;
    if (!write_root(L, state, index, &cursor)) return false;
    envelope_seal_plain(bytes, (size_t)(cursor - bytes));
    lua_pushlstring(L, (const char *)bytes, (size_t)(cursor - bytes));
    return true;
}

holdall_message *flat_encode_list_to_message(lua_State *L, const codec_state *state, int first, int count,
                                             uint64_t max_bytes)
{
    uint8_t bytes[MOST_BYTES], *cursor = bytes;
    if (!state->tuned || count > MOST_SLOTS || !write_list(&cursor, vm_stack_slot(L, first), (size_t)count))
        return NULL;
    message_parts parts = {.graph = bytes, .graph_size = (size_t)(cursor - bytes)};
    holdall_message *message;
    bool fits = ENVELOPE_HEADER_SIZE + parts.graph_size <= max_bytes;
    return fits && message_new(&parts, &message, NULL) == HOLDALL_OK ? message : NULL;
}
