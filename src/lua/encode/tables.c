#include "lua/encode/encoder.h"

#include "lua/encode/scalars.h"
#include "lua/raise.h"

enum {
    BARE_CLASS_KEYS = 16,
    SMALL_TABLE = 32, /* the most items, and the most nodes */
    SMALL_TABLE_WORK = 3 * SMALL_TABLE + 3,
    SMALL_TABLE_ROOM = 2 * WIRE_MAX_HEADER + SMALL_TABLE_WORK * SCALAR_ROOM,
    LOOK_AHEAD = 16
};

/* The ends of the output and of the work stack, while they are kept in registers. */
typedef struct cursors {
    uint8_t *cursor;
    word *top;
} cursors;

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

/* Tables of any kind */

/* Whether a table may be a class by its keys. One without functions has few, and `__index` among them. */
static ALWAYS_INLINE bool has_metamethod(const heap *reach, const pair_list *list)
{
    bool has_function = list->value_kinds & 1U << KIND_FUNCTION;
    if (!has_function && (list->count > BARE_CLASS_KEYS || !(list->value_kinds & 1U << KIND_TABLE))) return false;
    for (const word_pair *each = list->pairs; each < list->pairs + list->count; each++) {
        heap_string key = word_is(each->key, KIND_STRING) ? heap_string_of(reach, each->key) : (heap_string){0};
        if (key.length > 2 && memcmp(key.bytes, "__", 2) == 0 && (has_function || strcmp(key.bytes, "__index") == 0))
            return true;
    }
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

/* Writes a table's header, and leaves its pairs on the work stack. The items come before those. */
static ALWAYS_INLINE void open_table(encoder *e, cursors *at, word table, size_t items, const pair_list *list,
                                     bool is_root, uint64_t layout)
{
    size_t pairs = list->count;
    /* A shape costs a few bytes, which are wasted where no other table can follow. */
    if (items == 0 && pairs > 0 && (!is_root || list->value_kinds & (1U << KIND_TABLE | 1U << KIND_FUNCTION))) {
        uint8_t *cursor = at->cursor;
        size_t words =
            encoder_open_record(e, &cursor, table, &(pair_list){list->pairs, pairs, list->value_kinds}, layout);
        at->cursor = cursor;
        at->top += words;
        if (words > 0) return;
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
}

/* Tables that are large, or that the policy may have a say in */

static pair_list gather_kept_pairs(encoder *e, const heap_table *view)
{
    pair_list list = gather_pairs(encoder_reserve_work(e, 2 * view->node_count + 2), view);
    if (LIKELY(!e->options->omits)) return list;
    size_t kept = 0;
    for (const word_pair *each = list.pairs; each < list.pairs + list.count; each++)
        if (!word_is(each->key, KIND_STRING) || heap_get(&e->heap, e->progress.omitted, each->key) == WORD_NIL)
            list.pairs[kept++] = *each;
    list.count = kept;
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

/* Only a table that is empty, holds a function, has a metatable or looks like one can go by name. */
static void write_table(encoder *e, word table, wire_place place)
{
    heap_table view;
    heap_view(&e->heap, table, &view);
    pair_list list = gather_kept_pairs(e, &view);
    bool is_suspect = view.metatable != WORD_NIL || place == PLACE_METATABLE ||
                      (list.value_kinds & 1U << KIND_FUNCTION) || list.count + view.item_count == 0 ||
                      codec_state_may_have_name(e->state, table);
    bool may_be_class = has_metamethod(&e->heap, &list);
    if (is_suspect || may_be_class) {
        if (encoder_write_named_table(e, table, view.metatable, place, may_be_class)) return;
        heap_view(&e->heap, table, &view); /* as Lua code may have run */
        if (view.metatable != WORD_NIL) {
            encoder_write_form(e, WIRE_METATABLE, 0, 2);
            encoder_schedule_at(e, view.metatable, PLACE_METATABLE);
        }
        list = gather_kept_pairs(e, &view);
    }
    uint32_t number =
        list.value_kinds & 1U << KIND_FUNCTION ? encoder_add_notable(e, table) : encoder_add_object(e, table);
    cursors at = {encoder_reserve(e, WIRE_MAX_HEADER), (word *)list.pairs};
    open_table(e, &at, table, view.item_count, &list, number == 0, 0);
    encoder_commit(e, at.cursor);
    e->work.size = (size_t)(at.top - BUFFER_ITEMS(word, &e->work)) * sizeof(word);
    write_items(e, &view);
}

/* Plain data, on the tuned path. Each `try` function starts with the object taken off the work stack, and with room
 * for a small table. After false, the caller drops the cursors and what was written. */

static const heap tuned = {.tuned = true};

/* Null unless the metatable has been written, and its instances are plain tables. */
static OUT_OF_LINE const known_class *learn_class(encoder *e, word metatable, unsigned index)
{
    uint32_t number_plus_one = address_map_get(&e->table_numbers, metatable);
    if (!e->progress.names_are_current || number_plus_one == 0 || !encoder_is_plain_class(e, metatable)) return NULL;
    e->progress.known_classes |= 1U << index;
    e->progress.has_side_tables =
        heap_get_item(&e->heap, codec_state_word(e->state, &e->heap, POLICY_SIDE_TABLES), 1) != WORD_NIL;
    e->classes[index] = (known_class){metatable, number_plus_one - 1};
    return &e->classes[index];
}

static ALWAYS_INLINE const known_class *find_class(encoder *e, word metatable)
{
    unsigned index = (metatable >> 4 ^ metatable >> 9) % KNOWN_CLASSES;
    bool is_known = (e->progress.known_classes >> index & 1) && e->classes[index].metatable == metatable;
    return LIKELY(is_known) ? &e->classes[index] : learn_class(e, metatable, index);
}

/* Tables that were built the same way have their keys in the same nodes, so a hash of those leads to their shape. */
static ALWAYS_INLINE bool try_record(encoder *e, cursors *at, const heap_table *view, uint64_t *layout)
{
    size_t count = 0;
    for (size_t node = 0; node < view->node_count; node += 2) {
        const word_pair *first = heap_pair_in(view, node), *second = heap_pair_in(view, node + 1);
        count += (size_t)(first->value != WORD_NIL) + (second->value != WORD_NIL);
        *layout = (*layout + first->key) * UINT64_C(0x9e3779b97f4a7c15) + 3 * second->key;
    }
    const identity_entry *entry = identity_map_find(&e->shape_numbers, *layout);
    if (!identity_map_holds(&e->shape_numbers, entry)) return false;
    shape known = BUFFER_ITEMS(shape, &e->shapes)[entry->number];
    if (UNLIKELY(known.key_count != count)) return false;
    const word *keys = BUFFER_ITEMS(word, &e->shape_keys) + known.first_key;
    cursors next = *at;
    wire_write_form(&next.cursor, WIRE_RECORD, entry->number, count);
    while (count > 0 && scalar_write_present(&tuned, &next.cursor, heap_field_tuned(view, keys[count - 1])))
        count--;
    for (size_t i = 0; i < count; i++) {
        word value = heap_field_tuned(view, keys[i]);
        if (UNLIKELY(value == WORD_NIL || word_is(value, KIND_FUNCTION))) return false;
        vm_prefetch(value);
        *next.top++ = value;
    }
    e->progress.unused_shapes = 0;
    *at = next;
    return true;
}

static OUT_OF_LINE bool has_name(encoder *e, word table)
{
    return encoder_look_up(e, POLICY_REGISTERED, table) != WORD_NIL ||
           encoder_look_up(e, POLICY_NAMED, table) != WORD_NIL;
}

static ALWAYS_INLINE bool try_contents(encoder *e, cursors *at, word table, const heap_table *view, bool is_root)
{
    const word *bottom = at->top;
    uint64_t layout = 0;
    size_t items = view->item_count, done = 0;
    bool has_pairs = view->node_count > 1 || view->item_zero != WORD_NIL || heap_pair_in(view, 0)->value != WORD_NIL;
    if (LIKELY(!has_pairs && items > 0)) {
        pack_array(&at->cursor, items);
    } else {
        bool may_be_record = view->node_count > 1 && items == 0 && view->item_zero == WORD_NIL;
        if (may_be_record && e->shape_numbers.count > 0 && e->progress.unused_shapes < MOST_UNUSED_SHAPES &&
            try_record(e, at, view, &layout))
            return true;
        pair_list list = gather_pairs(at->top, view);
        if ((list.value_kinds & 1U << KIND_FUNCTION) || has_metamethod(&tuned, &list) ||
            (list.count + items == 0 && (!e->progress.names_are_current || e->options->names_globals)))
            return false;
        open_table(e, at, table, items, &list, is_root, layout);
    }
    while (done < items && scalar_write(&tuned, &at->cursor, view->items[done]))
        done++;
    for (size_t left = items; left > done; left--)
        *at->top++ = view->items[left - 1];
    while (at->top > bottom && scalar_write_present(&tuned, &at->cursor, at->top[-1]))
        at->top--;
    return true;
}

static ALWAYS_INLINE bool try_table(encoder *e, cursors *at, word table, bool is_root)
{
    heap_table view = heap_view_tuned(table);
    if (UNLIKELY(view.node_count > SMALL_TABLE || view.item_count > SMALL_TABLE)) return false;
    if (UNLIKELY(codec_state_filter_has(e->state, table)) && has_name(e, table)) return false;
    if (view.metatable == WORD_NIL) return try_contents(e, at, table, &view, is_root);
    const known_class *class = find_class(e, view.metatable);
    if (!class || (UNLIKELY(e->progress.has_side_tables) && !encoder_is_plain_instance(e, table))) return false;
    uint32_t number = class->number;
    wire_write_form(&at->cursor, WIRE_METATABLE, 0, 2);
    *at->top++ = ENCODER_NOTE(NOTE_CLASS, number);
    const word *bottom = at->top;
    if (!try_contents(e, at, table, &view, is_root)) return false;
    if (at->top == bottom) {
        at->top--;
        wire_write_mark(&at->cursor, WIRE_REFERENCE, number);
    }
    return true;
}

static ALWAYS_INLINE bool try_long_string(cursors *at, word value, const uint8_t *end)
{
    heap_string string = heap_string_of(&tuned, value);
    if (WIRE_MAX_HEADER + string.length > (size_t)(end - at->cursor)) return false;
    pack_str(&at->cursor, string.length);
    pack_str_body(&at->cursor, string.bytes, string.length);
    return true;
}

static ALWAYS_INLINE bool try_cdata(encoder *e, cursors *at, word value, const uint8_t *end)
{
    uint32_t id = vm_ctype_of(value);
    const known_ctype *type = &e->ctypes[id % KNOWN_CTYPES];
    if (!(e->progress.known_ctypes >> id % KNOWN_CTYPES & 1) || type->id != id ||
        (size_t)type->head_size + type->size > (size_t)(end - at->cursor))
        return false;
    pack_bytes(&at->cursor, e->output.data + type->head_at, type->head_size);
    pack_bytes(&at->cursor, vm_cdata_bytes(value), type->size);
    return true;
}

/* How many new objects their list has room for; none while they need more care than is taken here. */
static size_t room_for_objects(encoder *e)
{
    if (e->options->replaces || e->options->omits || e->progress.open_acyclic > 0) return 0;
    if (!buffer_reserve(&e->objects, sizeof(word))) encoder_out_of_memory(e);
    return (e->objects.capacity - e->objects.size) / sizeof(word);
}

/* Takes from the work stack for as long as that holds plain data, and the buffers have room. */
static OUT_OF_LINE void write_plain_data(encoder *e)
{
    cursors at = {encoder_reserve(e, 2 * (size_t)SMALL_TABLE_ROOM),
                  encoder_reserve_work(e, 2 * (size_t)SMALL_TABLE_WORK)};
    const uint8_t *end = e->output.data + e->output.capacity;
    const word *bottom = BUFFER_ITEMS(word, &e->work), *lowest = at.top;
    const word *top_limit = bottom + e->work.capacity / sizeof(word) - SMALL_TABLE_WORK;
    size_t number = BUFFER_COUNT(word, &e->objects), number_limit = number + room_for_objects(e);

    while (at.top > bottom && at.cursor <= end - SMALL_TABLE_ROOM) {
        word value = at.top[-1];
        if (word_is_double(value)) {
            wire_write_number(&at.cursor, word_to_double(*--at.top));
            continue;
        }
        if (at.top - bottom > LOOK_AHEAD) vm_prefetch(at.top[-1 - LOOK_AHEAD]);
        bool is_table = word_is(value, KIND_TABLE);
        if (!is_table && scalar_write(&tuned, &at.cursor, value)) {
            at.top--;
            continue;
        }
        if (!is_table && word_is(value, KIND_NOTE) && (uint8_t)value == NOTE_CLASS) {
            wire_write_mark(&at.cursor, WIRE_REFERENCE, (uint32_t)(*--at.top >> 8));
            continue;
        }
        if (!is_table && !word_is(value, KIND_STRING) && !word_is(value, KIND_CDATA)) break;
        if (UNLIKELY(number == number_limit || at.top > top_limit)) break;
        if (is_table && at.top - bottom > LOOK_AHEAD) vm_prefetch_nodes(at.top[-1 - LOOK_AHEAD / 2]);
        cursors next = {at.cursor, at.top - 1};
        if (next.top < lowest) lowest = next.top;
        uint32_t *slot = encoder_object_slot(e, value);
        if (*slot != 0) {
            wire_write_mark(&next.cursor, WIRE_REFERENCE, *slot - 1);
        } else if (is_table                      ? try_table(e, &next, value, number == 0)
                   : word_is(value, KIND_STRING) ? try_long_string(&next, value, end)
                                                 : try_cdata(e, &next, value, end)) {
            BUFFER_ITEMS(word, &e->objects)[number] = value;
            *slot = (uint32_t)++number;
        } else {
            at.top[-1] = value;
            break;
        }
        at = next;
    }

    encoder_commit(e, at.cursor);
    e->work.size = (size_t)(at.top - bottom) * sizeof(word);
    e->objects.size = number * sizeof(word);
    size_t untouched = (size_t)((at.top < lowest ? at.top : lowest) - bottom) * sizeof(word);
    if (e->progress.anchored_work > untouched) e->progress.anchored_work = untouched;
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
    case NOTE_CLASS: encoder_write_reference(e, argument); break;
    case NOTE_COROUTINE: encoder_continue_coroutine(e, argument); break;
    case NOTE_JOB_END: encoder_end_job(e); break;
    case NOTE_HOOKED_END:
        e->progress.open_hooked--;
        e->progress.open_acyclic -= argument;
        break;
    }
}

void encoder_run(encoder *e)
{
    while (e->work.size > 0) {
        word first = BUFFER_ITEMS(word, &e->work)[BUFFER_COUNT(word, &e->work) - 1];
        if (e->heap.tuned && !word_is(first, KIND_NOTE) && !word_is(first, KIND_FUNCTION)) write_plain_data(e);
        if (e->work.size == 0) break;
        word value = next_work(e);
        if (word_is(value, KIND_NOTE))
            follow_note(e, value);
        else if (!encoder_write_scalar(e, value))
            write_object(e, value, PLACE_ITEM);
    }
}
