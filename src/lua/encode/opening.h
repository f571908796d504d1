/* Opens a table: writes its header, and leaves what it holds on the work stack. Both of the walk's loops do that. */
#pragma once

#include "lua/encode/encoder.h"

enum {
    BARE_CLASS_KEYS = 16
};

/* The ends of the output and of the work stack, while they are kept in registers. */
typedef struct cursors {
    uint8_t *cursor;
    word *top;
} cursors;

/* Of a table without functions, only `__index` counts. */
static ALWAYS_INLINE bool is_class_key(const heap *reach, word key, bool has_function)
{
    heap_string name = word_is(key, KIND_STRING) ? heap_string_of(reach, key) : (heap_string){0};
    return name.length > 2 && memcmp(name.bytes, "__", 2) == 0 && (has_function || strcmp(name.bytes, "__index") == 0);
}

/* Whether a table may be a class by its keys. One without functions has few. */
static ALWAYS_INLINE bool has_metamethod(const heap *reach, const pair_list *list)
{
    bool has_function = list->value_kinds & 1U << KIND_FUNCTION;
    if (!has_function && (list->count > BARE_CLASS_KEYS || !(list->value_kinds & 1U << KIND_TABLE))) return false;
    for (const word_pair *each = list->pairs; each < list->pairs + list->count; each++)
        if (is_class_key(reach, each->key, has_function)) return true;
    return false;
}

/* Copies the pairs to `top`. It does not branch on a node, as empty ones lie at random. */
static ALWAYS_INLINE pair_list gather_pairs(word *top, const heap_table *view)
{
    word_pair *pairs = (word_pair *)top, *next = pairs;
    for (size_t i = view->node_count; i-- > 0;) {
        word_pair pair = *heap_pair_in(view, i);
        *next = pair;
        next += pair.value != WORD_NIL;
    }
    if (UNLIKELY(view->item_zero != WORD_NIL)) *next++ = (word_pair){view->item_zero, word_from_double(0)};
    pair_list list = {.pairs = pairs, .count = (size_t)(next - pairs)};
    for (const word_pair *each = pairs; each < next; each++)
        list.value_kinds |= 1U << word_kind_of(each->value);
    return list;
}

/* Where keys are data, such as users' names, shapes would be defined and never used. So after many such, a table gets
 * one only if its first key has been met lately. */
static ALWAYS_INLINE bool has_new_key(encoder *e, const pair_list *list)
{
    if (e->progress.unused_shapes < MOST_UNUSED_SHAPES) return false;
    uint32_t key = (uint32_t)list->pairs[0].key, *recent = encoder_recent_key(e, key), before = *recent;
    *recent = key;
    return before != key;
}

/* All but the first `done`. */
static ALWAYS_INLINE word *push_items(word *top, const heap_table *view, size_t done)
{
    const word *items = view->items;
    for (size_t count = view->item_count; count > done;)
        *top++ = items[--count];
    return top;
}

/* Needs room for the header, and for a small table's items above the list. A record's items are on the work stack
 * afterwards, below its fields. Any other table has no words, and the caller writes its items, which come first. */
static ALWAYS_INLINE opened_record open_table(encoder *e, cursors *at, word table, const heap_table *view,
                                              const pair_list *list, bool is_root)
{
    size_t items = view->item_count, pairs = list->count;
    /* A shape costs a few bytes, which are wasted where no other table can follow. */
    bool may_recur = !is_root || items > 0 || list->value_kinds & (1U << KIND_TABLE | 1U << KIND_FUNCTION);
    if (pairs > 0 && items <= SMALL_TABLE && may_recur && !has_new_key(e, list)) {
        uint8_t *cursor = at->cursor;
        opened_record record =
            encoder_open_record(e, &cursor, table, &(pair_list){list->pairs, pairs, list->value_kinds}, items);
        if (record.words > 0) {
            if (items > 0) memmove(at->top + items, at->top, record.words * sizeof(word));
            *at = (cursors){cursor, push_items(at->top, view, 0) + record.words};
            return record;
        }
    }
    at->top += 2 * pairs;
    /* A decoder may allocate 128 times its input. In a wide record, whose hash part may be half empty, an empty table
     * written in one byte would come to more than that. */
    if (pairs == 0 && (items > 0 || !e->progress.has_wide_shape))
        pack_array(&at->cursor, items);
    else if (items == 0 && pairs > 0)
        pack_map(&at->cursor, pairs);
    else
        wire_write_form(&at->cursor, WIRE_TABLE, (uint32_t)items, items + 2 * pairs);
    return (opened_record){0};
}
