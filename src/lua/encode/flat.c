/* Writes a small value without setting up an encoder, which would take longer than the writing. It writes the very
 * bytes that the encoder would. Whatever needs a reference, a second use of a shape or Lua code is not small. */
#include "lua/encode/encode.h"

#include "core/message/envelope.h"
#include "lua/encode/names.h"
#include "lua/encode/scalars.h"

enum {
    MOST_TABLES = 6, /* metatables included */
    MOST_SLOTS = 32,
    MOST_SHORT_MAP = 15, /* pairs, under a header of one byte */
    LONG_MAP_HEADER = 3,
    MOST_TABLE_BYTES = 2 * WIRE_MAX_HEADER + 2 * MOST_SLOTS * SCALAR_ROOM,
    MOST_BYTES = ENVELOPE_HEADER_SIZE + MOST_TABLES * MOST_TABLE_BYTES
};

typedef struct small_walk {
    heap values;
    codec_state *state;
    bool names_are_current;
    size_t table_count, shape_count;
    word tables[MOST_TABLES], key_sums[MOST_TABLES];
} small_walk;

static const heap tuned = {.tuned = true};

/* The `write` functions that take a cursor by value return its new place, or null if the value is not small. */
static uint8_t *write_table(small_walk *walk, uint8_t *cursor, word table);

/* Adds a word to a list that has room, unless it is there. */
static ALWAYS_INLINE bool is_new(word *list, size_t *count, word added)
{
    for (size_t i = 0; i < *count; i++)
        if (list[i] == added) return false;
    list[(*count)++] = added;
    return true;
}

static ALWAYS_INLINE bool take_table(small_walk *walk, word table)
{
    return walk->table_count < MOST_TABLES && is_new(walk->tables, &walk->table_count, table);
}

static ALWAYS_INLINE bool write_value(small_walk *walk, uint8_t **cursor, word value)
{
    return scalar_write(&tuned, cursor, value) ||
           (word_is(value, KIND_TABLE) && (*cursor = write_table(walk, *cursor, value)));
}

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

/* For a root that holds scalars alone. */
static ALWAYS_INLINE uint8_t *write_map(uint8_t *cursor, const heap_table *view)
{
    uint8_t *header = cursor++; /* which is written last, when the pairs have been counted */
    size_t pairs = 0;
    for (size_t i = 0; i < view->node_count; i++) {
        const word_pair *pair = heap_pair_in(view, i);
        if (pair->value == WORD_NIL) continue;
        if (word_is(pair->value, KIND_TABLE) || !write_key(&cursor, pair->key) ||
            !scalar_write_present(&tuned, &cursor, pair->value))
            return NULL;
        pairs++;
    }
    if (UNLIKELY(pairs > MOST_SHORT_MAP)) {
        memmove(header + LONG_MAP_HEADER, header + 1, (size_t)(cursor - header - 1));
        cursor += LONG_MAP_HEADER - 1;
    }
    pack_map(&header, pairs);
    return pairs > 0 ? cursor : NULL;
}

static ALWAYS_INLINE uint8_t *write_shape(small_walk *walk, uint8_t *cursor, const heap_table *view)
{
    word_pair room[MOST_SLOTS], *end = room + MOST_SLOTS, *pairs = end, *tables = end;
    for (size_t i = view->node_count; i-- > 0;) {
        word_pair pair = *heap_pair_in(view, i);
        if (pair.value == WORD_NIL) continue;
        *--pairs = pair;
        if (!word_is(pair.value, KIND_TABLE)) continue;
        *pairs = *--tables; /* the order that put_tables_last gives */
        *tables = pair;
    }
    wire_write_form(&cursor, WIRE_SHAPE, (uint32_t)(end - pairs), 2 * (size_t)(end - pairs));
    word key_sum = 0;
    for (const word_pair *each = pairs; each < end; each++) {
        if (!word_is(each->key, KIND_STRING) || heap_string_of(&tuned, each->key).bytes[0] == '_' ||
            !write_key(&cursor, each->key))
            return NULL; /* such a key may be a metamethod's, and the table a class */
        key_sum += each->key;
    }
    if (end == pairs || !is_new(walk->key_sums, &walk->shape_count, key_sum)) return NULL;
    for (const word_pair *each = pairs; each < end; each++)
        if (!write_value(walk, &cursor, each->value)) return NULL;
    return cursor;
}

static ALWAYS_INLINE uint8_t *write_contents(small_walk *walk, uint8_t *cursor, const heap_table *view)
{
    if (view->node_count > 1) {
        if (view->item_count > 0) return NULL;
        uint8_t *after_map = walk->table_count == 1 ? write_map(cursor, view) : NULL;
        return after_map ? after_map : write_shape(walk, cursor, view);
    }
    wire_write_array(&cursor, view->item_count);
    for (size_t i = 0; i < view->item_count; i++)
        if (!write_value(walk, &cursor, view->items[i])) return NULL;
    return cursor;
}

/* An instance or an empty table may be something that a module exports. */
static OUT_OF_LINE bool is_nameless(small_walk *walk, word table, bool is_empty)
{
    if (!walk->names_are_current) walk->names_are_current = names_are_current(walk->state, &walk->values);
    if (is_empty && walk->names_are_current && names_lost_a_module(walk->state, &walk->values)) return false;
    return walk->names_are_current && names_is_plain_instance(walk->state, &walk->values, table);
}

static OUT_OF_LINE uint8_t *write_class(small_walk *walk, uint8_t *cursor, word metatable)
{
    word name = names_registered_name(walk->state, &walk->values, metatable);
    if (name == WORD_NIL || !names_is_plain_class(walk->state, &walk->values, metatable, true)) return NULL;
    heap_string label = heap_string_of(&tuned, name);
    if (label.length > MOST_TABLE_BYTES / 2 || !take_table(walk, metatable)) return NULL;
    wire_write_form(&cursor, WIRE_REGISTERED, 0, 1);
    pack_bin(&cursor, label.length);
    pack_bin_body(&cursor, label.bytes, label.length);
    return cursor;
}

static uint8_t *write_table(small_walk *walk, uint8_t *cursor, word table)
{
    heap_table view = heap_view_tuned(table);
    if (view.item_zero != WORD_NIL || view.item_count > MOST_SLOTS || view.node_count > MOST_SLOTS ||
        codec_state_may_have_name(walk->state, table) || !take_table(walk, table))
        return NULL;
    bool is_instance = view.metatable != WORD_NIL, is_empty = view.node_count == 1 && view.item_count == 0;
    if (is_instance && !codec_state_may_have_name(walk->state, view.metatable)) return NULL;
    if ((is_instance || is_empty) && !is_nameless(walk, table, is_empty)) return NULL;
    if (is_instance) wire_write_form(&cursor, WIRE_METATABLE, 0, 2);
    cursor = write_contents(walk, cursor, &view);
    return is_instance && cursor ? write_class(walk, cursor, view.metatable) : cursor;
}

static ALWAYS_INLINE bool write_root(lua_State *L, codec_state *state, int index, uint8_t **cursor)
{
    if (!state->tuned) return false;
    small_walk walk; /* the rest of it needs no zeroing */
    heap_open(&walk.values, L, true, true);
    walk.state = state;
    walk.names_are_current = false;
    walk.table_count = walk.shape_count = 0;
    return write_value(&walk, cursor, *vm_stack_slot(L, index));
}

holdall_message *flat_encode_to_message(lua_State *L, codec_state *state, int index)
{
    uint8_t bytes[MOST_BYTES], *cursor = bytes;
    if (!write_root(L, state, index, &cursor)) return NULL;
    message_parts parts = {.graph = bytes, .graph_size = (size_t)(cursor - bytes)};
    holdall_message *message;
    return message_new(&parts, &message, NULL) == HOLDALL_OK ? message : NULL;
}

bool flat_encode_to_string(lua_State *L, codec_state *state, int index)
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
    if (!state->tuned || count > MOST_SLOTS) return NULL;
    wire_write_array(&cursor, (size_t)count);
    for (int i = 0; i < count; i++)
        if (!scalar_write(&tuned, &cursor, *vm_stack_slot(L, first + i))) return NULL;
    message_parts parts = {.graph = bytes, .graph_size = (size_t)(cursor - bytes)};
    holdall_message *message;
    bool fits = ENVELOPE_HEADER_SIZE + parts.graph_size <= max_bytes;
    return fits && message_new(&parts, &message, NULL) == HOLDALL_OK ? message : NULL;
}
