/* The part of the encoder that finds the shape for a table's keys, or defines one. */
#include "lua/encode/encoder.h"

enum {
    NARROW_SHAPE = 128
};

/* The same for any order, and even, as those of templates are odd. Returns false if a key is no string. */
static bool hash_keys(const pair_list *list, uint64_t *hash)
{
    *hash = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!word_is(list->pairs[i].key, KIND_STRING)) return false;
        uint64_t mixed = list->pairs[i].key * UINT64_C(0x9e3779b97f4a7c15);
        *hash += (mixed ^ mixed >> 29) << 1;
    }
    return true;
}

/* Tables with the same keys may keep them in another order. Returns false if these are not the same after all. */
static bool put_in_order(encoder *e, word table, const pair_list *list, const word *keys)
{
    word difference = 0;
    for (size_t i = 0; i < list->count; i++)
        difference |= list->pairs[i].key ^ keys[i];
    for (size_t i = 0; difference && i < list->count; i++)
        if (heap_get(&e->heap, table, keys[i]) == WORD_NIL) return false;
    for (size_t i = 0; difference && i < list->count; i++)
        list->pairs[i] = (word_pair){heap_get(&e->heap, table, keys[i]), keys[i]};
    return true;
}

/* The fields before a record's first table are written at once, without a turn on the work stack. */
static void put_tables_last(const pair_list *list)
{
    word_pair *next = list->pairs;
    for (word_pair *each = list->pairs; each < list->pairs + list->count; each++) {
        if (!word_is(each->value, KIND_TABLE)) continue;
        word_pair other = *next;
        *next++ = *each;
        *each = other;
    }
}

static void drop_keys(const pair_list *list)
{
    word *values = (word *)list->pairs;
    for (size_t i = 0; i < list->count; i++)
        values[i] = values[2 * i];
}

/* From here on, a table gets a shape only if its first key is a recent one. */
static void recall_keys(encoder *e)
{
    const word *keys = BUFFER_ITEMS(word, &e->shape_keys);
    size_t count = BUFFER_COUNT(word, &e->shape_keys);
    memset(e->recent_keys, 0, sizeof e->recent_keys);
    for (size_t i = count > KNOWN_KEYS ? count - KNOWN_KEYS : 0; i < count; i++)
        *encoder_recent_key(e, keys[i]) = (uint32_t)keys[i];
}

static uint32_t define_shape(encoder *e, const pair_list *list)
{
    size_t count = list->count;
    shape defined = {(uint32_t)BUFFER_COUNT(word, &e->shape_keys), (uint32_t)count};
    *(shape *)encoder_extend(e, &e->shapes, sizeof defined) = defined;
    word *keys = encoder_extend(e, &e->shape_keys, count * sizeof(word));
    word *words = (word *)list->pairs;
    for (size_t i = 0; i < count; i++) {
        keys[i] = words[2 * i + 1];
        words[i] = words[2 * i];
    }
    for (size_t i = 0; i < count; i++) {
        words[count + i] = keys[i];
        KEEP_AS_LOOP;
    }
    e->progress.has_wide_shape |= count > NARROW_SHAPE;
    if (++e->progress.unused_shapes == MOST_UNUSED_SHAPES) recall_keys(e);
    return (uint32_t)BUFFER_COUNT(shape, &e->shapes) - 1;
}

opened_record encoder_open_record(encoder *e, uint8_t **cursor, word table, const pair_list *list, size_t items)
{
    uint64_t hash;
    uint32_t count = (uint32_t)list->count;
    if (list->count > WIRE_MAX_SHAPE_KEYS || !hash_keys(list, &hash)) return (opened_record){0};
    if (!identity_map_reserve(&e->shape_numbers)) encoder_out_of_memory(e);
    identity_entry *entry = identity_map_find(&e->shape_numbers, hash);
    bool is_listed = identity_map_holds(&e->shape_numbers, entry);
    if (list->value_kinds & 1U << KIND_TABLE) put_tables_last(list);
    const shape *known = is_listed ? BUFFER_ITEMS(shape, &e->shapes) + entry->number : NULL;
    if (!known || known->key_count != list->count ||
        !put_in_order(e, table, list, BUFFER_ITEMS(word, &e->shape_keys) + known->first_key)) {
        uint32_t number = define_shape(e, list);
        if (!is_listed) identity_map_fill(&e->shape_numbers, entry, hash, number);
        wire_write_form(cursor, WIRE_SHAPE, count, 2 * list->count + items);
        return (opened_record){2 * count, number};
    }
    e->progress.unused_shapes = 0;
    drop_keys(list);
    wire_write_form(cursor, WIRE_RECORD, entry->number, count + items);
    return (opened_record){count, entry->number};
}
