/* The walk's inner loop. It keeps its cursors in registers, and leaves all that is rare to walk.c. */
#include "lua/encode/encoder.h"
#include "lua/encode/scalars.h"

enum {
    MOST_ITEMS = 32, /* of an array, as of a record */
    LOOK_AHEAD = 16,
    CACHE_LINE = 64,
    TABLE_ROOM = 2 * WIRE_MAX_HEADER + MOST_ITEMS * SCALAR_ROOM,
    TABLE_WORK = MOST_ITEMS + 1 /* with the metatable */
};

typedef struct sprint {
    uint8_t *cursor;
    word *top; /* of the work stack */
} sprint;

/* In a heap that has been in use for a while, waiting for objects to be read is most of a walk. */
static ALWAYS_INLINE void prefetch(word value)
{
    if (word_is_double(value)) return;
    const char *object = vm_object(value);
    __builtin_prefetch(object + offsetof(vm_string, length));
    if (!word_is(value, KIND_TABLE)) return;
    __builtin_prefetch(object + offsetof(vm_string, length) + CACHE_LINE); /* its parts were mostly allocated next */
    __builtin_prefetch(object + offsetof(vm_string, length) + 2 * (size_t)CACHE_LINE);
}

/* The next stage, for a table that has been prefetched itself. */
static ALWAYS_INLINE void prefetch_nodes(word value)
{
    if (word_is(value, KIND_TABLE)) __builtin_prefetch(((const vm_table *)vm_object(value))->nodes);
}

/* Enough to guess the layout of a hash part by. Its nodes are even in number. */
static ALWAYS_INLINE uint64_t signature_of(const vm_node *nodes, size_t count)
{
    uint64_t signature = 0;
    for (const vm_node *node = nodes; node < nodes + count; node += 2)
        signature = 5 * (signature + node[0].key) + node[1].key;
    return signature;
}

static unsigned layout_index(uint64_t signature)
{
    return (unsigned)(signature * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LAYOUT_BITS));
}

static ALWAYS_INLINE bool is_known(const walk *w, unsigned index)
{
    return w->progress.known_layouts >> index & 1;
}

/* A layout has two places, or two that alternate in a value might keep pushing each other out. */
static ALWAYS_INLINE const record_layout *find_layout(const walk *w, uint64_t signature)
{
    unsigned index = layout_index(signature);
    if (LIKELY(is_known(w, index) && w->layouts[index].signature == signature)) return &w->layouts[index];
    return is_known(w, index ^ 1) && w->layouts[index ^ 1].signature == signature ? &w->layouts[index ^ 1] : NULL;
}

static record_layout *place_layout(walk *w, uint64_t signature)
{
    const record_layout *known = find_layout(w, signature);
    unsigned index = known ? (unsigned)(known - w->layouts) : layout_index(signature);
    if (!known && is_known(w, index) && !is_known(w, index ^ 1)) index ^= 1;
    w->progress.known_layouts |= UINT64_C(1) << index;
    return &w->layouts[index];
}

void walk_learn_layout(walk *w, word table, uint32_t shape, const word *keys, size_t count)
{
    if (!w->heap.tuned) return;
    const vm_table *model = vm_object(table);
    if (model->node_mask >= LAYOUT_MOST_NODES) return;
    uint64_t signature = signature_of(model->nodes, model->node_mask + 1);
    record_layout *layout = place_layout(w, signature);
    uint8_t *cursor = layout->header;
    wire_write_form(&cursor, WIRE_RECORD, shape, count);
    layout->header_size = (uint8_t)(cursor - layout->header);
    layout->signature = signature;
    layout->field_count = (uint8_t)count;
    layout->node_mask = (uint8_t)model->node_mask;
    uint16_t *offset = layout->offsets;
    for (size_t field = 0; field < count; field++) {
        word key = layout->keys[field] = keys[count - 1 - field];
        *offset++ = (uint16_t)((size_t)(vm_node_of(table, key) - model->nodes) * sizeof(vm_node));
    }
    for (size_t node = 0; node <= model->node_mask; node++)
        if (model->nodes[node].value == WORD_NIL) *offset++ = (uint16_t)(node * sizeof(vm_node));
}

static ALWAYS_INLINE const vm_node *node_at(const vm_node *nodes, const record_layout *layout, size_t index)
{
    return (const vm_node *)(const void *)((const char *)nodes + layout->offsets[index]);
}

/* Returns false if the guess was wrong, or the table holds a function and so may go by name. */
static ALWAYS_INLINE bool write_record(const heap *reach, sprint *at, const vm_node *nodes, const record_layout *layout)
{
    size_t count = layout->field_count, done = 0;
    for (size_t unused = count; unused <= layout->node_mask; unused++)
        if (UNLIKELY(node_at(nodes, layout, unused)->value != WORD_NIL)) return false;
    memcpy(at->cursor, layout->header, sizeof layout->header);
    at->cursor += layout->header_size;
    for (; done < count; done++) {
        const vm_node *node = node_at(nodes, layout, done);
        if (UNLIKELY(node->key != layout->keys[done])) return false;
        if (!scalar_write_present(reach, &at->cursor, node->value)) break;
    }
    for (size_t field = count; field-- > done;) {
        const vm_node *node = node_at(nodes, layout, field);
        word value = node->value;
        if (UNLIKELY(node->key != layout->keys[field] || value == WORD_NIL || word_is(value, KIND_FUNCTION)))
            return false;
        prefetch(value);
        *at->top++ = value;
    }
    return true;
}

static ALWAYS_INLINE bool has_no_pairs(const heap_table *view)
{
    for (size_t i = 0; i < view->node_count; i++)
        if (view->nodes[i].value != WORD_NIL) return false;
    return true;
}

static ALWAYS_INLINE bool write_array(const walk *w, const heap *reach, sprint *at, const heap_table *view)
{
    size_t count = view->item_count, done = 0;
    if (count > MOST_ITEMS || (count == 0 && w->progress.has_wide_shape)) return false;
    pack_array(&at->cursor, count);
    while (done < count && scalar_write(reach, &at->cursor, view->items[done]))
        done++;
    for (size_t left = count; left > done; left--)
        *at->top++ = view->items[left - 1];
    return true;
}

/* Whether the table is a nameless instance of a class that has no hooks, and that needs only a reference. */
static OUT_OF_LINE bool is_plain_instance(walk *w, word table, word metatable)
{
    return metatable == w->progress.written_metatable && !w->state->describes_everything &&
           walk_look_up(w, POLICY_NAMED, table) == WORD_NIL;
}

/* Replaces the table on the work stack with what it holds. After false, the caller drops `at` and what it wrote. */
static ALWAYS_INLINE bool write_table(walk *w, const heap *reach, sprint *at, word table)
{
    if (UNLIKELY(codec_state_may_have_registered(w->state, table))) return false;
    heap_table view = heap_view_tuned(table);
    if (UNLIKELY(view.item_zero != WORD_NIL)) return false;
    if (view.metatable != WORD_NIL) {
        if (!is_plain_instance(w, table, view.metatable)) return false;
        wire_write_form(&at->cursor, WIRE_METATABLE, 0, 2);
        *at->top++ = view.metatable;
    }
    if (UNLIKELY(view.node_count > LAYOUT_MOST_NODES)) return false;
    if (view.node_count > 1 && view.item_count == 0) {
        const record_layout *layout = find_layout(w, signature_of(view.nodes, view.node_count));
        if (LIKELY(layout && layout->node_mask == view.node_count - 1))
            return write_record(reach, at, view.nodes, layout);
    }
    return has_no_pairs(&view) && write_array(w, reach, at, &view);
}

/* How many new tables the list of objects has room for; none while tables need more care than is taken here. */
static size_t room_for_tables(const walk *w)
{
    bool needs_care = w->options->replace || w->progress.open_acyclic > 0;
    return needs_care ? 0 : (w->objects.capacity - w->objects.size) / sizeof(word);
}

void walk_sprint(walk *w)
{
    if (!w->heap.tuned || w->work.size == 0) return;
    word first = BUFFER_ITEMS(word, &w->work)[BUFFER_COUNT(word, &w->work) - 1];
    if (word_is(first, KIND_NOTE) || word_is(first, KIND_FUNCTION)) return; /* common, and not worth setting out for */
    uint8_t *start = walk_reserve(w, TABLE_ROOM);
    word *top = walk_reserve_work(w, TABLE_WORK);
    const heap reach = {.tuned = true};
    const uint8_t *cursor_limit = w->output.data + w->output.capacity - TABLE_ROOM;
    const word *bottom = BUFFER_ITEMS(word, &w->work);
    const word *top_limit = bottom + w->work.capacity / sizeof(word) - TABLE_WORK, *lowest = top;
    size_t number = BUFFER_COUNT(word, &w->objects), number_limit = number + room_for_tables(w);

    sprint at = {start, top};
    while (at.top > bottom && at.cursor <= cursor_limit) {
        word value = at.top[-1];
        if (at.top - bottom > LOOK_AHEAD) prefetch(at.top[-1 - LOOK_AHEAD]);
        if (!word_is(value, KIND_TABLE)) {
            if (!scalar_write(&reach, &at.cursor, value)) break;
            at.top--;
            continue;
        }
        if (UNLIKELY(number == number_limit || at.top > top_limit)) break;
        prefetch_nodes(value);
        if (at.top - bottom > LOOK_AHEAD) prefetch_nodes(at.top[-1 - LOOK_AHEAD / 2]);
        uint32_t *slot = walk_table_slot(w, value);
        sprint next = {at.cursor, at.top - 1};
        if (next.top < lowest) lowest = next.top;
        if (*slot != 0) {
            wire_write_mark(&next.cursor, WIRE_REFERENCE, *slot - 1);
        } else if (write_table(w, &reach, &next, value)) {
            BUFFER_ITEMS(word, &w->objects)[number] = value;
            *slot = (uint32_t)++number;
        } else {
            at.top[-1] = value;
            break;
        }
        at = next;
    }

    walk_commit(w, at.cursor);
    w->work.size = (size_t)(at.top - bottom) * sizeof(word);
    w->objects.size = number * sizeof(word);
    size_t untouched = (size_t)(lowest - bottom) * sizeof(word);
    if (w->progress.anchored_work > untouched) w->progress.anchored_work = untouched;
}
