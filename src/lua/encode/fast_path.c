/* The encoder's fast path. It keeps its cursors in registers, and leaves all that is rare to tables.c. */
#include "lua/encode/encoder.h"
#include "lua/encode/scalars.h"

enum {
    MOST_ITEMS = 32, /* of an array, as of a record */
    LOOK_AHEAD = 16,
    TABLE_ROOM = 2 * WIRE_MAX_HEADER + MOST_ITEMS * SCALAR_ROOM,
    TABLE_WORK = MOST_ITEMS + 1 /* with the metatable */
};

typedef struct cursors {
    uint8_t *cursor;
    word *top; /* of the work stack */
} cursors;

/* Enough to guess the layout of a hash part by. Its nodes are even in number. */
static ALWAYS_INLINE uint64_t signature_of(const heap_table *view)
{
    uint64_t signature = 0;
    for (size_t at = 0; at < HEAP_NODE_OFFSET(view->node_count); at += HEAP_NODE_OFFSET(2))
        signature = 5 * (signature + heap_pair_at(view, at)->key) + heap_pair_at(view, at + HEAP_NODE_OFFSET(1))->key;
    return signature;
}

static unsigned template_index(uint64_t signature)
{
    return (unsigned)(signature * UINT64_C(0x9e3779b97f4a7c15) >> (64 - TEMPLATE_BITS));
}

static ALWAYS_INLINE bool is_known(const encoder *e, unsigned index)
{
    return e->progress.known_templates >> index & 1;
}

/* A template has two places, or two that alternate in a value might keep pushing each other out. */
static ALWAYS_INLINE const record_template *find_template(const encoder *e, uint64_t signature)
{
    unsigned index = template_index(signature);
    if (LIKELY(is_known(e, index) && e->templates[index].signature == signature)) return &e->templates[index];
    return is_known(e, index ^ 1) && e->templates[index ^ 1].signature == signature ? &e->templates[index ^ 1] : NULL;
}

static record_template *place_template(encoder *e, uint64_t signature)
{
    const record_template *known = find_template(e, signature);
    unsigned index = known ? (unsigned)(known - e->templates) : template_index(signature);
    if (!known && is_known(e, index) && !is_known(e, index ^ 1)) index ^= 1;
    e->progress.known_templates |= UINT64_C(1) << index;
    return &e->templates[index];
}

void encoder_learn_template(encoder *e, word table, uint32_t shape, const word *keys, size_t count)
{
    if (!e->heap.tuned) return;
    heap_table model = heap_view_tuned(table);
    if (model.node_count > TEMPLATE_MOST_NODES) return;
    uint64_t signature = signature_of(&model);
    record_template *template = place_template(e, signature);
    uint8_t *cursor = template->header;
    wire_write_form(&cursor, WIRE_RECORD, shape, count);
    template->header_size = (uint8_t)(cursor - template->header);
    template->signature = signature;
    template->field_count = (uint8_t)count;
    template->node_mask = (uint8_t)(model.node_count - 1);
    uint16_t *offset = template->offsets;
    for (size_t field = 0; field < count; field++) {
        word key = template->keys[field] = keys[count - 1 - field];
        *offset++ = (uint16_t)HEAP_NODE_OFFSET(vm_place_of(table, key).node);
    }
    for (size_t node = 0; node < model.node_count; node++)
        if (heap_pair_in(&model, node)->value == WORD_NIL) *offset++ = (uint16_t)HEAP_NODE_OFFSET(node);
}

/* Returns false if the guess was wrong, or the table holds a function and so may go by name. */
static ALWAYS_INLINE bool write_record(const heap *reach, cursors *at, const heap_table *view,
                                       const record_template *template)
{
    size_t count = template->field_count, done = 0;
    for (size_t unused = count; unused <= template->node_mask; unused++)
        if (UNLIKELY(heap_pair_at(view, template->offsets[unused])->value != WORD_NIL)) return false;
    memcpy(at->cursor, template->header, sizeof template->header);
    at->cursor += template->header_size;
    for (; done < count; done++) {
        const word_pair *pair = heap_pair_at(view, template->offsets[done]);
        if (UNLIKELY(pair->key != template->keys[done])) return false;
        if (!scalar_write_present(reach, &at->cursor, pair->value)) break;
    }
    for (size_t field = count; field-- > done;) {
        const word_pair *pair = heap_pair_at(view, template->offsets[field]);
        word value = pair->value;
        if (UNLIKELY(pair->key != template->keys[field] || value == WORD_NIL || word_is(value, KIND_FUNCTION)))
            return false;
        vm_prefetch(value);
        *at->top++ = value;
    }
    return true;
}

static ALWAYS_INLINE bool has_no_pairs(const heap_table *view)
{
    for (size_t i = 0; i < view->node_count; i++)
        if (heap_pair_in(view, i)->value != WORD_NIL) return false;
    return true;
}

static ALWAYS_INLINE bool write_array(const encoder *e, const heap *reach, cursors *at, const heap_table *view)
{
    size_t count = view->item_count, done = 0;
    if (count > MOST_ITEMS || (count == 0 && (e->progress.has_wide_shape || !e->progress.names_are_current)))
        return false;
    pack_array(&at->cursor, count);
    while (done < count && scalar_write(reach, &at->cursor, view->items[done]))
        done++;
    for (size_t left = count; left > done; left--)
        *at->top++ = view->items[left - 1];
    return true;
}

/* Whether the table is a nameless instance of a class that has no hooks, and that needs only a reference. */
static OUT_OF_LINE bool is_plain_instance(encoder *e, word table, word metatable)
{
    return metatable == e->progress.written_metatable && !encoder_knows_instance(e, table);
}

/* Replaces the table on the work stack with what it holds. After false, the caller drops `at` and what it wrote. */
static ALWAYS_INLINE bool write_table(encoder *e, const heap *reach, cursors *at, word table)
{
    if (UNLIKELY(codec_state_may_have_name(e->state, table))) return false;
    heap_table view = heap_view_tuned(table);
    if (UNLIKELY(view.item_zero != WORD_NIL)) return false;
    if (view.metatable != WORD_NIL) {
        if (!is_plain_instance(e, table, view.metatable)) return false;
        wire_write_form(&at->cursor, WIRE_METATABLE, 0, 2);
        *at->top++ = view.metatable;
    }
    if (UNLIKELY(view.node_count > TEMPLATE_MOST_NODES)) return false;
    if (view.node_count > 1 && view.item_count == 0) {
        const record_template *template = find_template(e, signature_of(&view));
        if (LIKELY(template && template->node_mask == view.node_count - 1))
            return write_record(reach, at, &view, template);
    }
    return has_no_pairs(&view) && write_array(e, reach, at, &view);
}

/* How many new tables the list of objects has room for; none while tables need more care than is taken here. */
static size_t room_for_tables(const encoder *e)
{
    bool needs_care = e->options->replaces || e->options->omits || e->progress.open_acyclic > 0;
    return needs_care ? 0 : (e->objects.capacity - e->objects.size) / sizeof(word);
}

void encoder_run_fast_path(encoder *e)
{
    if (!e->heap.tuned || e->work.size == 0) return;
    word first = BUFFER_ITEMS(word, &e->work)[BUFFER_COUNT(word, &e->work) - 1];
    if (word_is(first, KIND_NOTE) || word_is(first, KIND_FUNCTION)) return; /* common, and not worth setting out for */
    uint8_t *start = encoder_reserve(e, TABLE_ROOM);
    word *top = encoder_reserve_work(e, TABLE_WORK);
    const heap reach = {.tuned = true};
    const uint8_t *cursor_limit = e->output.data + e->output.capacity - TABLE_ROOM;
    const word *bottom = BUFFER_ITEMS(word, &e->work);
    const word *top_limit = bottom + e->work.capacity / sizeof(word) - TABLE_WORK, *lowest = top;
    size_t number = BUFFER_COUNT(word, &e->objects), number_limit = number + room_for_tables(e);

    cursors at = {start, top};
    while (at.top > bottom && at.cursor <= cursor_limit) {
        word value = at.top[-1];
        if (at.top - bottom > LOOK_AHEAD) vm_prefetch(at.top[-1 - LOOK_AHEAD]);
        if (!word_is(value, KIND_TABLE)) {
            if (!scalar_write(&reach, &at.cursor, value)) break;
            at.top--;
            continue;
        }
        if (UNLIKELY(number == number_limit || at.top > top_limit)) break;
        vm_prefetch_nodes(value);
        if (at.top - bottom > LOOK_AHEAD) vm_prefetch_nodes(at.top[-1 - LOOK_AHEAD / 2]);
        uint32_t *slot = encoder_table_slot(e, value);
        cursors next = {at.cursor, at.top - 1};
        if (next.top < lowest) lowest = next.top;
        if (*slot != 0) {
            wire_write_mark(&next.cursor, WIRE_REFERENCE, *slot - 1);
        } else if (write_table(e, &reach, &next, value)) {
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
    size_t untouched = (size_t)(lowest - bottom) * sizeof(word);
    if (e->progress.anchored_work > untouched) e->progress.anchored_work = untouched;
}
