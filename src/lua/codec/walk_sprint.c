/* The walk's inner loop. It keeps its cursors in registers, and leaves all that is rare to walk.c. */
#include "lua/codec/scalar_writer.h"
#include "lua/codec/walk.h"

enum {
    MOST_ITEMS = 32, /* of an array, as of a record */
    LOOK_AHEAD = 16,
    TABLE_ROOM = WIRE_MAX_HEADER + MOST_ITEMS * SCALAR_ROOM
};

typedef struct sprint {
    uint8_t *cursor;
    word *top; /* of the work stack */
} sprint;

/* In a heap that has been in use for a while, waiting for objects to be read is most of a walk. */
static ALWAYS_INLINE void prefetch(word value)
{
    if (!word_is_double(value)) __builtin_prefetch((const char *)vm_object(value) + offsetof(vm_string, length));
}

/* Sums the keys of a hash part, which is enough to guess its layout by, and returns how many there are. */
static ALWAYS_INLINE size_t sum_keys(const heap_table *view, uint64_t *sum)
{
    size_t count = 0;
    *sum = 0;
    for (const vm_node *node = view->nodes; node < view->nodes + view->node_count; node++) {
        if (node->value == WORD_NIL) continue;
        *sum += node->key;
        count++;
    }
    return count;
}

static unsigned layout_index(uint64_t key_sum)
{
    return (unsigned)(key_sum * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LAYOUT_BITS));
}

void walk_learn_layout(walk *w, const heap_table *view, uint32_t shape, const word *keys, size_t count)
{
    if (!w->heap.tuned || view->node_count > LAYOUT_MOST_NODES) return;
    uint64_t sum;
    sum_keys(view, &sum);
    record_layout *layout = &w->layouts[layout_index(sum)];
    w->progress.known_layouts |= UINT64_C(1) << layout_index(sum);
    uint8_t *cursor = layout->header;
    wire_write_form(&cursor, WIRE_RECORD, shape, count);
    layout->header_size = (uint8_t)(cursor - layout->header);
    layout->key_sum = sum;
    layout->first_key = (uint32_t)(keys - BUFFER_ITEMS(word, &w->shape_keys));
    layout->field_count = (uint8_t)count;
    layout->node_count = (uint8_t)view->node_count;
    for (size_t field = 0; field < count; field++) {
        uint8_t node = 0;
        while (view->nodes[node].key != keys[field] || view->nodes[node].value == WORD_NIL)
            node++;
        layout->nodes[field] = node;
    }
}

/* Returns false if the guess was wrong, or the table holds a function and so may go by name. */
static ALWAYS_INLINE bool write_record(const walk *w, const heap *reach, sprint *at, const heap_table *view,
                                       const record_layout *layout)
{
    const word *keys = BUFFER_ITEMS(word, &w->shape_keys) + layout->first_key;
    memcpy(at->cursor, layout->header, sizeof layout->header);
    at->cursor += layout->header_size;
    size_t left = layout->field_count;
    for (; left > 0; left--) {
        const vm_node *node = &view->nodes[layout->nodes[left - 1]];
        if (UNLIKELY(node->key != keys[left - 1] || node->value == WORD_NIL)) return false;
        if (!scalar_write(reach, &at->cursor, node->value)) break;
    }
    for (size_t field = 0; field < left; field++) {
        const vm_node *node = &view->nodes[layout->nodes[field]];
        if (UNLIKELY(node->key != keys[field] || node->value == WORD_NIL || word_is(node->value, KIND_FUNCTION)))
            return false;
        prefetch(node->value);
        *at->top++ = node->value;
    }
    return true;
}

static ALWAYS_INLINE void write_array(const heap *reach, sprint *at, const heap_table *view)
{
    pack_array(&at->cursor, view->item_count);
    size_t done = 0;
    while (done < view->item_count && scalar_write(reach, &at->cursor, view->items[done]))
        done++;
    for (size_t left = view->item_count; left > done; left--)
        *at->top++ = view->items[left - 1];
}

/* Replaces the table on the work stack with what it holds. After false, the caller drops `at` and what it wrote. */
static ALWAYS_INLINE bool write_table(const walk *w, const heap *reach, sprint *at, word table)
{
    if (codec_state_may_have_registered(w->state, table)) return false;
    heap_table view = heap_view_tuned(table);
    if (view.metatable != WORD_NIL || view.item_zero != WORD_NIL || view.node_count > LAYOUT_MOST_NODES) return false;
    uint64_t sum;
    size_t field_count = sum_keys(&view, &sum);
    if (field_count == 0) {
        if (view.item_count > MOST_ITEMS || (view.item_count == 0 && w->progress.has_wide_shape)) return false;
        write_array(reach, at, &view);
        return true;
    }
    unsigned index = layout_index(sum);
    const record_layout *layout = &w->layouts[index];
    return view.item_count == 0 && (w->progress.known_layouts >> index & 1) && layout->key_sum == sum &&
           layout->field_count == field_count && layout->node_count == view.node_count &&
           write_record(w, reach, at, &view, layout);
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
    word *top = walk_reserve_work(w, MOST_ITEMS);
    const heap reach = {.tuned = true};
    const uint8_t *cursor_limit = w->output.data + w->output.capacity - TABLE_ROOM;
    const word *bottom = BUFFER_ITEMS(word, &w->work);
    const word *top_limit = bottom + w->work.capacity / sizeof(word) - MOST_ITEMS, *lowest = top;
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
