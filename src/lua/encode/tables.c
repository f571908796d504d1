#include "lua/encode/encoder.h"

#include "lua/encode/scalars.h"
#include "lua/raise.h"

enum {
    NARROW_SHAPE = 128
};

/* A table's hash part as it lies on the work stack, where the last pair is written first. */
typedef struct pair {
    word value;
    word key;
} pair;

typedef struct pair_list {
    pair *pairs;
    size_t count;
    uint32_t value_kinds; /* a bit for each word_kind among the values */
} pair_list;

void walk_out_of_memory(walk *w)
{
    raise_no_memory(w->heap.L);
}

void walk_grow_output(walk *w, size_t size)
{
    if (w->output.size + size > WIRE_MAX_GRAPH_SIZE)
        raise_status(w->heap.L, HOLDALL_TOO_LARGE, "the value has 4 GiB or more outside tensors; move bulk into those");
    if (!buffer_grow(&w->output, size, WIRE_MAX_GRAPH_SIZE)) walk_out_of_memory(w);
}

/* Scalars and strings */

/* Writes values up to the first that is no scalar, and returns how many. */
static size_t write_scalars(walk *w, const word *values, size_t count)
{
    const heap reach = w->heap; /* a copy, which the bytes that are written cannot alias */
    size_t done = 0;
    for (bool is_scalar = true; is_scalar && done < count;) {
        uint8_t *cursor = walk_reserve(w, SCALAR_ROOM);
        size_t fit = (w->output.capacity - w->output.size) / SCALAR_ROOM, end = count - done < fit ? count : done + fit;
        while (done < end && (is_scalar = scalar_write(&reach, &cursor, values[done])))
            done++;
        walk_commit(w, cursor);
    }
    return done;
}

static void write_long_string(walk *w, word value)
{
    walk_add_object(w, value);
    heap_string string = heap_string_of(&w->heap, value);
    uint8_t *cursor = walk_reserve(w, WIRE_MAX_HEADER + string.length);
    pack_str(&cursor, string.length);
    pack_str_body(&cursor, string.bytes, string.length);
    walk_commit(w, cursor);
}

void walk_write_label(walk *w, const char *bytes, size_t size)
{
    uint8_t *cursor = walk_reserve(w, WIRE_MAX_HEADER + size);
    pack_bin(&cursor, size);
    pack_bin_body(&cursor, bytes, size);
    walk_commit(w, cursor);
}

/* Shapes */

typedef struct shape {
    size_t first_key;
    size_t key_count;
} shape;

/* The same for any order. Returns false if a key is no string. */
static bool hash_keys(const pair_list *list, uint64_t *hash)
{
    *hash = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!word_is(list->pairs[i].key, KIND_STRING)) return false;
        uint64_t mixed = list->pairs[i].key * UINT64_C(0x9e3779b97f4a7c15);
        *hash += mixed ^ mixed >> 29;
    }
    return true;
}

static bool has_keys_in_order(const pair_list *list, const word *keys)
{
    word difference = 0;
    for (size_t i = 0; i < list->count; i++)
        difference |= list->pairs[i].key ^ keys[i];
    return difference == 0;
}

/* Tables with the same keys may keep them in another order. Returns false if these are not the same after all. */
static bool reorder(walk *w, word table, const pair_list *list, const word *keys)
{
    for (size_t i = 0; i < list->count; i++)
        if (heap_get(&w->heap, table, keys[i]) == WORD_NIL) return false;
    for (size_t i = 0; i < list->count; i++)
        list->pairs[i] = (pair){heap_get(&w->heap, table, keys[i]), keys[i]};
    return true;
}

static void schedule_values(walk *w, const pair_list *list)
{
    word *values = (word *)list->pairs;
    for (size_t i = 0; i < list->count; i++)
        values[i] = values[2 * i];
    w->work.size += list->count * sizeof(word);
}

static void write_new_shape(walk *w, const pair_list *list)
{
    size_t count = list->count;
    *(shape *)walk_extend(w, &w->shapes, sizeof(shape)) = (shape){BUFFER_COUNT(word, &w->shape_keys), count};
    word *keys = walk_extend(w, &w->shape_keys, count * sizeof(word));
    for (size_t i = 0; i < count; i++)
        keys[i] = list->pairs[i].key;
    schedule_values(w, list);
    memcpy((word *)list->pairs + count, keys, count * sizeof(word));
    w->work.size += count * sizeof(word);
    w->progress.has_wide_shape |= count > NARROW_SHAPE;
    walk_write_form(w, WIRE_SHAPE, (uint32_t)count, 2 * count);
}

/* The fields before a record's first table are written at once, without a turn on the work stack. */
static void put_tables_last(const pair_list *list)
{
    pair *next = list->pairs;
    for (pair *each = list->pairs; each < list->pairs + list->count; each++) {
        if (!word_is(each->value, KIND_TABLE)) continue;
        pair other = *next;
        *next++ = *each;
        *each = other;
    }
}

/* Returns false, and writes nothing, if the keys make no shape. */
static bool write_record(walk *w, word table, const pair_list *list)
{
    uint64_t hash;
    if (list->count > WIRE_MAX_SHAPE_KEYS || !hash_keys(list, &hash)) return false;
    if (list->value_kinds & 1U << KIND_TABLE) put_tables_last(list);
    if (!identity_map_reserve(&w->shape_numbers)) walk_out_of_memory(w);
    identity_entry *entry = identity_map_find(&w->shape_numbers, hash);
    if (identity_map_holds(&w->shape_numbers, entry)) {
        const shape *known = BUFFER_ITEMS(shape, &w->shapes) + entry->number;
        const word *keys = BUFFER_ITEMS(word, &w->shape_keys) + known->first_key;
        if (known->key_count == list->count && (has_keys_in_order(list, keys) || reorder(w, table, list, keys))) {
            walk_learn_layout(w, table, entry->number, keys, list->count);
            schedule_values(w, list);
            walk_write_form(w, WIRE_RECORD, entry->number, list->count);
            return true;
        }
    } else {
        identity_map_fill(&w->shape_numbers, entry, hash, (uint32_t)BUFFER_COUNT(shape, &w->shapes));
    }
    write_new_shape(w, list);
    return true;
}

/* Tables */

/* Copies the pairs to just above the work stack. It does not branch on a node, as empty ones lie at random. */
static pair_list gather_pairs(walk *w, const heap_table *view)
{
    pair *pairs = (pair *)walk_reserve_work(w, 2 * view->node_count + 2), *next = pairs;
    for (size_t i = view->node_count; i-- > 0;) {
        *next = (pair){view->nodes[i].value, view->nodes[i].key};
        next += view->nodes[i].value != WORD_NIL;
    }
    if (UNLIKELY(view->item_zero != WORD_NIL)) *next++ = (pair){view->item_zero, word_from_double(0)};
    pair_list list = {.pairs = pairs, .count = (size_t)(next - pairs)};
    for (const pair *each = pairs; each < next; each++)
        list.value_kinds |= 1U << word_kind_of(each->value);
    return list;
}

static void write_items(walk *w, const heap_table *view)
{
    size_t left = view->item_count - write_scalars(w, view->items, view->item_count);
    word *top = walk_reserve_work(w, left);
    for (size_t i = 0; i < left; i++)
        top[i] = view->items[view->item_count - 1 - i];
    w->work.size += left * sizeof(word);
}

/* A decoder may allocate 128 times its input. In a wide record, whose hash part may be half empty, an empty table
 * written in one byte would come to more than that. */
static COLD void write_padded_empty_table(walk *w)
{
    walk_write_form(w, WIRE_TABLE, 0, 0);
}

static void write_contents(walk *w, word table, const heap_table *view, const pair_list *list)
{
    size_t items = view->item_count, pairs = list->count;
    /* A shape costs a few bytes, which are wasted where no other table can follow. */
    bool is_alone = w->objects.size == sizeof(word) && !(list->value_kinds & (1U << KIND_TABLE | 1U << KIND_FUNCTION));
    if (items == 0 && pairs > 0 && !is_alone && write_record(w, table, list)) return;
    if (UNLIKELY(w->progress.has_wide_shape) && items == 0 && pairs == 0) {
        write_padded_empty_table(w);
        return;
    }
    uint8_t *cursor = walk_reserve(w, WIRE_MAX_HEADER);
    if (pairs == 0)
        pack_array(&cursor, items);
    else if (items == 0)
        pack_map(&cursor, pairs);
    else
        wire_write_form(&cursor, WIRE_TABLE, (uint32_t)items, items + 2 * pairs);
    walk_commit(w, cursor);
    w->work.size += pairs * sizeof(pair);
    write_items(w, view);
}

/* Only a table that holds a function, has a metatable or is one can be a module, a class or a sentinel. */
static void write_table(walk *w, word table, walk_place place)
{
    heap_table view;
    bool may_be_named = true;
    for (;;) {
        heap_view(&w->heap, table, &view);
        bool is_suspect =
            view.metatable != WORD_NIL || place == PLACE_METATABLE || codec_state_may_have_registered(w->state, table);
        if (!is_suspect || !may_be_named) {
            if (view.metatable != WORD_NIL) {
                walk_write_form(w, WIRE_METATABLE, 0, 2);
                walk_schedule_at(w, view.metatable, PLACE_METATABLE);
            }
            pair_list list = gather_pairs(w, &view);
            if (!(list.value_kinds & 1U << KIND_FUNCTION) || !may_be_named) {
                walk_add_object(w, table);
                write_contents(w, table, &view, &list);
                return;
            }
        }
        if (walk_write_named_table(w, table, view.metatable, place)) return;
        may_be_named = false; /* but Lua code may have run, so look at it again */
    }
}

/* The loop */

static word next_work(walk *w)
{
    w->work.size -= sizeof(word);
    return BUFFER_ITEMS(word, &w->work)[BUFFER_COUNT(word, &w->work)];
}

static void write_object(walk *w, word object, walk_place place)
{
    if (UNLIKELY(w->options->replace) && !word_is(object, KIND_STRING)) {
        object = walk_replace(w, object, place);
        if (!word_is_object(object) || word_is(object, KIND_STRING)) {
            walk_schedule(w, object);
            return;
        }
    }
    uint32_t number;
    if (walk_find_object(w, object, &number)) {
        if (object == w->progress.plain_metatable) w->progress.written_metatable = object;
        walk_write_reference(w, number);
    } else if (LIKELY(word_is(object, KIND_TABLE))) {
        write_table(w, object, place);
    } else if (word_is(object, KIND_STRING)) {
        write_long_string(w, object);
    } else {
        walk_write_special(w, object, place);
    }
}

static void follow_note(walk *w, word note)
{
    uint32_t argument = (uint32_t)(note >> 8);
    switch ((walk_note)(note & 0xff)) {
    case NOTE_PLACE: write_object(w, next_work(w), (walk_place)argument); break;
    case NOTE_UPVALUE: walk_write_upvalue(w, next_work(w), (int)argument); break;
    case NOTE_MARK: walk_write_mark(w, (wire_tag)argument, 0); break;
    case NOTE_HOOKED_END:
        w->progress.open_hooked--;
        w->progress.open_acyclic -= argument;
        break;
    }
}

void walk_run(walk *w)
{
    for (walk_sprint(w); w->work.size > 0; walk_sprint(w)) {
        word value = next_work(w);
        if (word_is(value, KIND_NOTE))
            follow_note(w, value);
        else if (!walk_write_scalar(w, value))
            write_object(w, value, PLACE_ITEM);
    }
}
