#include "lua/encode/encoder.h"

#include "lua/encode/scalars.h"
#include "lua/raise.h"

enum {
    NARROW_SHAPE = 128,
    BARE_CLASS_KEYS = 16
};

/* A table's hash part as it lies on the work stack, where the last pair is written first. */
typedef struct pair_list {
    word_pair *pairs;
    size_t count;
    uint32_t value_kinds; /* a bit for each word_kind among the values */
} pair_list;

void encoder_out_of_memory(encoder *e)
{
    raise_no_memory(e->heap.L);
}

void encoder_grow_output(encoder *e, size_t size)
{
    if (e->output.size + size > WIRE_MAX_GRAPH_SIZE)
        raise_status(e->heap.L, HOLDALL_TOO_LARGE, "the value has 4 GiB or more outside tensors; move bulk into those");
    if (!buffer_grow(&e->output, size, WIRE_MAX_GRAPH_SIZE)) encoder_out_of_memory(e);
}

/* Scalars and strings */

/* Writes values up to the first that is no scalar, and returns how many. */
static size_t write_scalars(encoder *e, const word *values, size_t count)
{
    const heap reach = e->heap; /* a copy, which the bytes that are written cannot alias */
    size_t done = 0;
    for (bool is_scalar = true; is_scalar && done < count;) {
        uint8_t *cursor = encoder_reserve(e, SCALAR_ROOM);
        size_t fit = (e->output.capacity - e->output.size) / SCALAR_ROOM, end = count - done < fit ? count : done + fit;
        while (done < end && (is_scalar = scalar_write(&reach, &cursor, values[done])))
            done++;
        encoder_commit(e, cursor);
    }
    return done;
}

static void write_long_string(encoder *e, word value)
{
    encoder_add_object(e, value);
    heap_string string = heap_string_of(&e->heap, value);
    uint8_t *cursor = encoder_reserve(e, WIRE_MAX_HEADER + string.length);
    pack_str(&cursor, string.length);
    pack_str_body(&cursor, string.bytes, string.length);
    encoder_commit(e, cursor);
}

void encoder_write_label(encoder *e, const char *bytes, size_t size)
{
    uint8_t *cursor = encoder_reserve(e, WIRE_MAX_HEADER + size);
    pack_bin(&cursor, size);
    pack_bin_body(&cursor, bytes, size);
    encoder_commit(e, cursor);
}

/* Whether a table may be a class by its keys. One without functions has few, and `__index` among them. */
static bool has_metamethod(const encoder *e, const pair_list *list)
{
    bool has_function = list->value_kinds & 1U << KIND_FUNCTION;
    if (!has_function && (list->count > BARE_CLASS_KEYS || !(list->value_kinds & 1U << KIND_TABLE))) return false;
    for (const word_pair *each = list->pairs; each < list->pairs + list->count; each++) {
        heap_string key = word_is(each->key, KIND_STRING) ? heap_string_of(&e->heap, each->key) : (heap_string){0};
        if (key.length > 2 && memcmp(key.bytes, "__", 2) == 0 && (has_function || strcmp(key.bytes, "__index") == 0))
            return true;
    }
    return false;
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
static bool reorder(encoder *e, word table, const pair_list *list, const word *keys)
{
    for (size_t i = 0; i < list->count; i++)
        if (heap_get(&e->heap, table, keys[i]) == WORD_NIL) return false;
    for (size_t i = 0; i < list->count; i++)
        list->pairs[i] = (word_pair){heap_get(&e->heap, table, keys[i]), keys[i]};
    return true;
}

static void schedule_values(encoder *e, const pair_list *list)
{
    word *values = (word *)list->pairs;
    for (size_t i = 0; i < list->count; i++)
        values[i] = values[2 * i];
    e->work.size += list->count * sizeof(word);
}

static void write_new_shape(encoder *e, const pair_list *list)
{
    size_t count = list->count;
    *(shape *)encoder_extend(e, &e->shapes, sizeof(shape)) = (shape){BUFFER_COUNT(word, &e->shape_keys), count};
    word *keys = encoder_extend(e, &e->shape_keys, count * sizeof(word));
    for (size_t i = 0; i < count; i++)
        keys[i] = list->pairs[i].key;
    schedule_values(e, list);
    memcpy((word *)list->pairs + count, keys, count * sizeof(word));
    e->work.size += count * sizeof(word);
    e->progress.has_wide_shape |= count > NARROW_SHAPE;
    encoder_write_form(e, WIRE_SHAPE, (uint32_t)count, 2 * count);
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

/* Returns false, and writes nothing, if the keys make no shape. */
static bool write_record(encoder *e, word table, const pair_list *list)
{
    uint64_t hash;
    if (list->count > WIRE_MAX_SHAPE_KEYS || !hash_keys(list, &hash)) return false;
    if (list->value_kinds & 1U << KIND_TABLE) put_tables_last(list);
    if (!identity_map_reserve(&e->shape_numbers)) encoder_out_of_memory(e);
    identity_entry *entry = identity_map_find(&e->shape_numbers, hash);
    if (identity_map_holds(&e->shape_numbers, entry)) {
        const shape *known = BUFFER_ITEMS(shape, &e->shapes) + entry->number;
        const word *keys = BUFFER_ITEMS(word, &e->shape_keys) + known->first_key;
        if (known->key_count == list->count && (has_keys_in_order(list, keys) || reorder(e, table, list, keys))) {
            if (!has_metamethod(e, list)) encoder_learn_template(e, table, entry->number, keys, list->count);
            schedule_values(e, list);
            encoder_write_form(e, WIRE_RECORD, entry->number, list->count);
            return true;
        }
    } else {
        identity_map_fill(&e->shape_numbers, entry, hash, (uint32_t)BUFFER_COUNT(shape, &e->shapes));
    }
    write_new_shape(e, list);
    return true;
}

/* Tables */

static COLD word_pair *omit_pairs(encoder *e, word_pair *pairs, const word_pair *end)
{
    word_pair *kept = pairs;
    for (const word_pair *each = pairs; each < end; each++)
        if (!word_is(each->key, KIND_STRING) || heap_get(&e->heap, e->progress.omitted, each->key) == WORD_NIL)
            *kept++ = *each;
    return kept;
}

/* Copies the pairs to just above the work stack. It does not branch on a node, as empty ones lie at random. */
static pair_list gather_pairs(encoder *e, const heap_table *view)
{
    word_pair *pairs = (word_pair *)encoder_reserve_work(e, 2 * view->node_count + 2), *next = pairs;
    for (size_t i = view->node_count; i-- > 0;) {
        const word_pair *pair = heap_pair_in(view, i);
        *next = (word_pair){pair->value, pair->key};
        next += pair->value != WORD_NIL;
    }
    if (UNLIKELY(view->item_zero != WORD_NIL)) *next++ = (word_pair){view->item_zero, word_from_double(0)};
    if (UNLIKELY(e->options->omits)) next = omit_pairs(e, pairs, next);
    pair_list list = {.pairs = pairs, .count = (size_t)(next - pairs)};
    for (const word_pair *each = pairs; each < next; each++)
        list.value_kinds |= 1U << word_kind_of(each->value);
    return list;
}

static void write_items(encoder *e, const heap_table *view)
{
    size_t left = view->item_count - write_scalars(e, view->items, view->item_count);
    word *top = encoder_reserve_work(e, left);
    for (size_t i = 0; i < left; i++)
        top[i] = view->items[view->item_count - 1 - i];
    e->work.size += left * sizeof(word);
}

/* A decoder may allocate 128 times its input. In a wide record, whose hash part may be half empty, an empty table
 * written in one byte would come to more than that. */
static COLD void write_padded_empty_table(encoder *e)
{
    encoder_write_form(e, WIRE_TABLE, 0, 0);
}

static void write_contents(encoder *e, word table, const heap_table *view, const pair_list *list)
{
    size_t items = view->item_count, pairs = list->count;
    /* A shape costs a few bytes, which are wasted where no other table can follow. */
    bool is_alone = e->objects.size == sizeof(word) && !(list->value_kinds & (1U << KIND_TABLE | 1U << KIND_FUNCTION));
    if (items == 0 && pairs > 0 && !is_alone && write_record(e, table, list)) return;
    if (UNLIKELY(e->progress.has_wide_shape) && items == 0 && pairs == 0) {
        write_padded_empty_table(e);
        return;
    }
    uint8_t *cursor = encoder_reserve(e, WIRE_MAX_HEADER);
    if (pairs == 0)
        pack_array(&cursor, items);
    else if (items == 0)
        pack_map(&cursor, pairs);
    else
        wire_write_form(&cursor, WIRE_TABLE, (uint32_t)items, items + 2 * pairs);
    encoder_commit(e, cursor);
    e->work.size += pairs * sizeof(word_pair);
    write_items(e, view);
}

/* Only a table that is empty, holds a function, has a metatable or looks like one can go by name. */
static void write_table(encoder *e, word table, wire_place place)
{
    heap_table view;
    heap_view(&e->heap, table, &view);
    pair_list list = gather_pairs(e, &view);
    bool is_suspect = view.metatable != WORD_NIL || place == PLACE_METATABLE ||
                      (list.value_kinds & 1U << KIND_FUNCTION) || list.count + view.item_count == 0 ||
                      codec_state_may_have_name(e->state, table);
    bool may_be_class = has_metamethod(e, &list);
    if (is_suspect || may_be_class) {
        if (encoder_write_named_table(e, table, view.metatable, place, may_be_class)) return;
        heap_view(&e->heap, table, &view); /* as Lua code may have run */
        if (view.metatable != WORD_NIL) {
            encoder_write_form(e, WIRE_METATABLE, 0, 2);
            encoder_schedule_at(e, view.metatable, PLACE_METATABLE);
        }
        list = gather_pairs(e, &view);
    }
    if (list.value_kinds & 1U << KIND_FUNCTION)
        encoder_add_notable(e, table);
    else
        encoder_add_object(e, table);
    write_contents(e, table, &view, &list);
}

/* The loop */

static word next_work(encoder *e)
{
    e->work.size -= sizeof(word);
    return BUFFER_ITEMS(word, &e->work)[BUFFER_COUNT(word, &e->work)];
}

static void write_object(encoder *e, word object, wire_place place)
{
    if (UNLIKELY(e->options->replaces) && !word_is(object, KIND_STRING)) {
        object = encoder_replace(e, object, place);
        if (!word_is_object(object) || word_is(object, KIND_STRING)) {
            encoder_schedule(e, object);
            return;
        }
    }
    uint32_t number;
    if (encoder_find_object(e, object, &number)) {
        if (object == e->progress.plain_metatable) e->progress.written_metatable = object;
        encoder_write_reference(e, number);
    } else if (LIKELY(word_is(object, KIND_TABLE))) {
        write_table(e, object, place);
    } else if (word_is(object, KIND_STRING)) {
        write_long_string(e, object);
    } else {
        encoder_write_special(e, object, place);
    }
}

static void follow_note(encoder *e, word note)
{
    uint32_t argument = (uint32_t)(note >> 8);
    switch ((encoder_note)(note & 0xff)) {
    case NOTE_PLACE: write_object(e, next_work(e), (wire_place)argument); break;
    case NOTE_UPVALUE: encoder_write_upvalue(e, next_work(e), (int)argument); break;
    case NOTE_MARK: encoder_write_mark(e, (wire_tag)argument, 0); break;
    case NOTE_JOB_END: encoder_end_job(e); break;
    case NOTE_HOOKED_END:
        e->progress.open_hooked--;
        e->progress.open_acyclic -= argument;
        break;
    }
}

void encoder_run(encoder *e)
{
    for (encoder_run_fast_path(e); e->work.size > 0; encoder_run_fast_path(e)) {
        word value = next_work(e);
        if (word_is(value, KIND_NOTE))
            follow_note(e, value);
        else if (!encoder_write_scalar(e, value))
            write_object(e, value, PLACE_ITEM);
    }
}
