/* The encoder's outer loop, which takes any value, and its tables and strings. */
#include "lua/encode/opening.h"
#include "lua/raise.h"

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

/* Tables */

static pair_list gather_kept_pairs(encoder *e, const heap_table *view)
{
    pair_list list = gather_pairs(encoder_reserve_work(e, 2 * view->node_count + 2 + SMALL_TABLE), view);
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
    push_items(encoder_reserve_work(e, left), view, view->item_count - left);
    e->work.size += left * sizeof(word);
}

/* Only a table that is registered or empty, has a function in a field, has a metatable or looks like one can go by
 * name. */
static void write_table(encoder *e, word table, wire_place place)
{
    bool may_have_name = codec_state_may_have_name(e->state, table);
    if (may_have_name && encoder_write_registered(e, table)) return;
    heap_table view;
    heap_view(&e->heap, table, &view);
    pair_list list = gather_kept_pairs(e, &view);
    bool is_suspect = view.metatable != WORD_NIL || place == PLACE_METATABLE ||
                      (list.value_kinds & 1U << KIND_FUNCTION) || list.count + view.item_count == 0 ||
                      (may_have_name && encoder_look_up(e, POLICY_REGISTERED, table) != WORD_NIL);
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
    opened_record record = open_table(e, &at, table, &view, &list, number == 0);
    encoder_commit(e, at.cursor);
    e->work.size = (size_t)(at.top - BUFFER_ITEMS(word, &e->work)) * sizeof(word);
    if (record.words == 0 && view.item_count > 0) write_items(e, &view);
}

/* The loop */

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
    case NOTE_PLACE: write_object(e, encoder_next_work(e), (wire_place)argument); break;
    case NOTE_UPVALUE: encoder_write_upvalue(e, encoder_next_work(e), (int)argument); break;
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
        if (e->heap.tuned && !word_is(first, KIND_NOTE) && !word_is(first, KIND_FUNCTION)) encoder_write_plain_data(e);
        if (e->work.size == 0) break;
        word value = encoder_next_work(e);
        if (word_is(value, KIND_NOTE))
            follow_note(e, value);
        else if (!encoder_write_scalar(e, value))
            write_object(e, value, PLACE_ITEM);
    }
}
