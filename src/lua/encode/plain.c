/* The walk's inner loop on the tuned path. It writes what needs no word from the policy and no growth of a buffer, and
 * leaves the first other thing on the work stack for the outer loop.
 *
 * Each `try` function starts with its object taken off the work stack, and with room for a small table. After false,
 * the caller drops the cursors and what was written. */
#include "lua/encode/opening.h"

enum {
    SMALL_TABLE_WORK = 3 * SMALL_TABLE + 4,
    SMALL_TABLE_ROOM = 2 * WIRE_MAX_HEADER + SMALL_TABLE_WORK * SCALAR_ROOM,
    LOOK_AHEAD = 16
};

/* Tables that were built the same way have one metatable, and their keys in the same nodes. */
typedef struct layout {
    uint64_t used_nodes; /* a bit for each, after a leading 1 */
    uint64_t hash;
} layout;

/* How the tables of one layout are written, as a JavaScript engine's hidden class says how its objects are read. */
typedef struct table_template {
    layout layout;
    uintptr_t metatable;
    uint32_t class_number, shape;
    size_t field_count;
    struct field {
        word key;
        size_t offset;
    } fields[];
} table_template;

static const heap tuned = {.tuned = true};

static ALWAYS_INLINE layout layout_of(word table, const heap_table *view)
{
    layout found = {1, vm_metatable_of(table)};
    for (size_t node = 1; node < view->node_count; node += 2) {
        const word_pair *first = heap_pair_in(view, node - 1), *second = heap_pair_in(view, node);
        found.used_nodes = 2 * found.used_nodes + (first->value < WORD_NIL);
        found.used_nodes = 2 * found.used_nodes + (second->value < WORD_NIL);
        found.hash = 9 * (9 * found.hash + first->key) + second->key;
    }
    found.hash += found.used_nodes << 20;
    return found;
}

/* Its keys have yet to be compared. */
static ALWAYS_INLINE const table_template *find_template(encoder *e, word table, const heap_table *view)
{
    layout own = layout_of(table, view);
    const table_template *known = (const void *)(e->templates.data + e->progress.latest_template);
    if (known->layout.hash != own.hash) {
        const identity_entry *entry = identity_map_find(&e->shape_numbers, own.hash | 1);
        if (!identity_map_holds(&e->shape_numbers, entry)) return NULL;
        known = (const void *)(e->templates.data + (e->progress.latest_template = entry->number));
    }
    return known->layout.used_nodes == own.used_nodes && known->metatable == vm_metatable_of(table) ? known : NULL;
}

/* A layout with `__index` gets none, as its next table may be a class. */
static OUT_OF_LINE void add_template(encoder *e, word table, uint32_t class_number, opened_record record)
{
    heap_table view = heap_view_tuned(table);
    for (size_t i = 0; i < view.node_count; i++) {
        const word_pair *pair = heap_pair_in(&view, i);
        if (pair->value != WORD_NIL && is_class_key(&tuned, pair->key, false)) return;
    }
    layout own = layout_of(table, &view);
    if (!identity_map_reserve(&e->shape_numbers)) encoder_out_of_memory(e);
    identity_entry *entry = identity_map_find(&e->shape_numbers, own.hash | 1);
    size_t offset = e->templates.size, count = record.words;
    if (identity_map_holds(&e->shape_numbers, entry) || offset > UINT32_MAX) return;
    table_template *added = encoder_extend(e, &e->templates, sizeof *added + count * sizeof *added->fields);
    identity_map_fill(&e->shape_numbers, entry, own.hash | 1, (uint32_t)offset);
    *added = (table_template){own, vm_metatable_of(table), class_number, record.shape, count};
    for (size_t i = 0; i < count; i++) {
        size_t first_key = BUFFER_ITEMS(shape, &e->shapes)[record.shape].first_key;
        word key = BUFFER_ITEMS(word, &e->shape_keys)[first_key + count - 1 - i];
        added->fields[i] = (struct field){key, vm_node_offset(table, key)};
    }
}

/* Returns how many it wrote. */
static ALWAYS_INLINE size_t write_leading_scalars(cursors *at, const word *items, size_t count)
{
    size_t done = 0;
    while (done < count && scalar_write(&tuned, &at->cursor, items[done]))
        done++;
    return done;
}

static ALWAYS_INLINE void write_items(cursors *at, const heap_table *view)
{
    size_t done = write_leading_scalars(at, view->items, view->item_count);
    at->top = push_items(at->top, view, done);
}

static ALWAYS_INLINE bool try_template(encoder *e, cursors *at, const table_template *known, const heap_table *view)
{
    const struct field *field = known->fields, *end = field + known->field_count;
    if (known->metatable) wire_write_form(&at->cursor, WIRE_METATABLE, 0, 2);
    if (field < end)
        wire_write_form(&at->cursor, WIRE_RECORD, known->shape, known->field_count + view->item_count);
    else
        wire_write_array(&at->cursor, view->item_count);
    for (; field < end; field++) {
        const word_pair *pair = heap_pair_at(view, field->offset);
        if (UNLIKELY(pair->key != field->key)) return false;
        if (!scalar_write_present(&tuned, &at->cursor, pair->value)) break;
    }
    size_t done = field == end ? write_leading_scalars(at, view->items, view->item_count) : 0;
    e->progress.unused_shapes = 0;
    if (field == end && done == view->item_count) {
        if (known->metatable) wire_write_mark(&at->cursor, WIRE_REFERENCE, known->class_number);
        return true;
    }
    if (known->metatable) *at->top++ = ENCODER_NOTE(NOTE_CLASS, known->class_number);
    at->top = push_items(at->top, view, done);
    while (end-- > field) {
        const word_pair *pair = heap_pair_at(view, end->offset);
        if (UNLIKELY(pair->key != end->key || word_is(pair->value, KIND_FUNCTION))) return false;
        vm_prefetch(pair->value);
        *at->top++ = pair->value;
    }
    return true;
}

static OUT_OF_LINE bool is_plain_instance(encoder *e, word table)
{
    return names_is_plain_instance(e->state, &e->heap, table);
}

/* Writes what leads an instance, and schedules its metatable. Its number plus one is 0 until that has been written. */
static OUT_OF_LINE bool try_class(encoder *e, cursors *at, word table, word metatable, uint32_t *number_plus_one)
{
    if (!encoder_names_are_current(e) || !encoder_is_plain_class(e, metatable)) return false;
    e->progress.has_side_tables =
        heap_get_item(&e->heap, codec_state_word(e->state, &e->heap, POLICY_SIDE_TABLES), 1) != WORD_NIL;
    if (e->progress.has_side_tables && !is_plain_instance(e, table)) return false;
    *number_plus_one = address_map_get(&e->table_numbers, metatable);
    wire_write_form(&at->cursor, WIRE_METATABLE, 0, 2);
    if (*number_plus_one == 0) *at->top++ = metatable;
    *at->top++ = *number_plus_one == 0 ? ENCODER_NOTE(NOTE_PLACE, PLACE_METATABLE)
                                       : ENCODER_NOTE(NOTE_CLASS, *number_plus_one - 1);
    return true;
}

/* For a table that has no template. The second of a layout leaves one. The cursor is null after a failure. */
static OUT_OF_LINE cursors try_new_layout(encoder *e, cursors at, word table, bool is_root)
{
    heap_table view = heap_view_tuned(table);
    uint32_t class_plus_one = 0;
    if (view.metatable != WORD_NIL) {
        cursors after = at;
        if (!try_class(e, &after, table, view.metatable, &class_plus_one)) return (cursors){0};
        at = after;
    }
    const word *bottom = at.top;
    pair_list list = gather_pairs(at.top, &view);
    if ((list.value_kinds & 1U << KIND_FUNCTION) || has_metamethod(&tuned, &list) ||
        (list.count + view.item_count == 0 && (e->options->names_globals || !encoder_names_are_current(e))))
        return (cursors){0};
    opened_record record = open_table(e, &at, table, &view, &list, is_root);
    if (record.words == list.count && (view.metatable == WORD_NIL ? list.count > 0 : class_plus_one > 0))
        add_template(e, table, class_plus_one - 1, record);
    if (record.words == 0) write_items(&at, &view);
    while (at.top > bottom && scalar_write_present(&tuned, &at.cursor, at.top[-1]))
        at.top--;
    return at;
}

static OUT_OF_LINE bool has_name(encoder *e, word table)
{
    return encoder_look_up(e, POLICY_REGISTERED, table) != WORD_NIL ||
           encoder_look_up(e, POLICY_NAMED, table) != WORD_NIL;
}

static ALWAYS_INLINE bool try_table(encoder *e, cursors *at, word table, bool is_root)
{
    if (UNLIKELY(codec_state_filter_has(e->state, table)) && has_name(e, table)) return false;
    heap_table view = heap_view_tuned(table);
    if (UNLIKELY(view.node_count > SMALL_TABLE || view.item_count > SMALL_TABLE)) return false;
    if (LIKELY(view.item_zero == WORD_NIL && (view.node_count > 1 || view.item_count > 0))) {
        if (view.node_count == 1 && !vm_metatable_of(table)) {
            wire_write_array(&at->cursor, view.item_count);
            write_items(at, &view);
            return true;
        }
        bool may_have_template = e->templates.size > 0 && e->progress.unused_shapes < MOST_UNUSED_SHAPES;
        const table_template *known = may_have_template ? find_template(e, table, &view) : NULL;
        if (known && (known->field_count > 0 || view.item_count > 0)) {
            if (UNLIKELY(e->progress.has_side_tables) && known->metatable && !is_plain_instance(e, table)) return false;
            return try_template(e, at, known, &view);
        }
    }
    *at = try_new_layout(e, *at, table, is_root);
    return at->cursor != NULL;
}

/* Most of these are so short that a call to memcpy would take longer than the copy. */
static ALWAYS_INLINE void write_bytes(cursors *at, const void *bytes, size_t size)
{
    const uint8_t *from = bytes;
    if (size >= 32 && size <= 64) {
        memcpy(at->cursor, from, 32);
        memcpy(at->cursor + size - 32, from + size - 32, 32);
    } else if (size >= 8 && size <= 16) {
        memcpy(at->cursor, from, 8);
        memcpy(at->cursor + size - 8, from + size - 8, 8);
    } else {
        memcpy(at->cursor, from, size);
    }
    at->cursor += size;
}

static ALWAYS_INLINE bool try_long_string(cursors *at, word value, const uint8_t *end)
{
    heap_string string = heap_string_of(&tuned, value);
    if (WIRE_MAX_HEADER + string.length > (size_t)(end - at->cursor)) return false;
    if (string.length <= UINT8_MAX)
        wire_write_typed(&at->cursor, 0xd9, 1, (uint32_t)string.length, 1);
    else
        pack_str(&at->cursor, string.length);
    write_bytes(at, string.bytes, string.length);
    return true;
}

static ALWAYS_INLINE bool try_cdata(encoder *e, cursors *at, word value, const uint8_t *end)
{
    uint32_t id = vm_ctype_of(value);
    const known_ctype *type = &e->ctypes[id % KNOWN_CTYPES];
    if (!(e->progress.known_ctypes >> id % KNOWN_CTYPES & 1) || type->id != id ||
        (size_t)type->head_size + type->size > (size_t)(end - at->cursor))
        return false;
    write_bytes(at, e->output.data + type->head_at, type->head_size);
    write_bytes(at, vm_cdata_bytes(value), type->size);
    return true;
}

/* How many new objects their list has room for; none while they need more care than is taken here. */
static size_t room_for_objects(encoder *e)
{
    if (e->options->replaces || e->options->omits || e->progress.open_acyclic > 0) return 0;
    if (!buffer_reserve(&e->objects, sizeof(word))) encoder_out_of_memory(e);
    return (e->objects.capacity - e->objects.size) / sizeof(word);
}

void encoder_write_plain_data(encoder *e)
{
    cursors at = {encoder_reserve(e, 2 * (size_t)SMALL_TABLE_ROOM),
                  encoder_reserve_work(e, 2 * (size_t)SMALL_TABLE_WORK)};
    const uint8_t *end = e->output.data + e->output.capacity;
    const word *bottom = BUFFER_ITEMS(word, &e->work), *lowest = at.top;
    const word *top_limit = bottom + e->work.capacity / sizeof(word) - SMALL_TABLE_WORK;
    size_t number = BUFFER_COUNT(word, &e->objects), number_limit = number + room_for_objects(e);

    while (at.top > bottom && at.cursor <= end - SMALL_TABLE_ROOM) {
        word value = at.top[-1];
        bool is_table = word_is(value, KIND_TABLE);
        if (!is_table && scalar_write(&tuned, &at.cursor, value)) {
            if (at.top > bottom + 2 * LOOK_AHEAD) vm_prefetch_string(at.top[-1 - 2 * LOOK_AHEAD]);
            at.top--;
            continue;
        }
        if (!is_table && word_is(value, KIND_NOTE) && (uint8_t)value == NOTE_CLASS) {
            wire_write_mark(&at.cursor, WIRE_REFERENCE, (uint32_t)(*--at.top >> 8));
            continue;
        }
        if (!is_table && !word_is(value, KIND_STRING) && !word_is(value, KIND_CDATA)) break;
        if (UNLIKELY(number == number_limit || at.top > top_limit)) break;
        if (at.top > bottom + LOOK_AHEAD) {
            vm_prefetch(at.top[-1 - LOOK_AHEAD]);
            vm_prefetch_nodes(at.top[-1 - LOOK_AHEAD / 2]);
        }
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
